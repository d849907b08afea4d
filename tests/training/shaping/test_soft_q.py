import math
from dataclasses import replace

import pytest
import torch

from mlagents_transfer.objectives import dqn
from mlagents_transfer.spec import Actions
from tests.builders import BRANCHES, batch_for, chunk_for, graph_for, scramble
from tests.shapers import shaped

GAMMA, TEMPERATURE = 0.9, 0.3


def joint_q(graph, batch):
    """Returns each frame's Q for every pair of options, by the slow networks."""
    z = graph.encoder(batch.observations)
    first, second = graph.target_policy(z, batch.allowed, None)[0].branches
    logits = first[:, :, None] + second[:, None]
    return graph.target_value(z)[:, None, None] + TEMPERATURE * (logits - logits.amax(dim=(1, 2), keepdim=True))


def returns_of(graph, batch, n):
    z = graph.encoder(batch.observations)
    return dqn.dqn_loss(graph, batch, z, z, z, batch.reward, GAMMA, n, False, TEMPERATURE).metrics["return"]


@pytest.mark.parametrize("n", [1, 2])
def test_the_backup_is_the_log_mean_exp_of_the_allowed_options(n):
    graph = scramble(graph_for("dqn_transfer", actions=BRANCHES))
    batch = batch_for(graph, length=n)
    batch.allowed[:, 2] = 0
    batch = replace(batch, discrete=batch.discrete % 2)
    q = joint_q(graph, batch)
    soft = TEMPERATURE * ((q / TEMPERATURE).logsumexp(dim=(1, 2)) - math.log(4))
    wanted = batch.reward[-6:] + GAMMA * soft[-6:]
    if n == 2:  # The second step's own error is passed back.
        taken = q[torch.arange(6, 12), batch.discrete[6:, 0], batch.discrete[6:, 1]]
        wanted = batch.reward[:6] + GAMMA * (soft[6:12] + wanted - taken)
    torch.testing.assert_close(returns_of(graph, batch, n), wanted, atol=1e-5, rtol=1e-4)


def test_the_chances_come_to_follow_the_rewards():
    config = {"soft_q_temperature": TEMPERATURE, "n_step": 1, "learning_rate": 0.01}
    optimizer, _ = shaped("dqn_transfer", actions=Actions(0, (3,)), **config)
    graph, rewards = optimizer.graph, torch.tensor([1.0, 1.0, 0.7])
    choices = torch.arange(6) % 3
    given = {"observations": [torch.ones(12, 5)], "discrete": choices[:, None], "reward": rewards[choices]}
    batch = replace(batch_for(graph), terminal=torch.ones(6), **given)
    for _ in range(600):
        optimizer.update(batch)
    (chances,) = graph.policy(graph.encoder([torch.ones(1, 5)]), torch.ones(1, 3), None)[0].branches
    torch.testing.assert_close(chances[0].exp(), (rewards / TEMPERATURE).softmax(dim=0), atol=0.02, rtol=0)


def test_it_cools_down_to_its_temperature_before_a_model_counts():
    optimizer, shaper = shaped("dqn_transfer", actions=BRANCHES, soft_q_temperature=0.01, exploration_steps=4)
    found = []
    for _ in range(4):
        optimizer.shaping.observe(chunk_for(optimizer.graph.blueprint.spec, 1))
        found.append((optimizer.shaping.acting_inputs("a").get("sharpness", 1), shaper.is_met))
    sharpness, is_met = zip(*found)
    assert sharpness[0] < sharpness[1] < sharpness[2] < sharpness[3] == 1 and is_met == (False, False, False, True)


def test_a_tiny_temperature_counts_as_dqns_own():
    optimizers = [shaped("dqn_transfer", actions=BRANCHES, soft_q_temperature=each)[0] for each in (1e-12, 1 / 400)]
    graph = scramble(optimizers[0].graph)
    batch = batch_for(graph)
    z = graph.encoder(batch.observations)
    tiny, own = (dqn.dqn_loss(graph, batch, z, z, z, batch.reward, GAMMA, 1, False, t) for t in (1e-12, 1 / 400))
    assert (
        tiny.total == own.total
        and len({gain for each in optimizers for gain in each.algorithm.rate_gains().values()}) == 1
    )
