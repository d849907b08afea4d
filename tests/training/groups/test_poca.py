"""The critic, the baseline and the returns of POCA, on hand-made play."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from mlagents_transfer.experience.chunk import Mate
from mlagents_transfer.experience.group_rollout import mate_size
from mlagents_transfer.networks.graph import Graph
from mlagents_transfer.objectives.poca import group_critic_loss
from mlagents_transfer.spec import Actions
from mlagents_transfer.transfer.planning.plan import TransferRequest, load_parts, plan_transfer
from tests.builders import MEMORY, batch_for, chunk_for, graph_for, optimizer_for, reached_by, scramble

POCA, GAMMA, LATENT = "poca_transfer", 0.99, 16


def mates_for(graph, rows, count):
    mates = torch.randn(rows, count, mate_size(graph.blueprint.spec, LATENT))
    mates[..., 0] = 1
    return mates


def play(optimizer, agent, rewards, first=0, squad=1, group=None, mates=0, ends=None, **columns):
    """`ends` is "with the group", "outlived", or None."""
    count, spec = len(rewards), optimizer.graph.blueprint.spec
    is_last, others = np.arange(count) == count - 1, np.empty(count + 1, object)
    for frame in range(count + 1):
        others[frame] = [Mate([np.ones(5, np.float32)], np.array([0.5, -1]), np.array([2, 1])) for _ in range(mates)]
    columns = {
        "reward": np.add(rewards, group or 0),
        "group_reward": group or np.zeros(count),
        "mates_reward": np.zeros(count),
        "squad": np.full(count, squad),
        "moment": first + np.arange(count),
        "terminal": is_last & (ends is not None),
        "is_outlived": is_last & (ends == "outlived"),
        "mates": others[:-1],
        "next_mates": others[1:],
        **columns,
    }
    optimizer.algorithm.add(chunk_for(spec, count, agent=agent, start=first, ended=ends is not None, **columns))


def returns_of(optimizer):
    rollout = optimizer.algorithm.rollout
    return optimizer.algorithm.targets(rollout.positions())["return"][rollout["next"] >= 0]


@pytest.fixture
def optimizer():
    return optimizer_for(POCA, lambd=1.0, first_buffer_size=None)


@given(count=st.integers(0, 6), padding=st.integers(1, 3))
def test_neither_the_order_of_the_team_mates_nor_padding_matters(count, padding):
    graph = scramble(graph_for(POCA))
    own, mates = torch.randn(4, LATENT), mates_for(graph, 4, count)
    rubbish = mates_for(graph, 4, padding) * (torch.arange(mates.shape[2]) > 0)
    mixed = torch.cat([mates, rubbish], dim=1)[:, torch.randperm(count + padding)]
    torch.testing.assert_close(graph.group_value(own, mixed), graph.group_value(own, mates))


def test_only_the_baseline_sees_what_team_mates_do_and_both_see_where_they_are():
    graph = scramble(graph_for(POCA))
    own, mates = torch.randn(4, LATENT), mates_for(graph, 4, 3).requires_grad_()
    for output, sees_actions in zip(graph.group_value(own, mates), (False, True)):
        (gradient,) = torch.autograd.grad(output.sum(), mates, retain_graph=True)
        assert gradient[..., 1 : 1 + LATENT].any() and gradient[..., 1 + LATENT :].any() == sees_actions


@pytest.mark.parametrize("network", [{}, MEMORY])
def test_the_critics_loss_reads_no_action_of_the_agents_own_and_moves_no_policy(network):
    graph = scramble(graph_for(POCA, network=network))
    batch = batch_for(graph, length=4)
    batch.extras["mates"] = mates_for(graph, len(batch.mask), 2)
    loss = group_critic_loss(graph, batch, graph.encoder(batch.observations), {}).total
    assert reached_by(loss, graph) == {"encoder", "value", "group_value"}
    batch.continuous.neg_(), batch.discrete.zero_(), batch.extras["sample"].neg_()
    assert group_critic_loss(graph, batch, graph.encoder(batch.observations), {}).total == loss


def test_the_advantage_is_the_return_less_the_baseline(optimizer):
    graph = scramble(optimizer.graph)
    play(optimizer, "a", [1, 0, 2, 5], mates=2, ends="with the group", mates_reward=[0, 3, 0, 0])
    rollout = optimizer.algorithm.rollout
    z = graph.trunk(rollout.observations(np.arange(4)))

    def baselines():
        return (graph.value(z) + graph.value.scale * graph.group_value(z, torch.tensor(rollout["mates"][:4]))[1]).data

    before = baselines()
    rollout["log_prob"][:] = -100  # so that no step counts for less as one that the policy has come to avoid
    found = optimizer.algorithm.targets(rollout.positions())
    returns = np.array([sum(each * GAMMA**n for n, each in enumerate([1, 3, 2, 5][first:])) for first in range(4)])
    gains = returns - before.numpy()
    np.testing.assert_allclose(found["return"][:4], returns, rtol=1e-5)
    np.testing.assert_allclose(found["advantage"][:4], (gains - gains.mean()) / gains.std(), atol=1e-4)
    assert graph.value.scale != 1
    torch.testing.assert_close(baselines(), before)


def test_a_team_mate_is_stored_as_its_features_and_its_action_however_the_group_grows(optimizer):
    play(optimizer, "a", [0], mates=1)
    play(optimizer, "a", [0], first=1, mates=3)
    z = optimizer.graph.trunk([torch.ones(1, 5)])[0].tolist()
    assert optimizer.algorithm.rollout["mates"][:, :, 0].tolist() == [[1, 0, 0], [1, 1, 1], [1, 1, 1]]
    np.testing.assert_allclose(optimizer.algorithm.rollout["mates"][0, 0], [1, *z, 0.5, -1, 0, 0, 1, 0, 1], atol=1e-6)


def test_an_agent_that_died_is_paid_what_its_own_group_goes_on_to_earn(optimizer):
    play(optimizer, "first to die", [0, -1], group=[0, 0.5], ends="outlived")
    play(optimizer, "in another group", [0] * 4, squad=2, group=[9] * 4, ends="with the group")
    play(optimizer, "next to die", [0, 0, 0], group=[0, 2, 0], ends="outlived")
    play(optimizer, "survivor", [0, 7, 0, 0], group=[0, 2, 0, 10], ends="with the group")
    at_death = -1 + 2 + GAMMA**2 * 10  # The survivor's own 7 came with the very step, and is no later earning.
    first, second = returns_of(optimizer)[4:6], returns_of(optimizer)[6:9]
    np.testing.assert_allclose(first, [GAMMA * at_death, at_death], rtol=1e-5)
    assert second[-1] == pytest.approx(GAMMA * 10)


def test_a_death_waits_for_a_survivors_steps_but_not_for_ever(optimizer):
    play(optimizer, "dead", [3], ends="outlived")
    for rewards in ([0] * 40, [0] * 40 + [3]):
        play(optimizer, "in another group", [0] * 40, squad=2, ends="with the group")
        assert sum(float(each.reward @ each.mask) for each in optimizer.algorithm.batches()) == sum(rewards)


@pytest.mark.parametrize(("old", "new"), [("ppo_transfer", POCA), (POCA, "ppo_transfer")])
def test_the_agents_own_value_carries_over_between_ppo_and_poca(old, new):
    source, graph = scramble(graph_for(old)), graph_for(new)
    load_parts(plan := plan_transfer(source.blueprint, graph.blueprint, TransferRequest()), source, graph)
    z = torch.randn(3, LATENT)
    assert plan.method == "surgery" and torch.equal(graph.value(z), source.value(z))
    assert graph.group_value is None or not graph.group_value(z, mates_for(graph, 3, 2)).any()
    assert graph.blueprint.changes_since(source.blueprint) == ["trainer_type changed"]


def test_the_baseline_survives_an_added_action():
    source = scramble(graph_for(POCA, actions=Actions(2)))
    own, mates = torch.randn(3, LATENT), mates_for(source, 3, 2)
    graph = Graph(graph_for(POCA, actions=Actions(3)).blueprint)
    load_parts(plan_transfer(source.blueprint, graph.blueprint, TransferRequest()), source, graph)
    pad, expected = torch.nn.functional.pad, source.group_value(own, mates)
    torch.testing.assert_close(graph.group_value(own, pad(mates, (0, 1), value=0.7)), expected)
