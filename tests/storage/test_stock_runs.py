"""A stock run as a source, in the states that people's results folders are in."""

import shutil
from pathlib import Path

import pytest

from mlagents_transfer.errors import Refusal
from mlagents_transfer.storage.locate import behaviors_in, locate_source
from mlagents_transfer.storage.stock_run import numbered
from tests.host import train


def stock(results, steps, **flags):
    options = {"hyperparameters": {"batch_size": 32, "buffer_size": 64}, "network_settings": {"hidden_units": 4}}
    config = {"default_settings": {"trainer_type": "ppo", "max_steps": steps, "checkpoint_interval": 100, **options}}
    return train(results, "old", config, "pole", **flags).folder


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    return stock(tmp_path_factory.mktemp("stock"), 350).run


@pytest.fixture
def run(finished, tmp_path):
    return Path(shutil.copytree(finished, tmp_path / "old"))


def exports(run):
    return list(numbered(run / "Pole", ".onnx").values())


def source(run):
    return locate_source(run.name, "Pole", run.parent).path


def test_a_finished_run_gives_the_export_beside_its_folder(run):
    assert source(run) == run / "Pole.onnx"


@pytest.mark.parametrize("gone", [None, "the stale one's original", "*.pt", "*-*.pt"])
def test_a_run_that_was_resumed_and_killed_gives_its_last_export(run, gone):
    first, *_, last = exports(run)
    shutil.copy(first, run / "Pole.onnx")
    for file in [first] if gone and " " in gone else run.glob(f"Pole/{gone}"):
        file.unlink()
    assert source(run) == last


def test_what_force_left_of_a_longer_run_is_not_taken(run):
    leftover = exports(run)[-1]
    stock(run.parent, 120, force=True, seed=1)
    assert exports(run)[-1] == leftover and source(run) == run / "Pole.onnx"
    newest = (run / "Pole.onnx").read_bytes()
    (run / "Pole.onnx").unlink()
    assert source(run).read_bytes() == newest


def test_an_export_that_failed_is_told(run, caplog):
    *_, earlier, last = exports(run)
    last.unlink()
    assert source(run) == run / "Pole.onnx" and not caplog.text
    (run / "Pole.onnx").unlink()
    assert source(run) == earlier and f"got to step {last.stem.removeprefix('Pole-')}" in caplog.text


@pytest.mark.parametrize("named", ["old", "old/Pole", "old/Pole/checkpoint.pt", "a numbered one"])
def test_with_no_export_it_says_how_to_get_one_and_that_works(run, named):
    for model in list(run.rglob("*.onnx")):
        model.unlink()
    path = next(run.glob("Pole/Pole-*.pt")) if " " in named else named
    with pytest.raises(Refusal, match=r"stock checkpoint .*\.pt, but no export.*--resume"):
        locate_source(str(path), "Pole", run.parent)
    assert behaviors_in(run) == ["Pole"]
    stock(run.parent, 350, resume=True)
    assert source(run) == run / "Pole.onnx"
