"""A camera's probe is written once, and each checkpoint still stands alone. Here a block is small."""

import json
import os
import shutil

import pytest

from mlagents_transfer.networks.encoder import Encoder
from mlagents_transfer.storage import frame_blocks
from mlagents_transfer.storage.behavior_folder import BehaviorFolder
from mlagents_transfer.storage.checkpoint import Checkpoint
from mlagents_transfer.transfer.saved_play import SavedPlay
from tests.builders import same
from tests.host import tiny, train

SENSORS = "state,cells"


def config(steps):
    return tiny("ppo_transfer", steps, top={"checkpoint_interval": 120}, probe_steps=150)


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(frame_blocks, "BLOCK_BYTES", 60_000)


@pytest.fixture
def trained(tmp_path):
    return train(tmp_path, "v1", config(480), "grid", SENSORS)


def blocks(parts):
    return sorted(parts.glob("probe_frames_*"))


def test_it_comes_back_whole_and_is_shared_and_never_encoded(trained, monkeypatch):
    first, *_, before, last = trained.folder.checkpoints().values()
    assert same(Checkpoint(last).read("probe"), trained.trainer.run.probe.experience.state())
    assert len(blocks(last)) > 2 and all(map(os.path.samefile, blocks(before), blocks(last)))
    assert blocks(first)[0].samefile(blocks(last)[0]) and len(blocks(first)) < len(blocks(last))
    assert not (before / "probe.safetensors").samefile(last / "probe.safetensors")
    assert json.loads((last / "manifest.json").read_bytes())["format_version"] == 6
    monkeypatch.setattr(Encoder, "forward", None)
    assert "latent" not in trained.trainer.controller.parts()["probe"]


def test_a_folder_that_is_copied_alone_is_a_source(trained, tmp_path):
    probe = trained.folder.newest().read("probe")
    lone = shutil.copytree(trained.folder.newest().path, tmp_path / "elsewhere" / "Grid-1.parts")
    shutil.rmtree(trained.folder.run)
    assert same(SavedPlay(Checkpoint(lone)).probe.state(), probe)
    carried = train(tmp_path, "v2", tiny("ppo_transfer", 10, transfer_from=str(lone)), "grid", f"{SENSORS},noise")
    assert carried.trainer.run.plan.method == "surgery"


def test_a_drive_without_hard_links_gets_copies(tmp_path, monkeypatch):
    def no_links(*_):
        raise OSError("Incorrect function")

    monkeypatch.setattr(os, "link", no_links)
    *_, before, last = train(tmp_path, "v1", config(480), "grid", SENSORS).folder.checkpoints().values()
    assert same(*(Checkpoint(each).read("probe") for each in (before, last)))
    assert not blocks(before)[0].samefile(blocks(last)[0])


def test_damage_to_a_shared_block_costs_only_the_probe(trained, tmp_path, caplog):
    saved = trained.folder.newest()
    (block := blocks(saved.path)[0]).write_bytes(b"bad sector")
    resumed = train(tmp_path, "v1", config(saved.manifest.step + 400), "grid", SENSORS, resume=True)
    assert f"{block} is damaged" in caplog.text and resumed.trainer._resumed.path == saved.path
    assert SavedPlay(BehaviorFolder(saved.path.parent).newest()).probe.steps >= 150
