import numpy as np
import pytest
import torch

from mlagents_transfer.transfer.evaluation.reward_units import change_units, paired_factor
from tests.builders import changed, graph_for, scramble, snapshot
from tests.host import TRAINERS


def paid(low, high, factor=1.0, seed=0):
    """What a model expects, and what a game pays, for a stretch whose rewards run from `low` to `high`."""
    expected = np.linspace(low, high, 1000)
    return np.stack([expected, factor * (expected + np.random.default_rng(seed).normal(0, 0.1, 1000))])


@pytest.mark.parametrize("factor", [0.01, 0.5, 2, 3, 100])
@pytest.mark.parametrize("fastest", [3, 5], ids=["an episode's opening", "all of it"])
def test_the_factor_does_not_hang_on_which_part_of_an_episode_was_played(factor, fastest):
    assert paired_factor(paid(0, 5), paid(0, fastest, factor, seed=1)) == pytest.approx(factor, rel=0.03)


@pytest.mark.parametrize(
    "new",
    [
        paid(0, 5, seed=1),
        paid(0, 3, seed=1),
        paid(0, 5, -1),
        paid(0, 5)[:, :3],
        np.stack([paid(0, 5)[0], np.full(1000, 9.0)]),
        paid(0, 0.5, 3),
    ],
    ids=[
        "unchanged",
        "an unchanged opening",
        "opposite",
        "too few",
        "paid for something else",
        "only the small ones were met",
    ],
)
def test_no_factor_is_claimed_without_evidence(new):
    assert paired_factor(paid(0, 5), new) is None


@pytest.mark.parametrize("factor", [1 / 1.55, 1.55])
def test_a_factor_near_the_least_is_claimed_only_from_steady_rewards(factor):
    expected, steady = paid(0, 5, factor, seed=1)
    uneven = steady * np.where(np.arange(1000) % 2, 0.2, 1.8)  # the same mean
    assert paired_factor(paid(0, 5), np.stack([expected, steady])) == pytest.approx(factor, rel=0.01)
    assert paired_factor(paid(0, 5), np.stack([expected, uneven])) is None
    assert paired_factor(paid(0, 5), np.stack([expected, 3 * uneven / factor])) == pytest.approx(3, rel=0.03)


@pytest.mark.parametrize("trainer", TRAINERS)
def test_values_and_rewards_are_multiplied_and_the_policy_is_not_touched(trainer):
    graph = scramble(graph_for(trainer, feature_size=16))
    z, continuous, action = torch.rand(4, 16), torch.rand(4, 2), torch.rand(4, 7)

    def outputs():
        value = graph.value(z) if graph.entropy is None else graph.value.expected(graph.value(z, continuous).softmax(2))
        return value.detach(), *(each.detach() for each in graph.reward(z, action))

    (value, reward, done), before = outputs(), snapshot(graph)
    change_units(graph, 20.0, graph.parts)
    torch.testing.assert_close(outputs(), (20 * value, 20 * reward, done), atol=1e-4, rtol=1e-4)
    assert changed(before, graph) == {"value", "reward", "entropy", "target_value"}.intersection(graph.parts)
    before = snapshot(graph)
    change_units(graph, 20.0, {"reward"})
    assert changed(before, graph) == {"reward"}
