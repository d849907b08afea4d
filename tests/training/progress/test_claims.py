"""What a run says at its end is of the file that it names, in today's game."""

import json
import logging
import re
from pathlib import Path

import numpy as np
import onnx
import pytest

from mlagents_transfer import inspect, load_model
from mlagents_transfer.cli.compare.curves import _shipped_score
from mlagents_transfer.cli.scores import score
from mlagents_transfer.experience.chunk import Actor
from mlagents_transfer.player.world import Rules, World
from mlagents_transfer.scoring import budgets
from mlagents_transfer.scoring.score import Basis, Score
from mlagents_transfer.storage.host_logs import TRANSCRIPT
from mlagents_transfer.storage.onnx.contract import why_unity_refuses
from mlagents_transfer.storage.onnx.export import export_onnx
from mlagents_transfer.storage.onnx.metadata import KEY, Metadata
from mlagents_transfer.storage.onnx.mistakes import with_mistakes
from mlagents_transfer.storage.onnx.run import OnnxPolicy
from mlagents_transfer.storage.onnx.source import OnnxSource
from mlagents_transfer.training.progress.closing import cost_line
from mlagents_transfer.training.progress.contest import Entrant
from mlagents_transfer.transfer.decisions import Decisions
from tests.builders import MEMORY, changed, graph_for, scramble, snapshot
from tests.host import tiny, train
from tests.sources import GRID, WIDE

PPO = "ppo_transfer"


@pytest.fixture(autouse=True)
def short_rounds(monkeypatch, caplog):
    caplog.set_level(logging.INFO)
    monkeypatch.setattr(budgets, "SCORE_ROUND", budgets.Budget(0, 300))
    monkeypatch.setattr(budgets, "SHORTEST_BOUT", 0)


def skilled(steps, **keys):
    return tiny(PPO, steps, WIDE, transfer_from=str(GRID.path), probe_steps=0, **keys)


def grid(scale=1.0, sensors="state"):
    return World("grid", sensors, 4, rules=Rules(reward_scale=scale))


def forget_all(trainer):
    for weights in trainer.run.graph.policy.parameters() if trainer.get_step > 1500 else ():
        weights.data.zero_()


def test_nothing_learns_in_the_final_and_measuring_takes_at_most_a_twentieth(tmp_path):
    seen = []

    def watch(trainer):
        if trainer.progress.contest.is_final and not seen:
            seen.append(snapshot(trainer.run.graph))

    ended = train(tmp_path, "v1", skilled(5000), world=grid(), until=watch)
    assert not changed(seen[0], ended.graph)
    assert 0.03 < ended.trainer.progress.contest.spent / ended.trainer.get_step <= 0.05


def test_agents_in_step_with_each_other_get_a_last_bout_for_a_final(tmp_path, monkeypatch):
    world = World("3dball", agents=16, rules=Rules(endless=True, max_step=40))
    monkeypatch.setattr(world.game, "step", lambda who, *_: (np.full(len(who), 0.5), np.zeros(len(who), bool)))
    ended = train(tmp_path, "v1", tiny(PPO, 6000, probe_steps=0), world=world)
    contest, claim = ended.trainer.progress.contest, load_model(ended.folder.run).metadata.score
    assert claim["value"] == pytest.approx(20) and not contest.is_final and contest.spent <= 0.05 * 6000


def test_a_collapse_is_said_last_and_the_next_version_starts_from_before_it(tmp_path, caplog):
    ended = train(tmp_path, "v1", skilled(9000), world=grid(), until=forget_all)
    last, best = caplog.records[-1], ended.folder.best_export
    assert last.levelname == "WARNING" and "ends worse than the old model" in last.message
    claim, truth = load_model(best).metadata.score, score(best, "grid", "state", 400)
    assert ended.trainer.run.evaluator.steps[Actor.FROZEN] and claim["low"] < truth < claim["high"] and truth > 0.6
    assert _shipped_score(ended.folder.path) == claim["value"]

    later = train(tmp_path, "v2", tiny(PPO, 100, WIDE), world=grid(), initialize_from="v1").trainer
    assert later.run.source["step"] <= 1500 and "takes the best model of" in caplog.text
    config = tiny(PPO, 100, WIDE, transfer_from=str(ended.folder.export))
    assert train(tmp_path, "v3", config, world=grid()).trainer.run.source["step"] > 9000


def test_the_old_model_is_scored_in_todays_game(tmp_path, caplog):
    train(tmp_path, "v1", skilled(4000, learning_rate=0), world=grid(scale=10))
    old = float(re.search(r"the old model scored (\S+)", caplog.text)[1])
    share = int(re.findall(r"(-?\d+)% of the old model's skill", caplog.text)[-1])
    assert 6 < old < 10 and 70 < share < 130 and "ends worse" not in caplog.text


def test_a_stopped_run_claims_nothing_that_it_has_not_measured(tmp_path, caplog):
    ended = train(
        tmp_path, "v1", tiny(PPO, 50_000, probe_steps=0), world=grid(), until=lambda each: each.get_step > 700
    )
    assert "Its score is not known" in caplog.text and load_model(ended.folder.run).metadata.score is None


