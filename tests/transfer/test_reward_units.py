import numpy as np
import pytest
import torch

from mlagents_transfer.experience.rollout import Rollout
from mlagents_transfer.transfer.reward_units import RewardGauge, change_units
from tests.builders import changed, chunk_for, graph_for, scramble, snapshot
from tests.host import TRAINERS


def factor(old, new):
    spec = graph_for().blueprint.spec
    recent = Rollout(spec, 0, 10)
    recent.add(chunk_for(spec, len(old), reward=np.array(old, np.float32)))
    gauge = RewardGauge(recent)
    gauge.note(np.array(new))
    return gauge.factor()


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ([0.1] * 50, [10] * 50, 100),
        ([1, -1, 0] * 50, [-0.01, 0.01, 0] * 50, 0.01),
        ([0.1] * 50, [0.13] * 50, None),
        ([1] * 6 + [0] * 500, [1] * 14 + [0] * 500, None),  # chance
        ([0.1] * 50, [0] * 50, None),
    ],
)
def test_the_factor(old, new, expected):
    assert factor(old, new) == (expected and pytest.approx(expected))


@pytest.mark.parametrize("trainer", TRAINERS)
def test_values_and_rewards_are_multiplied_and_the_policy_is_not_touched(trainer):
    graph = scramble(graph_for(trainer))
    z, continuous, action = torch.rand(4, 16), torch.rand(4, 2), torch.rand(4, 7)

    def outputs():
        value = graph.value(z) if graph.entropy is None else graph.value(z, continuous)
        return value.detach(), *(each.detach() for each in graph.reward(z, action))

    (value, reward, done), before = outputs(), snapshot(graph)
    change_units(graph, 20.0, graph.parts)
    torch.testing.assert_close(outputs(), (20 * value, 20 * reward, done), atol=1e-4, rtol=1e-4)
    assert changed(before, graph) == {"value", "reward", "entropy", "target_value"}.intersection(graph.parts)
    before = snapshot(graph)
    change_units(graph, 20.0, {"reward"})
    assert changed(before, graph) == {"reward"}
