"""SAC's critic: its atoms, its BatchNorm, its discrete choices and its delayed policy."""

import itertools
from dataclasses import replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from mlagents_transfer.networks.critics.twin_q import ATOMS
from mlagents_transfer.networks.policy import ActionDistribution
from mlagents_transfer.objectives.sac import Choices, lower_outcomes, lower_value, taken_logits
from mlagents_transfer.spec import Actions
from tests.builders import MEMORY, batch_for, changed, graph_for, optimizer_for, same, scramble, snapshot

SAC = "sac_transfer"


@given(st.lists(st.floats(-1e4, 1e4, width=32), min_size=1, max_size=5), st.sampled_from([1e-4, 1, 300]))
def test_a_return_of_any_size_keeps_its_mean_among_the_atoms(in_units, unit):
    critic = graph_for(SAC).value
    critic.unit.fill_(unit)
    returns = unit * torch.tensor(in_units)[:, None]
    critic.reach.fill_(returns.abs().max())
    chances = critic.projected(returns, torch.full_like(returns, 1 / len(returns)))
    assert chances.min() >= 0 and chances.sum().item() == pytest.approx(1)
    assert critic.expected(chances).item() == pytest.approx(
        returns.mean().item(), abs=1e-5 * (unit + returns.abs().max().item())
    )


def test_a_stray_chance_of_a_huge_return_counts_only_once_the_game_has_paid_that_much():
    optimizer = optimizer_for(SAC)
    critic, batch = optimizer.graph.value, batch_for(optimizer.graph)
    chances = (0.999 * (critic.atoms == 0) + 0.001 * (critic.atoms == critic.atoms[-1]))[:, None]

    def value_after(reward):
        optimizer.update(replace(batch, reward=torch.full_like(batch.reward, reward)))
        return (critic.expected(chances) / critic.unit).item()

    assert value_after(0.01) == pytest.approx(0.005)
    assert value_after(-1e4) == value_after(0.01) == pytest.approx(10.935)


def test_the_running_statistics_give_what_the_batchs_own_did():
    critic = scramble(graph_for(SAC)).value
    features, actions = 3 + 2 * torch.randn(40, 16), torch.rand(40, 2)
    logits, statistics = critic.batch_logits(features, actions, slice(None))
    critic.follow(statistics, 1.0)
    torch.testing.assert_close(critic(features, actions), logits, atol=1e-3, rtol=0)


def test_padding_is_kept_out_of_the_statistics():
    def critic_after(junk):
        torch.manual_seed(0)
        optimizer = optimizer_for(SAC, network=MEMORY)
        batch = batch_for(optimizer.graph, width=3, length=4)
        batch.mask[6:] = 0
        batch.observations[0][9:] = batch.reward[6:] = batch.continuous[6:] = junk
        optimizer.update(batch)
        return optimizer.graph.value.state_dict()

    assert same(critic_after(0.0), critic_after(50.0)) and critic_after(0.0)["means"].any()


def test_the_policy_learns_in_every_other_update_and_the_layers_keep_their_length():
    optimizer = optimizer_for(SAC)
    for policy_learns in (True, False, True, False):
        before = snapshot(optimizer.graph)
        optimizer.update(batch_for(optimizer.graph))
        moved = changed(before, optimizer.graph)
        assert {"value", "trunk"} <= moved and ({"policy", "encoder", "entropy"} <= moved) == policy_learns
        assert policy_learns or not {"policy", "encoder", "entropy"} & moved
    for weights in optimizer.graph.value.layers:
        torch.testing.assert_close(weights.norm(dim=2), torch.ones(2, 16))


@pytest.mark.parametrize("size", [1e-3, 1e4])
def test_the_unit_follows_the_rewards_and_passes_over_one_jackpot(size):
    def unit_after(jackpot):
        torch.manual_seed(0)
        optimizer = optimizer_for(SAC, init_entcoef=1e-9)
        optimizer.algorithm.start_parts(frozenset({"entropy"}))
        batch = batch_for(optimizer.graph)
        for update in range(16):
            batch.reward.fill_(size)
            batch.reward[0] *= jackpot if update == 5 else 1
            optimizer.update(batch)
        return optimizer.graph.value.unit.item()

    assert [unit_after(1), unit_after(1e4)] == pytest.approx([50.25 * size] * 2, rel=0.01)


def test_several_branches_are_valued_and_learnt_as_their_every_combination_would_be():
    critic, rows = scramble(graph_for(SAC, actions=Actions(0, (3, 2)))).value, 20_000
    for weights in critic.parameters():  # Equal twins, so that the lower one is the mean too.
        weights.data = weights.data.chunk(2)[0].repeat(2, *[1] * (weights.dim() - 1))
    critic.head_bias.data += (
        torch.linspace(-2, 2, ATOMS).repeat(5)[:, None] * torch.randn(5).repeat_interleave(ATOMS)[:, None]
    )
    features, nothing, logits = torch.randn(1, 16), torch.zeros(rows, 0), torch.randn(5, requires_grad=True)
    branches = [each.log_softmax(dim=0) for each in logits.split([3, 2])]
    exact = sum(
        (branches[0][a] + branches[1][b]).exp()
        * critic.expected(taken_logits(critic(features, nothing[:1]), torch.tensor([[a, b]]), (3, 2)).softmax(dim=1))[
            0, 0
        ]
        for a, b in itertools.product(range(3), range(2))
    )
    choices = Choices.of(ActionDistribution(nothing, nothing, [each.expand(rows, -1) for each in branches]))
    drawn = lower_value(critic, features.expand(rows, -1), nothing, choices).mean()
    target = critic.expected(lower_outcomes(critic, critic(features.expand(rows, -1), nothing), choices)).mean()
    assert [drawn.item(), target.item()] == pytest.approx([exact.item()] * 2, abs=0.03)
    slopes = [torch.autograd.grad(each, logits, retain_graph=True)[0] for each in (drawn, exact)]
    assert slopes[1].abs().max() > 0.02
    torch.testing.assert_close(*slopes, atol=0.01, rtol=0.05)