def test_a_frozen_model_plays_as_its_file_does_and_keeps_each_agents_memory():
    graph = scramble(graph_for(network=MEMORY))
    entrant, file, actions = Entrant(7, graph, []), OnnxPolicy(export_onnx(graph), seed=7), graph.policy.actions
    rng, rows = np.random.default_rng(0), np.array([0, 2])
    for _ in range(3):
        frames = [rng.normal(size=(3, *each.shape)).astype(np.float32) for each in graph.blueprint.spec.sensors]
        blank = [np.zeros((3, size)) for size in (actions.continuous, len(actions.branches))]
        decisions = Decisions("abc", frames, np.ones((3, actions.options), bool), *blank, np.zeros(3), np.zeros((3, 0)))
        entrant.play(decisions, rows, range(len(frames)))
        continuous, discrete = file([each[rows] for each in frames], None)
        assert np.array_equal(decisions.continuous[rows], continuous) and not decisions.continuous[1].any()
        assert np.array_equal(decisions.discrete[rows], discrete) and continuous.any()


@pytest.mark.parametrize(
    ("cost", "error", "words"),
    [
        (2.0, 0.1, "is kept"),
        (3.0, 0.2, "not known whether"),
        (3.3, 0.2, "not known whether"),
        (4.0, 0.1, "is not kept"),
    ],
)
def test_a_limit_is_kept_only_by_the_whole_interval(cost, error, words):
    assert words in cost_line("Hits", Score(cost, error, Basis.EPISODES, episodes=50), 3.2)


def test_a_few_episodes_that_are_all_alike_prove_little():
    assert Score(500, 0, Basis.EPISODES, episodes=4).low == 375
    assert "not known whether" in cost_line("Hits", Score(0, 0, Basis.EPISODES, episodes=4), 3.2)


def test_a_stop_by_a_rule_writes_a_last_summary(tmp_path, caplog):
    config = skilled(50_000, learning_rate=0, stop_at_score=0.3)
    config["default_settings"]["summary_freq"] = 40_000
    ended = train(tmp_path, "v1", config, world=grid())
    assert f"step {ended.folder.newest().manifest.step}: score 0." in caplog.text and ended.curves["Progress/Score"]


def test_an_export_says_what_it_is_and_names_no_path(tmp_path):
    config = {**skilled(4000), "environment_parameters": {"reward_scale": 2}}
    first = train(tmp_path, "v1", config, world=grid()).folder
    second = train(tmp_path, "v2", tiny(PPO, 300, WIDE), world=grid(1, "state,noise"), initialize_from="v1").folder
    (copy := tmp_path / "Assets" / "Enemy.onnx").parent.mkdir()
    copy.write_bytes(first.best_export.read_bytes())
    (found,) = inspect(copy).behaviors
    about, normaliser = found.metadata, load_model(first.run).source.graph().encoder.fronts[0].normaliser
    assert (found.behavior, about.run, found.sensors) == ("Grid", "v1", grid().spec.sensors) and found.unity.loads
    assert about.parameters["reward_scale"]["sampler_parameters"]["value"] == 2
    assert about.sensors[0].high == pytest.approx(normaliser.high.tolist(), rel=1e-5)
    assert [each["run"] for each in load_model(second.export).metadata.sources] == ["v1", GRID.run.name]
    for model in [*tmp_path.rglob("*.onnx")]:
        (text,) = (each.value for each in onnx.load(model).metadata_props)
        assert not re.search(r"[/\\]", text) and Path.home().name not in text and tmp_path.name not in text
        assert json.loads(text)["step"] >= 0 and not why_unity_refuses(OnnxSource(model))
    assert Metadata.read(onnx.load_from_string(with_mistakes(OnnxSource(copy), 0.5))).score is None


@pytest.mark.parametrize("text", ["", "[]", '{"run": 3}', "null"])
def test_metadata_that_cannot_be_read_counts_as_none(tmp_path, text):
    model = onnx.load(GRID.export)
    onnx.helper.set_model_props(model, {KEY: text})
    onnx.save(model, tmp_path / "Grid.onnx")
    loaded = load_model(tmp_path / "Grid.onnx")
    assert loaded.metadata is None and loaded.act([np.zeros((1, *loaded.sensors[0].shape))]).discrete.size


def test_the_plan_is_printed_once_and_kept_with_the_warnings(tmp_path, caplog):
    config = tiny(PPO, 1500, WIDE, transfer_from=str(GRID.path), probe_steps=100)
    run = train(tmp_path, "v1", config, "grid", "more_state").folder.run
    kept = (run / TRANSCRIPT).read_text(encoding="utf-8")
    assert caplog.text.count("Transfer plan for Grid\n") == kept.count("Transfer plan for Grid\n") == 1
    train(tmp_path, "v1", tiny(PPO, 1600, WIDE), "grid", "more_state", resume=True)
    assert (run / TRANSCRIPT).read_text(encoding="utf-8").startswith(kept)
    train(tmp_path, "v1", tiny(PPO, 20), "grid", force=True)
    kept = (run / TRANSCRIPT).read_text(encoding="utf-8")
    assert "Transfer plan" not in kept and "[WARNING] Grid ended without one update" in kept
