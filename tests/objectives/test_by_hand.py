"""Each loss against numbers worked by hand."""

import math
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch import tensor

from mlagents_transfer.networks.policy import ActionDistribution
from mlagents_transfer.objectives import model, ppo, sac
from mlagents_transfer.spec import Actions

LAST_MASKED = tensor([1.0, 1.0, 0.0])
ONE = tensor([1.0])


def near(number):
    return pytest.approx(number, abs=1e-5)


def test_forward():
    predicted, target = tensor([[1.0, 2.0], [0.0, 1.0], [9.0, 9.0]]), torch.zeros(3, 2)
    assert model.forward_loss(predicted, target, LAST_MASKED).item() == near((2.5 + 0.5) / 2)


def test_sigma():
    loss = model.sigma_loss(tensor([[2.0, 1.0]]).log(), tensor([[4.0, 1.0]]), ONE)
    assert loss.item() == near(math.log(2) + 2 + 0 + 0.5)


def test_reward():
    assert model.reward_loss(tensor([1.0, 5.0, 9.0]), tensor([0.0, 2.0, 0.0]), LAST_MASKED).item() == near((1 + 9) / 2)


def test_done():
    loss = model.done_loss(tensor([0.0, math.log(3), 9.0]), tensor([1.0, 0.0, 0.0]), LAST_MASKED)
    assert loss.item() == near((math.log(2) + math.log(4)) / 2)


def test_inverse():
    logits = [tensor([[1.0, 3.0]]).log(), torch.zeros(1, 3)]
    loss = model.inverse_loss(tensor([[1.0, 0.0]]), logits, tensor([[0.5, 1.0]]), tensor([[0, 2]]), ONE)
    assert loss.item() == near(0.25 + 1 + math.log(4) + math.log(3))


def test_kl():
    loss = model.kl_loss(tensor([[1.0, 0.0]]), tensor([[1.0, 2.0]]).log(), ONE)
    assert loss.item() == near(0.5 + (1.5 - math.log(2)))


def test_the_contrast_is_by_squared_distance_and_leaves_padding_out():
    predicted, next_z = tensor([[0.0], [3.0], [0.0]]), tensor([[1.0], [2.0], [0.0]])
    assert model.contrastive_loss(predicted, next_z, LAST_MASKED).item() == near(math.log(1 + math.exp(1 - 4)))


def test_a_latent_that_never_changes_has_no_forward_loss_but_the_contrast_of_a_guess():
    z, mask = torch.ones(8, 4), torch.ones(8)
    assert model.forward_loss(z, z, mask) == 0 and model.contrastive_loss(z, z, mask).item() == near(math.log(8))


def test_model_weights():
    terms = {
        "forward_loss": tensor(1.0),
        "reward_loss": tensor(10.0),
        "inverse_loss": tensor(100.0),
        "kl_loss": tensor(1000.0),
    }
    assert model.model_loss(terms).item() == 10 + 15 + 50 + 200


@pytest.mark.parametrize(
    ("terminal", "cut", "expected"),
    [
        (False, False, [1 + 0.25 * 4, 4]),  # a time-out: 2 + 0.5 * 8 - 2
        (True, False, [1, 0]),  # a real end: 2 - 2
        (False, True, [1, 4]),  # time_horizon falls after the first step
    ],
)
def test_advantages(terminal, cut, expected):
    # Row 1 is another agent's last frame, between the two steps of this one.
    links, rewards, values = np.array([2, -1, 3, -1]), np.array([1.0, 7, 2, 7]), np.array([1.0, 5, 2, 8])
    ends, cuts = np.array([False, False, terminal, False]), np.array([cut, False, False, False])
    assert ppo.advantages(rewards, values, links, ends, cuts, 0.5, 0.5).tolist() == [expected[0], 0, expected[1], 0]


def test_ppo_policy():
    ratios = tensor([[1.5, 0.5], [1.5, 0.5], [9.0, 9.0]])
    loss = ppo.policy_loss(ratios.log(), torch.zeros(3, 2), tensor([1.0, -2.0, 9.0]), 0.2, LAST_MASKED)
    assert loss.item() == near(-((1.2 + 0.5) / 2 + (-3 - 1.6) / 2) / 2)


