"""A virus scanner, Unity or an indexer has a file open. Windows then lets nobody replace, move or delete it."""

import contextlib
import os
from dataclasses import replace
from pathlib import Path

import pytest

from mlagents_transfer.storage import atomic
from mlagents_transfer.storage.behavior_folder import BehaviorFolder
from tests.sources import GRID


@contextlib.contextmanager
def held(file):
    def guarded(call):
        def refuse_or_call(*paths, **keywords):
            if any(Path(path) in (file, *file.parents) for path in paths):
                raise PermissionError(13, "The process cannot access the file", str(file))
            return call(*paths, **keywords)

        return refuse_or_call

    with open(file, "rb"), pytest.MonkeyPatch.context() as patch:
        patch.setattr(atomic, "PAUSES", ())
        patch.setattr(os, "replace", guarded(os.replace))
        patch.setattr(Path, "unlink", guarded(Path.unlink))
        yield


@pytest.fixture
def folder(tmp_path):
    return BehaviorFolder(tmp_path / "v1" / "Grid")


@pytest.fixture
def save(folder):
    source = GRID.newest()
    parts = {name: source.read(name) for name in source.manifest.blueprint.parts}
    return lambda step, run="one": folder.save(
        replace(source.manifest, step=step, run_uuid=run), parts, b"%d" % step, 1
    )


@pytest.mark.parametrize("name", ["Grid-1.onnx", "Grid-1.parts/policy.safetensors", "checkpoint.pt"])
def test_the_export_is_new_all_the_same_and_the_next_save_prunes(folder, save, name):
    save(1)
    with held(folder.path / name):
        save(2)
    assert folder.export.read_bytes() == b"2" and folder.newest().manifest.step == 2
    save(3)
    assert {each.name for each in folder.path.iterdir()} == {"Grid-3.onnx", "Grid-3.parts", "checkpoint.pt"}


def test_a_held_export_is_told_and_the_numbered_one_is_named_in_its_place(folder, save, caplog):
    save(1)
    with held(folder.export):
        model = save(2)
    assert f"{folder.export} stays as it was" in caplog.text and list(folder.checkpoints()) == [2]
    assert folder.newest_model(2) == model and model.read_bytes() == b"2"
    save(3)
    assert folder.newest_model(3) == folder.export and folder.export.read_bytes() == b"3"


def test_an_earlier_runs_later_checkpoint_that_cannot_go_is_told(folder, save, caplog):
    save(9, "earlier")
    with held(folder.path / "Grid-9.parts" / "manifest.json"):
        save(2)
    assert folder.export.read_bytes() == b"2" and "Grid-9.parts is an earlier run's" in caplog.text
