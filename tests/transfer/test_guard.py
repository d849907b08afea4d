"""The guard's verdicts, on play whose rewards are made to order."""

import numpy as np
import pytest
import torch

from mlagents_transfer.experience.chunk import Actor
from mlagents_transfer.experience.rollout import Rollout
from mlagents_transfer.transfer.evaluation.evaluator import Evaluator
from mlagents_transfer.transfer.evaluation.model_error import ModelErrorTracker
from mlagents_transfer.transfer.evaluation.reward_units import prize_factor
from mlagents_transfer.transfer.evaluation.source_scores import Baseline, SourceScores
from mlagents_transfer.transfer.guard import Guard, Outcome
from tests.builders import chunk_for, graph_for

LENGTH = 20


def episode(spec, number, score, actor=Actor.POLICY):
    last = np.arange(LENGTH) == LENGTH - 1
    steps = {"reward": score * last, "terminal": last, "actor": np.full(LENGTH, actor)}
    return chunk_for(spec, LENGTH, episode=number, ended=True, **steps)


class ModelCheck:
    def __init__(self, surprise=None, contradiction=None, factor=1.0):
        self.surprise = lambda play, at_random: surprise
        self.contradiction = lambda play: contradiction
        self.reward_factor = lambda probe: factor


def judged(score, random=0.0, was=1.0, model_check=None, noise=0.1, seed=0):
    """The outcome, and the random steps that it took."""
    graph, rng = graph_for(), np.random.default_rng(seed)
    spec = graph.blueprint.spec
    record = None if was is None else SourceScores(Baseline(0, was), Baseline(0, was), prize=0, had_skill=was > 0)
    guard, evaluator = Guard(graph, probe := Rollout(spec, 0, 1), record, model_check), Evaluator()
    for number in range(1000):
        if guard.wants_random_play and number % 2:
            probe.add(chunk := episode(spec, number, rng.normal(random, noise), Actor.PROBE))
        else:
            chunk = episode(spec, number, rng.normal(score, noise))
        evaluator.observe(chunk)
        guard.observe(chunk, Actor.POLICY)
        if (verdict := guard.verdict(evaluator)) and verdict.outcome != Outcome.WAIT:
            return verdict.outcome, probe.steps
    raise AssertionError("no verdict")


def test_a_source_that_scores_as_it_did_costs_no_random_play():
    assert judged(0.9) == (Outcome.KEEP, 0)


@pytest.mark.parametrize(
    ("case", "outcome"),
    [
        ({"score": 10}, Outcome.KEEP),
        ({"score": 0.1, "model_check": ModelCheck(factor=0.1)}, Outcome.KEEP),
        ({"score": -4, "random": -5, "model_check": ModelCheck()}, Outcome.KEEP),
        ({"score": 0.3, "model_check": ModelCheck()}, Outcome.KEEP),
        ({"score": 0.35, "model_check": ModelCheck(surprise="odd")}, Outcome.RELEASE),
        ({"score": 0.15, "noise": 0.01, "model_check": ModelCheck(surprise="odd")}, Outcome.REALIGN),
        ({"score": 0, "model_check": ModelCheck(surprise="odd")}, Outcome.REALIGN),
        ({"score": 5, "random": 6, "model_check": ModelCheck()}, Outcome.DROP),  # the game now pays for anything
        ({"score": -1, "model_check": ModelCheck(contradiction="opposite")}, Outcome.RELEARN),
        ({"score": 0, "model_check": ModelCheck()}, Outcome.DROP),
        ({"score": 1, "was": None}, Outcome.KEEP),
        ({"score": -0.2, "was": None}, Outcome.DROP),
        ({"score": 0, "was": 0}, Outcome.RELEASE),
        ({"score": -1, "was": 0}, Outcome.DROP),
    ],
)
def test_the_outcome_fits_the_evidence(case, outcome):
    assert judged(**case)[0] == outcome


@pytest.mark.parametrize("was", [1.0, None])
def test_noise_as_large_as_its_gain_hardly_ever_drops_a_good_source(was):
    outcomes = [judged(0.7, was=was, noise=1.0, seed=seed)[0] for seed in range(20)]
    assert outcomes.count(Outcome.KEEP) >= 19


def test_the_looks_grow_only_with_the_logarithm_of_the_wait(monkeypatch):
    looks, look = [], Guard._look
    monkeypatch.setattr(Guard, "_look", lambda *given: looks.append(1) or look(*given))
    _, random_steps = judged(0, noise=0)
    assert len(looks) < 0.5 * random_steps / LENGTH


def test_a_source_that_cannot_be_told_from_random_play_is_kept():
    assert judged(0, noise=0)[0] == judged(0, was=None)[0] == Outcome.UNDECIDED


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
