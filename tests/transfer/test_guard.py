"""The guard's verdicts, on play whose rewards are made to order."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch

from mlagents_transfer.experience.chunk import Actor
from mlagents_transfer.experience.rollout import Rollout
from mlagents_transfer.scoring.evaluator import Evaluator
from mlagents_transfer.scoring.model_error import ModelErrorTracker
from mlagents_transfer.transfer.guarding.guard import Guard, Outcome, Verdict
from mlagents_transfer.transfer.guarding.reward_units import prize_factor
from mlagents_transfer.transfer.guarding.source_scores import Baseline, SourceScores
from tests.builders import chunk_for, graph_for

LENGTH = 20


def episode(spec, number, score, actor=Actor.POLICY):
    last = np.arange(LENGTH) == LENGTH - 1
    steps = {"reward": score * last, "terminal": last, "actor": np.full(LENGTH, actor)}
    return chunk_for(spec, LENGTH, episode=number, ended=True, **steps)


class Record(SourceScores):
    factor = 1.0

    def reward_factor(self, probe):
        return self.factor


def judged(score, random=0.0, was=1.0, factor=1.0, surprise=None, noise=0.1, seed=0, pays=1.0):
    """The verdict, and the random steps that it took."""
    graph, rng = graph_for(), np.random.default_rng(seed)
    spec = graph.blueprint.spec
    record = None if was is None else Record(Baseline(0, was), Baseline(0, was), prize=0, had_skill=was > 0)
    if record:
        record.factor = factor
    model_check = SimpleNamespace(surprise=lambda probe: surprise)
    guard = Guard(evaluator := Evaluator(), probe := Rollout(spec, 0, 1), record, model_check)
    for number in range(1000):
        is_paid = rng.random() < pays
        if guard.play_off.shares and number % 2:
            probe.add(chunk := episode(spec, number, is_paid * rng.normal(random, noise), Actor.PROBE))
        else:
            chunk = episode(spec, number, is_paid * rng.normal(score, noise))
        evaluator.observe(chunk)
        if (verdict := guard.verdict()) and verdict.outcome != Outcome.WAIT:
            return verdict, probe.steps
    raise AssertionError("no verdict")


def test_a_source_that_scores_as_it_did_costs_no_random_play():
    assert judged(0.9) == (Verdict(Outcome.SKILLED), 0)


@pytest.mark.parametrize(
    ("case", "outcome"),
    [
        ({"score": 10}, Outcome.SKILLED),
        ({"score": 0.1, "factor": 0.1, "noise": 0.01}, Outcome.SKILLED),
        ({"score": -4, "random": -5}, Outcome.SKILLED),
        ({"score": 0.35}, Outcome.SKILLED),
        ({"score": 0.15}, Outcome.SKILLED),
        ({"score": 0.15, "surprise": "the game moves otherwise"}, Outcome.LOST),
        (
            {"score": 0.15, "factor": None},
            Outcome.SKILLED,
        ),  # nothing tells whether the rewards have only become smaller
        ({"score": 5, "random": 6}, Outcome.LOST),  # the game now pays for anything
        ({"score": 0}, Outcome.LOST),
        ({"score": 1, "was": None}, Outcome.SKILLED),
        ({"score": -0.2, "was": None}, Outcome.LOST),
        ({"score": -1, "was": 0}, Outcome.LOST),
    ],
)
def test_the_outcome_fits_the_evidence(case, outcome):
    assert judged(**case)[0].outcome == outcome


def test_a_weak_source_gets_the_time_to_show_that_it_beats_random_play():
    outcomes = [judged(0.1, noise=0.2, seed=seed)[0].outcome for seed in range(20)]
    assert outcomes.count(Outcome.SKILLED) >= 15


def test_a_lost_source_is_worth_imitating_only_if_it_beats_random_play():
    assert judged(0.15, noise=0.01, surprise="the game moves otherwise")[0].beats_random
    assert not judged(0)[0].beats_random


@pytest.mark.parametrize("surprise", ["odd", None])
def test_its_sensors_are_doubted_only_where_the_game_moves_otherwise(surprise):
    assert judged(0, surprise=surprise)[0].may_misread == bool(surprise)


@pytest.mark.parametrize("was", [1.0, None])
def test_noise_as_large_as_its_gain_hardly_ever_drops_a_good_source(was):
    outcomes = [judged(0.7, was=was, noise=1.0, seed=seed)[0].outcome for seed in range(20)]
    assert outcomes.count(Outcome.LOST) <= 1


def test_the_looks_grow_only_with_the_logarithm_of_the_wait(monkeypatch):
    looks, look = [], Guard._look
    monkeypatch.setattr(Guard, "_look", lambda *given: looks.append(1) or look(*given))
    _, random_steps = judged(0, noise=0)
    assert len(looks) < 0.5 * random_steps / LENGTH


def test_a_source_that_cannot_be_told_from_random_play_is_kept():
    for verdict, _ in (judged(0, noise=0), judged(0, was=None)):
        assert verdict.outcome == Outcome.SKILLED and "not known" in verdict.why


def test_a_source_that_never_beat_random_play_is_dropped_unless_the_game_hardly_ever_pays():
    assert judged(0, was=0)[0].outcome == Outcome.LOST
    assert judged(0, was=0, pays=0.05)[0].outcome == Outcome.SKILLED


def test_a_model_that_expects_nothing_to_move_has_an_error_of_one():
    graph = graph_for()
    with torch.no_grad():
        for weights in graph.forward.parameters():
            weights.zero_()
    tracker = ModelErrorTracker(graph)
    assert tracker.error is None
    assert tracker.observe(chunk_for(graph.blueprint.spec, 300))
    assert tracker.error == pytest.approx(1, abs=0.01)


def rewards(usual, prize, every):
    return np.where(np.arange(2000) % every, usual, usual + prize)


@pytest.mark.parametrize(
    ("old", "new", "factor"),
    [
        (rewards(0.1, -1, 20), rewards(0, 1, 200), 1),  # another game, whose rewards are rare
        (rewards(0, 1, 200), rewards(-0.02, 1, 200), 1),
        (rewards(0.1, -1, 20), rewards(0.5, -5, 20), 5),
        (rewards(1, 0, 20), rewards(0.1, 0, 20), 0.1),
    ],
)
def test_the_bar_follows_the_size_of_rewards_and_not_their_rarity(old, new, factor):
    assert prize_factor(old, new) == pytest.approx(factor)