def test_ppo_value():
    values, returns = tensor([1.0, 6.0, 9.0], requires_grad=True), tensor([3.0, 2.0, 0.0])
    assert ppo.value_loss(values, returns, tensor([4.0]), LAST_MASKED).item() == 0.625
    (slope,) = torch.autograd.grad(ppo.value_loss(values, tensor([1e9, 6, 0]), ONE, LAST_MASKED), values)
    assert slope.tolist() == near([-(2**0.5), 0, 0])


def test_ppo_entropy():
    distribution = ActionDistribution(torch.zeros(1, 2), tensor([0.0, 1.0]), [tensor([[0.5, 0.5]]).log()])
    assert ppo.entropy(distribution, ONE).item() == near(0.5 + 0.5 * math.log(2 * math.pi * math.e) + math.log(2))


def test_squashed_density():
    distribution = ActionDistribution(torch.zeros(2, 1), torch.zeros(2, 1), [])
    usual, saturated = sac.squashed_log_prob(distribution, tensor([[1.0], [30.0]])).tolist()
    assert usual == near(-0.5 - 0.5 * math.log(2 * math.pi) - math.log(1 - math.tanh(1) ** 2))
    assert math.isfinite(saturated)


def test_the_taken_options_logits_add_up():
    logits = tensor([[1.0, 2.0, 3.0, 5.0], [0.0, 4.0, 1.0, 1.0]]).view(2, 4, 1, 1)  # two branches of two
    assert sac.taken_logits(logits, tensor([[1, 0]]), (2, 2)).flatten().tolist() == [2 + 3, 4 + 1]


def test_the_size_of_returns():
    rewards, bonuses, discounts = tensor([[1.0, 7.0, 99.0], [-1, -1, 99], [1.0, 0.5, 0.0]])
    assert sac.return_size(rewards, bonuses, discounts, LAST_MASKED).item() == near(math.hypot((4 + 1) * 4, 5 * 2))


def test_sac_coefficients():
    targets = sac.target_entropies(Actions(2, (3,)), tensor([[1.0, 0.0, 1.0]]))
    assert targets[0].tolist() == near([-1, 0.2 * math.log(2)])
    loss = sac.coefficient_loss(tensor([2.0, 1.0]), tensor([[1.0, 0.0]]), targets, ONE)
    assert loss.item() == near(2 * 2 - 0.2 * math.log(2))


@pytest.mark.parametrize(
    ("n", "follows", "last_discount", "wanted"),
    [
        (1, [1, 1, 1], 0.5, [1 + 5, 2 + 10, 4 + 15]),
        (2, [1, 1, 1], 0.5, [1 + 12 / 2, 2 + 19 / 2, 19]),
        (3, [1, 1, 1], 0.5, [1 + 11.5 / 2, 11.5, 19]),
        (3, [1, 1, 0], 0.5, [1 + 12 / 2, 12]),  # a time-out after two steps
        (3, [1, 0, 1], 0.5, [1 + 5, 11.5]),  # Today's policy would not take the second step.
        (3, [1, 1, 1], 0.0, [1 + 4 / 2, 2 + 4 / 2, 4]),
    ],
)
def test_sacs_n_step_returns(n, follows, last_discount, wanted):
    rewards, discounts, values = tensor([[1, 2, 4], [0.5, 0.5, last_discount], [10, 20, 30]])
    reward, discount, last = sac.n_step_backup(rewards, discounts, tensor(follows).float(), 1, n)
    assert (reward + discount * values[last])[: len(wanted)].tolist() == near(wanted)


def test_sacs_return_goes_on_only_as_often_as_the_policy_would():
    policy = ActionDistribution(torch.zeros(4000, 0), torch.zeros(0), [tensor([[0.25, 0.75]]).log().expand(4000, 2)])
    batch = SimpleNamespace(mask=(torch.arange(4000) < 3000).float(), discrete=torch.zeros(4000, 1).long())
    follows = sac.would_follow(policy, batch)
    assert follows[:3000].mean().item() == pytest.approx(0.25, abs=0.04) and not follows[3000:].any()
