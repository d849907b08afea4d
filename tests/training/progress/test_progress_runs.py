"""The best model, the summaries and the stops, in whole runs."""

import logging
import re
import shutil

import numpy as np
import pytest
import yaml

from mlagents_transfer import inspect
from mlagents_transfer.cli.scores import score
from mlagents_transfer.player.academy import Academies
from mlagents_transfer.player.duels import Duels
from mlagents_transfer.player.world import Rules, World
from mlagents_transfer.scoring import budgets, episode_totals
from mlagents_transfer.storage.behavior_folder import BehaviorFolder
from mlagents_transfer.storage.checkpoint import Checkpoint
from mlagents_transfer.storage.host_logs import has_finished
from mlagents_transfer.storage.onnx.export import export_with_metadata
from mlagents_transfer.training.progress import best_in_self_play
from mlagents_transfer.training.progress.best_in_self_play import current_elo
from tests.host import files_of, tiny, train
from tests.sources import GRID, POLE, WIDE

PPO = "ppo_transfer"


@pytest.fixture(autouse=True)
def short_rounds(monkeypatch, caplog):
    caplog.set_level(logging.INFO)
    monkeypatch.setattr(budgets, "SCORE_ROUND", budgets.Budget(0, 300))


def skilled(steps, top=None, **keys):
    return tiny(PPO, steps, WIDE, top, transfer_from=str(GRID.path), probe_steps=0, **keys)


def test_the_best_model_outlives_a_collapse_pruning_and_a_resume_and_is_a_source(tmp_path, caplog):
    def forget_all(trainer):
        for weights in trainer.run.graph.policy.parameters() if trainer.get_step > 1500 else ():
            weights.data.zero_()

    top = {"checkpoint_interval": 400, "keep_checkpoints": 1}
    folder = train(tmp_path, "v1", skilled(2500, top), "grid", until=forget_all).folder
    assert score(folder.best_export, "grid", "state", 200) > 0.6 > 0.3 > score(folder.export, "grid", "state", 200)
    assert f"The model for your game is {folder.best_export}" in caplog.text
    assert "the old model scored 0." in caplog.text and "% of the old model's skill" in caplog.text

    best, saved = folder.best_export.read_bytes(), Checkpoint(folder.best_export.with_suffix(".parts"))
    assert export_with_metadata(saved.graph(), saved.manifest) == best and saved.manifest.step <= 1500
    folder.best_export.unlink()  # as after a kill between the two files
    train(tmp_path, "v1", skilled(3600, top), "grid", until=forget_all, resume=True)
    (facts,) = inspect(folder.run).behaviors
    assert folder.best_export.read_bytes() == best and facts.best.score > 0.6 > facts.score

    config = tiny(PPO, 100, WIDE, transfer_from=str(folder.best_export))
    later = train(tmp_path, "v2", config, "grid", "state,extra_after")
    assert later.trainer.run.plan.method == "surgery" and later.trainer.run.source["step"] == saved.manifest.step
    assert score(later.folder.export, "grid", "state,extra_after", 200) > 0.6


def test_force_leaves_no_best_model_of_the_earlier_run(tmp_path):
    train(tmp_path, "v1", skilled(1000), "grid")
    folder = train(tmp_path, "v1", tiny(PPO, 50), "grid", "rays", force=True).folder
    assert folder.best_export.read_bytes() == folder.export.read_bytes()


def test_a_damaged_best_model_does_not_stop_a_resume(tmp_path, caplog):
    folder = train(tmp_path, "v1", skilled(1000), "grid").folder
    (folder.best_export.with_suffix(".parts") / "policy.safetensors").write_bytes(b"")
    train(tmp_path, "v1", skilled(2000), "grid", resume=True)
    assert "looked for anew" in caplog.text and inspect(folder.best_export).behaviors[0].step > 1000


def test_every_summary_has_a_score_while_no_episode_ends(tmp_path, caplog):
    world = World("3dball", agents=4, rules=Rules(endless=True, max_step=0))
    run = train(tmp_path, "v1", tiny(PPO, 1000, probe_steps=0), world=world)
    lines = re.findall(r"step (\d+): score (\S+) so far .* [\d,]+ steps a second, and \d+:\d\d:\d\d left", caplog.text)
    assert [int(step) for step, _ in lines] == [200, 400, 600, 800, 1000]
    assert run.curves["Progress/Score"] == pytest.approx([float(each) for _, each in lines], rel=0.01)


def test_a_part_of_an_episode_is_not_held_against_the_sources_whole_ones(tmp_path, caplog):
    config = tiny(PPO, 1600, {"hidden_units": 128}, transfer_from=str(POLE.run), learning_rate=0, probe_steps=0)
    train(tmp_path, "v2", config, world=World("pole", agents=16))
    partial = [line for line in caplog.text.splitlines() if "so far in episodes" in line and "steps a second" in line]
    assert partial and not any("old model's skill" in line for line in partial)
    assert "What the old model scores in today's game is not known." in caplog.text


