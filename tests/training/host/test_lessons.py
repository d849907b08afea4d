"""Lessons go by their names, in a resume as in a transfer."""

import logging
import shutil
from pathlib import Path

import pytest
import yaml

from mlagents_transfer import inspect
from mlagents_transfer.player.world import World
from mlagents_transfer.scoring import budgets
from tests.host import tiny, train

VALUES = {"Trivial": 1000, "Easier": 100, "Easy": 10, "Hard": 1, "Tough": 1}


def schooled(steps, *names, **more):
    """`Easy` ends at once in the first run, and no lesson ever ends later."""
    ends = {"measure": "progress", "behavior": "Grid", "threshold": 0.05 if names == ("Easy", "Hard") else 1.0}
    lessons = [{"name": name, "value": VALUES[name], "completion_criteria": ends} for name in names]
    del lessons[-1]["completion_criteria"]
    parameters = {"reward_scale": {"curriculum": lessons}, **more}
    config = tiny("ppo_transfer", steps, probe_steps=0)
    return {**config, "environment_parameters": parameters, "behaviors": {"Grid": {}}}


@pytest.fixture
def first(tmp_path, monkeypatch, caplog):
    caplog.set_level(logging.INFO)
    monkeypatch.setattr(budgets, "SCORE_ROUND", budgets.Budget(0, 200))
    (tmp_path / "v1" / "run_logs").mkdir(parents=True)
    return train(tmp_path, "v1", schooled(2000, "Easy", "Hard"), "grid")


@pytest.mark.parametrize(("run_id", "flags"), [("v1", {"resume": True}), ("v2", {"initialize_from": "v1"})])
@pytest.mark.parametrize(
    ("names", "more", "value", "words"),
    [
        (["Trivial", "Easier", "Easy", "Hard"], {}, 1, "reward_scale goes on at the old run's lesson, 'Hard'"),
        (["Hard", "Trivial"], {}, 1, "goes on at the old run's lesson, 'Hard'"),
        (["Trivial", "Easier", "Tough"], {}, 100, "goes on at 'Easier', which is a guess by its number"),
        (["Trivial", "Hard"], {"pace": "curriculum"}, 1, "pace is new, so it starts at its first lesson, 'Easy'"),
    ],
)
def test_the_lesson_is_found_by_its_name(first, tmp_path, caplog, run_id, flags, names, more, value, words):
    more = {name: schooled(0, "Easy", "Tough")["environment_parameters"]["reward_scale"] for name in more}
    world = World("grid")
    train(tmp_path, run_id, schooled(4000, *names, **more), world=world, until=lambda _: True, **flags)
    assert world.rules.reward_scale == value and words in caplog.text


def test_the_best_model_keeps_its_bar_and_its_lesson(first, tmp_path):
    config, bar = schooled(2100, "Trivial", "Easier", "Easy", "Hard"), first.trainer.progress.best.bar
    resumed = train(tmp_path, "v1", config, "grid", resume=True)
    assert resumed.trainer.progress.best.bar >= bar > -10
    assert inspect(first.folder.best_export).behaviors[0].lesson_names == {"reward_scale": "Hard"}


def test_a_released_run_that_stored_only_numbers_does_too(tmp_path):
    run = shutil.copytree(Path(__file__).parents[2] / "fixtures" / "e7d85c6" / "ppo", tmp_path / "v1")
    config, world = yaml.safe_load((run / "config.yaml").read_bytes()), World("hybrid_collector", "state")
    lessons = config["environment_parameters"]["reward_scale"]["curriculum"]
    lessons[:0] = [{**lessons[0], "name": name} for name in ("Trivial", "Easier")]
    config["default_settings"].update(max_steps=3100, keep_checkpoints=2)
    folder = train(tmp_path, "v1", config, world=world, resume=True).folder
    assert world.rules.reward_scale == 1 and len(folder.checkpoints()) == 2
    for saved in (*folder.checkpoints().values(), folder.best_export):
        assert inspect(saved).behaviors[0].lesson_names == {"reward_scale": "Hard"}
