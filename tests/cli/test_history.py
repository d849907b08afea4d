"""A line of versions: its tree, and what a transfer looks up in it."""

import json
import logging
import shutil

import numpy as np
import pytest

from mlagents_transfer import inspect
from mlagents_transfer.cli.compare.rewards import reward_warnings
from mlagents_transfer.cli.main import main
from mlagents_transfer.errors import Refusal
from mlagents_transfer.player.academy import Academies
from mlagents_transfer.player.world import Rules, World
from tests.host import files_of, tiny, train
from tests.sources import GRID

PPO = "ppo_transfer"


def learn(results, run, config, *worlds, **flags):
    (results / run / "run_logs").mkdir(parents=True, exist_ok=True)
    return train(results, run, config, world=worlds[0], player=Academies(worlds, 0), **flags)


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """v2 has another sensor, another learning rate and no Pole. `alone` has ten times the rewards."""
    results = tmp_path_factory.mktemp("line") / "results"
    learn(results, "v1", tiny(PPO, 700, probe_steps=300), World("grid"), World("pole"))
    config = tiny(PPO, 700, learning_rate=0.002, probe_steps=700)
    learn(results, "v2", config, World("grid", "state,noise"), initialize_from="v1")
    learn(results, "alone", tiny(PPO, 700, probe_steps=300), World("grid", rules=Rules(reward_scale=10)))
    return results


@pytest.fixture
def results(made, tmp_path, caplog):
    caplog.set_level(logging.INFO)
    return shutil.copytree(made, tmp_path / "moved")


def test_a_folder_of_runs_is_a_tree_wherever_it_is_moved(results, capsys):
    (results / "v1").rename(results / "first")
    (results / "empty").mkdir()
    alone, grid, pole = inspect(results).versions
    assert [(each.run, each.behavior) for each in (alone, grid, pole)] == [
        ("alone", "Grid"),
        ("first", "Grid"),
        ("first", "Pole"),
    ]
    (second,) = grid.later
    assert second.model == str(results / "v2" / "Grid-best.onnx") and second.steps > 700 and not pole.later
    assert len(second.agent_changes) == 1 and second.agent_changes[0].endswith("is new")
    assert [each.partition(":")[0] for each in second.config_changes] == [
        "hyperparameters.learning_rate",
        "hyperparameters.probe_steps",
    ]
    main(["inspect", str(results)])
    assert "\n      - v2: " in capsys.readouterr().out
    main(["inspect", str(results), "--json"])
    assert json.loads(capsys.readouterr().out)["versions"][1]["later"][0]["run"] == "v2"


def test_a_damaged_run_does_not_hide_the_others(results):
    for manifest in (results / "alone").rglob("manifest.json"):
        manifest.write_text("{")
    damaged, grid, _ = inspect(results).versions
    assert "damaged" in damaged.fault and grid.later


@pytest.mark.parametrize("named", [{}, {"behaviors": {"Pole": {}, "Grid": {}}}])
def test_a_behaviour_that_was_absent_goes_on_from_the_version_before(results, caplog, named):
    config = tiny(PPO, 100) | named
    ended = learn(results, "v3", config, World("pole"), World("grid", "state,noise"), initialize_from="v2")
    assert ended.trainer.run.source["line"][0]["run"] == "v1" and "It is new" not in caplog.text


def test_an_edit_that_undoes_the_last_one_is_told_of_the_run_that_fits(results, caplog):
    learn(results, "v3", tiny(PPO, 100), World("grid", "state,noise"), initialize_from="v2")
    assert "has exactly" not in caplog.text
    learn(results, "v4", tiny(PPO, 100), World("grid"), initialize_from="v2")
    assert "The earlier run v1 has exactly Grid's sensors" in caplog.text


def test_a_behaviour_that_is_kept_plays_its_file_while_another_trains(results, caplog, monkeypatch):
    grid, rewards = World("grid"), []
    step = grid.step
    monkeypatch.setattr(grid, "step", lambda *each: rewards.append(found := step(*each)) or found)
    kept = {"hyperparameters": {"keep_as_shipped": True, "transfer_from": str(GRID.run)}}
    config, before = tiny(PPO, 1500) | {"behaviors": {"Grid": kept}}, files_of(GRID.run)
    ended = learn(results, "v3", config, World("pole"), grid)
    assert sum(np.sum(each[0]) for each in rewards) / sum(np.sum(each[1]) for each in rewards) > 0.6
    assert ended.trainer.get_step > 1500 and not list(ended.folder.run.glob("Grid*")) and files_of(GRID.run) == before
    assert f"Grid was kept as shipped, so the model for your game is {GRID.run}" in caplog.text


@pytest.mark.parametrize(("flags", "words"), [({}, "no old run has a model"), ({"initialize_from": "v2"}, "not fit")])
def test_a_behaviour_is_kept_only_with_a_model_that_fits(results, flags, words):
    with pytest.raises(Refusal, match=words):
        learn(results, "v3", tiny(PPO, keep_as_shipped=True), World("grid"), **flags)
    assert not (results / "v3").exists()


def test_compare_warns_of_other_rewards(results):
    first, second, alone = ({run: [results / run / "Grid"]} for run in ("v1", "v2", "alone"))
    assert not list(reward_warnings(first | second))
    (warning,) = reward_warnings(first | alone)
    assert "v1 and alone seem to have different rewards" in warning