@pytest.mark.parametrize("key", [{"stop_at_score": 0.5}, {"stop_after_plateau": 600}])
@pytest.mark.parametrize("threaded", [False, True])
def test_a_stopped_run_is_saved_and_counts_as_finished(tmp_path, caplog, key, threaded):
    (tmp_path / "v1" / "run_logs").mkdir(parents=True)
    run = train(tmp_path, "v1", skilled(50_000, {"threaded": threaded}, learning_rate=0, **key), "grid")
    assert run.folder.newest().manifest.step < 10_000 and not run.has_failed and has_finished(run.folder.run)
    assert "It has stopped, since its score" in caplog.text and run.trainer.trainer_settings.max_steps == 50_000
    saved = yaml.load((run.folder.run / "configuration.yaml").read_text(), yaml.BaseLoader)
    assert saved["default_settings"]["max_steps"] == "50000"


def test_a_stop_waits_for_the_last_lesson(tmp_path):
    criteria = {"measure": "progress", "behavior": "Grid", "threshold": 0.1}
    lessons = [{"name": "Dear", "value": 100, "completion_criteria": criteria}, {"name": "Cheap", "value": 1}]
    config = tiny(PPO, 20_000, probe_steps=0, stop_at_score=-1000)
    config |= {"environment_parameters": {"reward_scale": {"curriculum": lessons}}, "behaviors": {"Grid": {}}}
    folder = train(tmp_path, "v1", config, "grid").folder
    best = inspect(folder.best_export).behaviors[0]
    assert 2000 < folder.newest().manifest.step < 6000 and best.lessons == {"reward_scale": 1}


def test_a_finished_behaviour_saves_no_more_while_another_trains(tmp_path):
    def run(steps, **flags):
        config = tiny(PPO, 600, top={"checkpoint_interval": 200, "keep_checkpoints": 3}, probe_steps=0)
        config["behaviors"] = {"Pole": {"max_steps": steps}}
        worlds = [World("grid"), World("pole")]
        return train(tmp_path, "v1", config, world=worlds[0], player=Academies(worlds, 0), **flags).folder

    grid = run(2500)
    assert min(grid.checkpoints()) < 400 and max(grid.checkpoints()) < 700
    before = files_of(grid.path)
    run(3200, resume=True)
    assert files_of(grid.path) == before and max(BehaviorFolder(grid.run / "Pole").checkpoints()) > 3200


def test_self_play_goes_by_the_elo_and_can_stop(tmp_path, caplog, monkeypatch):
    top = {"self_play": {"save_steps": 300, "swap_steps": 150, "team_change": 100_000}}
    world = World("nim", agents=4)
    config = tiny(PPO, 50_000, top=top, probe_steps=0, stop_at_score=1300)
    monkeypatch.setattr(best_in_self_play, "current_elo", lambda behavior: 200 + (current_elo(behavior) or 0))
    folder = train(tmp_path, "v1", config, world=world, player=Duels(world, 0)).folder
    (facts,) = inspect(shutil.copytree(folder.run, tmp_path / "copy")).behaviors
    assert facts.step < 5000 and facts.best.elo > 1000 and facts.elo > 1000 and "score ELO 1" in caplog.text


@pytest.mark.parametrize(
    ("max_step", "keys", "stops"),
    [
        (120, {"stop_at_score": -500}, True),  # An episode scores -120, and 1,000 decisions -1,000.
        (120, {"stop_at_score": -100}, False),
        (0, {"stop_at_score": -2000}, False),
        (0, {"stop_at_score": -2000, "endless_episodes": True}, True),
        (120, {"stop_at_score": -500, "endless_episodes": True}, False),
    ],
)
def test_stop_at_score_keeps_its_unit_however_long_an_episode_is(tmp_path, monkeypatch, caplog, max_step, keys, stops):
    monkeypatch.setattr(budgets, "LONGEST_EPISODE", 100)
    monkeypatch.setattr(episode_totals, "BLOCK", 32)
    world = World("3dball", agents=4, rules=Rules(endless=True, max_step=max_step))
    monkeypatch.setattr(world.game, "step", lambda who, *_: (np.full(len(who), -1.0), np.zeros(len(who), bool)))
    run = train(tmp_path, "v1", tiny(PPO, 2500, probe_steps=0, **keys), world=world)
    assert (run.trainer.progress.why_stopped is not None) == stops
    assert caplog.text.count("set `endless_episodes: true`") == ("endless_episodes" not in keys)
