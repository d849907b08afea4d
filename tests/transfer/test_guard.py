"""The guard's verdicts, on play whose rewards are made to order."""

import numpy as np
import pytest
import torch

from mlagents_transfer.experience.chunk import Actor
from mlagents_transfer.experience.rollout import Rollout
from mlagents_transfer.transfer.evaluation.evaluator import Evaluator
from mlagents_transfer.transfer.evaluation.record import Mark, Record
from mlagents_transfer.transfer.foresight import Foresight
from mlagents_transfer.transfer.guard import Guard, Remedy
from mlagents_transfer.transfer.reward_units import prize_factor
from tests.builders import chunk_for, graph_for

LENGTH = 20


def episode(spec, number, score, actor=Actor.POLICY):
    last = np.arange(LENGTH) == LENGTH - 1
    steps = {"reward": score * last, "terminal": last, "actor": np.full(LENGTH, actor)}
    return chunk_for(spec, LENGTH, episode=number, ended=True, **steps)


class Witness:
    def __init__(self, surprise=None, contradiction=None, factor=1.0):
        self.surprise = lambda play, at_random: surprise
        self.contradiction = lambda play: contradiction
        self.reward_factor = lambda probe: factor


def judged(score, random=0.0, was=1.0, witness=None, noise=0.1, seed=0):
    """The remedy, and the random steps that it took."""
    graph, rng = graph_for(), np.random.default_rng(seed)
    spec = graph.blueprint.spec
    record = None if was is None else Record(Mark(0, was), Mark(0, was), prize=0, had_skill=was > 0)
    guard, evaluator = Guard(graph, probe := Rollout(spec, 0, 1), record, witness), Evaluator()
    for number in range(1000):
        if guard.wants_random_play and number % 2:
            probe.add(chunk := episode(spec, number, rng.normal(random, noise), Actor.PROBE))
        else:
            chunk = episode(spec, number, rng.normal(score, noise))
        evaluator.observe(chunk)
        guard.observe(chunk, Actor.POLICY)
        if (verdict := guard.verdict(evaluator)) and verdict.remedy != Remedy.WAIT:
            return verdict.remedy, probe.steps
    raise AssertionError("no verdict")


def test_a_source_that_scores_as_it_did_costs_no_random_play():
    assert judged(0.9) == (Remedy.KEEP, 0)


@pytest.mark.parametrize(
    ("case", "remedy"),
    [
        ({"score": 10}, Remedy.KEEP),
        ({"score": 0.1, "witness": Witness(factor=0.1)}, Remedy.KEEP),
        ({"score": -4, "random": -5, "witness": Witness()}, Remedy.KEEP),
        ({"score": 0.3, "witness": Witness()}, Remedy.KEEP),
        ({"score": 0.35, "witness": Witness(surprise="odd")}, Remedy.RELEASE),
        ({"score": 0, "witness": Witness(surprise="odd")}, Remedy.REALIGN),
        ({"score": -1, "witness": Witness(contradiction="opposite")}, Remedy.RELEARN),
        ({"score": 0, "witness": Witness()}, Remedy.DROP),
        ({"score": 1, "was": None}, Remedy.KEEP),
        ({"score": -0.2, "was": None}, Remedy.DROP),
        ({"score": 0, "was": 0}, Remedy.RELEASE),
        ({"score": -1, "was": 0}, Remedy.DROP),
    ],
)
def test_the_remedy_fits_the_evidence(case, remedy):
    assert judged(**case)[0] == remedy


@pytest.mark.parametrize("was", [1.0, None])
def test_noise_as_large_as_its_gain_hardly_ever_drops_a_good_source(was):
    remedies = [judged(0.7, was=was, noise=1.0, seed=seed)[0] for seed in range(20)]
    assert remedies.count(Remedy.KEEP) >= 19


def test_a_source_that_cannot_be_told_from_random_play_is_kept():
    assert judged(0, noise=0)[0] == judged(0, was=None)[0] == Remedy.UNDECIDED


def test_a_model_that_expects_nothing_to_move_has_an_error_of_one():
    graph = graph_for()
    with torch.no_grad():
        for weights in graph.forward.parameters():
            weights.zero_()
    foresight = Foresight(graph)
    assert foresight.error is None
    assert foresight.observe(chunk_for(graph.blueprint.spec, 300))
    assert foresight.error == pytest.approx(1, abs=0.01)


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
