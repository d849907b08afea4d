"""Runs as commits e7d85c6 (each trainer, each stage, self-play) and b7b2e3d (format 3) saved them.

Never make them again: add those of a later release beside them. Each holds the config that it ran on.
"""

import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml

from mlagents_transfer import inspect
from mlagents_transfer.player.world import World
from mlagents_transfer.storage.behavior_folder import BehaviorFolder
from mlagents_transfer.storage.onnx.run import OnnxPolicy
from mlagents_transfer.transfer.distillation import student
from tests.builders import same
from tests.host import files_of, has_drawn, stage_of, train
from tests.short_stages import shorten_stages

FIXTURES = Path(__file__).parents[1] / "fixtures"
RUNS = {
    "format_3/camera": ("pole", "camera:side=8,state"),
    "e7d85c6/camera": ("pole", "camera:side=8,state"),
    "e7d85c6/ppo": ("hybrid_collector", "state"),  # with memory and a curriculum
    "e7d85c6/sac": ("hybrid_collector", "state"),
    "e7d85c6/dqn": ("grid", "state"),
    "e7d85c6/poca": ("escape", "state"),
    "e7d85c6/self_play": ("nim", "state,extra_after"),
    "e7d85c6/survey": ("pole", "shifted_state"),
    "e7d85c6/reward_check": ("pole", "state,extra_after"),
    "e7d85c6/warm_up": ("pole", "state,extra_after"),
    "e7d85c6/training": ("pole", "state,extra_after"),
    "e7d85c6/distillation": ("pole", "mixed,teacher/state"),
    "e7d85c6/alignment": ("pole", "mixed"),
    "e7d85c6/model_trial": ("pole", "mixed"),
}


@dataclass
class Stored:
    game: str
    sensors: str
    config: dict
    results: Path

    def world(self, sensors, agents=4):
        return World(self.game, sensors, agents, is_duel="self_play" in self.config["default_settings"])

    @property
    def own_sensors(self):
        return self.sensors.removesuffix(",teacher/state")

    @property
    def folder(self):
        return BehaviorFolder(self.results / "v1" / self.world(self.sensors).game.behavior)

    def actions(self, model, sensors):
        outputs = OnnxPolicy(model).run(self.world(sensors, 60).observations)
        return {name: each for name, each in outputs.items() if name.startswith(("deterministic", "recurrent"))}


@pytest.fixture(params=RUNS)
def stored(request, tmp_path):
    run = shutil.copytree(FIXTURES / request.param, tmp_path / "v1")
    return Stored(*RUNS[request.param], yaml.safe_load((run / "config.yaml").read_bytes()), tmp_path)


def test_it_resumes_whole_and_goes_on_learning(stored, monkeypatch):
    shorten_stages(monkeypatch)
    saved, looks = stored.folder.newest(), []
    tensors = {name: saved.read(name) for name in (Path(file).stem for file in saved.manifest.files)}
    tensors = {"kickstart" if name == "anchor" else name: each for name, each in tensors.items()}
    tensors.pop("imitation", None)  # A student's optimiser now starts anew in each round.

    def has_learnt(trainer):
        if not looks:
            restored = trainer.controller.parts()
            torch.testing.assert_close({name: restored[name] for name in tensors}, tensors)
            looks.append(stage_of(trainer))
        weights = trainer.run.graph.policy.state_dict()
        return trainer.get_step > saved.manifest.step and not same(weights, tensors["policy"])

    stored.config["default_settings"]["max_steps"] = 30_000
    ended = train(
        stored.results, "v1", stored.config, world=stored.world(stored.sensors), resume=True, until=has_learnt
    )
    after = ended.folder.newest().manifest
    assert looks == [saved.manifest.transfer["stage"]] and has_learnt(ended.trainer) and not ended.has_failed
    assert after.run_uuid == saved.manifest.run_uuid and after.step > saved.manifest.step


def test_it_is_a_source_whose_transfer_acts_as_its_export_did(stored):
    before, more = files_of(stored.folder.run), f"{stored.own_sensors},rays"
    stored.config["default_settings"]["hyperparameters"]["transfer_method"] = "surgery"
    world = stored.world(more)
    moved = train(stored.results, "v2", stored.config, world=world, initialize_from="v1", until=lambda t: t.get_step)
    then, now = stored.actions(stored.folder.export, stored.own_sensors), stored.actions(moved.folder.export, more)
    assert then and all(np.allclose(now[name], then[name], atol=1e-5) for name in then)
    assert inspect(stored.folder.run).behaviors[0].unity.loads and files_of(stored.folder.run) == before


def test_under_auto_it_hands_its_skill_to_the_networks_of_a_fresh_run(stored, monkeypatch):
    monkeypatch.setattr(student, "PICTURE_UPDATES", 100)
    stored.config["default_settings"]["max_steps"] = 30_000
    stored.config["default_settings"]["hyperparameters"].update(transfer_method="auto", probe_steps=0)
    is_sac, world = (
        stored.config["default_settings"]["trainer_type"] == "sac_transfer",
        stored.world(stored.own_sensors),
    )

    until = has_drawn("Teacher/Imitation Error") if is_sac else lambda each: each.get_step
    trainer = (
        ended := train(stored.results, "v2", stored.config, world=world, initialize_from="v1", until=until)
    ).trainer
    sizes, fresh = trainer.run.graph.blueprint.sizes, trainer.controller.builder.make_blueprint(None).sizes
    assert (sizes.squash, sizes.trunk_form, sizes.trunk_size) == (fresh.squash, fresh.trunk_form, fresh.trunk_size)
    assert trainer.run.plan.method == ("teacher" if is_sac else "surgery")
    assert not is_sac or ended.curves["Teacher/Imitation Error"][-1] < 0.4
