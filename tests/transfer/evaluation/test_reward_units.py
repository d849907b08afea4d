import pytest
import torch

from mlagents_transfer.transfer.guarding.reward_units import change_units
from tests.builders import changed, graph_for, scramble, snapshot
from tests.host import TRAINERS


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
