import pytest
import torch

from mlagents_transfer.networks.value import TwinQ
from mlagents_transfer.transfer.weights.widening import widened
from tests.builders import BRANCHES, EVERY_SWITCH, HYBRID, MEMORY, batch_for, graph_for, scramble


def outputs(graph, batch, width):
    z = graph.encoder([batch.now(frames) for frames in batch.observations])
    action = graph.action_encoder(batch.continuous, batch.discrete)
    policy, _ = graph.policy(z, batch.now(batch.allowed), batch.policy_memory)
    features, _ = graph.value.memory(z, batch.value_memory)
    value = graph.value(features, batch.continuous) if isinstance(graph.value, TwinQ) else graph.value(features)
    model = graph.forward(z, action).mean[:, :width], graph.reward(z, action)
    return z[:, :width], policy.mean, policy.branches, value, model


@pytest.mark.parametrize("trainer", ["ppo_transfer", "sac_transfer", "dqn_transfer"])
@pytest.mark.parametrize(
    "config", [{}, {"network": MEMORY}, {**EVERY_SWITCH, "use_var_encoder": False, "with_prior": False}]
)
def test_a_wider_latent_changes_no_output(trainer, config):
    old = scramble(graph_for(trainer, actions=BRANCHES if "dqn" in trainer else HYBRID, **config))
    width, batch = old.blueprint.sizes.feature_size, batch_for(old)
    new = widened(old, 2 * width + 8)
    torch.testing.assert_close(outputs(new, batch, width), outputs(old, batch, width))


def test_the_policy_can_learn_to_use_the_new_values():
    old = scramble(graph_for())
    width, batch = old.blueprint.sizes.feature_size, batch_for(old)
    new = widened(old, 2 * width)
    outputs(new, batch, width)[1].sum().backward()
    assert new.encoder.head.weight.grad[width:].any(dim=1).all()
