"""Runs that commit d75baa3 saved in the middle of a transfer, in format 1. Each holds the config that it ran on."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import yaml

from mlagents_transfer.player.world import World
from mlagents_transfer.storage.behavior_folder import BehaviorFolder
from mlagents_transfer.storage.onnx.run import OnnxPolicy
from mlagents_transfer.transfer.align import dynamics, search
from mlagents_transfer.transfer.distillation import student
from mlagents_transfer.transfer.stages import alignment
from tests.builders import same
from tests.host import files_of, stage_of, train

STOPPED = Path(__file__).parents[1] / "fixtures" / "format_1" / "mid_transfer"
SENSORS = {
    "survey": "shifted_state",
    "surgery": "state,extra_after",
    "anchored": "state,extra_after",
    "teaching": "mixed,teacher/state",
    "alignment": "mixed",
}


@pytest.fixture(params=SENSORS)
def stage(request, tmp_path):
    shutil.copytree(STOPPED / request.param, tmp_path / "v1")
    return request.param


def config_of(stage):
    return yaml.safe_load((STOPPED / stage / "config.yaml").read_text())


def test_it_resumes_with_its_weights_and_finishes_its_transfer(stage, tmp_path, monkeypatch):
    for module, name in [(dynamics, "UPDATES"), (search, "FIRST_UPDATES")]:
        monkeypatch.setattr(module, name, 10)
    for module, name in [(search, "POLISH_UPDATES"), (student, "VECTOR_UPDATES"), (alignment, "ATTEMPTS")]:
        monkeypatch.setattr(module, name, 1)
    saved, looks = BehaviorFolder(STOPPED / stage / "Pole").newest(), []

    def has_let_go(trainer):
        run = trainer.run
        looks.append(same(run.graph.policy.state_dict(), saved.read("policy")))
        return not looks[-1] and stage_of(trainer) == "training"

    ended = train(tmp_path, "v1", config_of(stage), "pole", SENSORS[stage], resume=True, until=has_let_go)
    after = ended.folder.newest().manifest
    assert looks[0] and has_let_go(ended.trainer) and not ended.has_failed
    assert after.run_uuid == saved.manifest.run_uuid and after.step > saved.manifest.step


def test_it_serves_as_a_source(stage, tmp_path):
    before, config = files_of(tmp_path / "v1"), config_of(stage)
    config["default_settings"]["max_steps"] = 50
    config["default_settings"]["hyperparameters"]["transfer_method"] = "surgery"  # or SAC's would teach new networks
    old = SENSORS[stage].removesuffix(",teacher/state")
    train(tmp_path, "v2", config, "pole", f"{old},rays", initialize_from="v1")
    choices = [
        OnnxPolicy(tmp_path / run / "Pole.onnx", deterministic=True)(world.observations, np.ones((200, 2), bool))[1]
        for run, world in [("v1", World("pole", old, 200)), ("v2", World("pole", f"{old},rays", 200))]
    ]
    assert np.array_equal(*choices) and files_of(tmp_path / "v1") == before
