"""Each loss against numbers worked by hand."""

import math
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch import tensor

from mlagents_transfer.networks.policy import ActionDistribution
from mlagents_transfer.objectives import anchor, model, ppo, sac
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


def test_model_weights():
    terms = {
        "forward_loss": tensor(1.0),
        "reward_loss": tensor(10.0),
        "inverse_loss": tensor(100.0),
        "kl_loss": tensor(1000.0),
    }
    assert model.model_loss(terms).item() == 1 + 5 + 50 + 200


def test_anchor():
    old = ActionDistribution(tensor([[1.0]]), tensor([[0.0]]), [tensor([[0.5, 0.5]]).log()])
    new = ActionDistribution(tensor([[0.0]]), tensor([[2.0]]).log(), [tensor([[0.25, 0.75]]).log()])
    gaussian, categorical = math.log(2) + (1 + 1) / 8 - 0.5, 0.5 * math.log(4 / 3)
    assert anchor.anchor_loss(old, new, ONE).item() == near((gaussian + categorical) / 2)
    assert anchor.anchor_loss(old, old, ONE).item() == 0
    assert anchor.kl_weight(tensor([-10.0, 30.0]), 0.9).item() == near(2)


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
    assert ppo.value_loss(tensor([1.0, 6.0, 9.0]), tensor([3.0, 2.0, 0.0]), tensor([2.0]), LAST_MASKED).item() == 2.5


def test_ppo_entropy():
    distribution = ActionDistribution(torch.zeros(1, 2), tensor([0.0, 1.0]), [tensor([[0.5, 0.5]]).log()])
    assert ppo.entropy(distribution, ONE).item() == near(0.5 + 0.5 * math.log(2 * math.pi * math.e) + math.log(2))


def test_squashed_density():
    distribution = ActionDistribution(torch.zeros(2, 1), torch.zeros(2, 1), [])
    usual, saturated = sac.squashed_log_prob(distribution, tensor([[1.0], [30.0]])).tolist()
    assert usual == near(-0.5 - 0.5 * math.log(2 * math.pi) - math.log(1 - math.tanh(1) ** 2))
    assert math.isfinite(saturated)


TWINS = tensor([[[1.0, 2.0, 3.0, 5.0]], [[0.0, 4.0, 1.0, 1.0]]])  # one row, two branches of two


def test_soft_value():
    value = sac.soft_value(TWINS, tensor([[0.5, 0.5, 1.0, 0.0]]), tensor([[2.0, 3.0]]), tensor([0.5, 0.1]))
    assert value.item() == near(min(1.5 + 3, 2 + 1) + 1 + 0.3)


def test_taken_value():
    assert sac.taken_value(TWINS, tensor([[1, 0]]), (2, 2)).tolist() == [[2 + 3], [4 + 1]]


def test_sac_critic():
    q, ends = tensor([[4.0, 1.0, 9.0], [8.0, 3.0, 9.0]]), tensor([0.0, 1.0, 0.0])
    loss = sac.critic_loss(q, torch.ones(3), ends, torch.full((3,), 10.0), 0.5, LAST_MASKED)
    assert loss.item() == near(((4 + 4) / 2 + (0 + 4) / 2) / 2)  # the targets are 6 and 1


def test_sac_coefficients():
    targets = sac.target_entropies(Actions(2, (3,)), tensor([[1.0, 0.0, 1.0]]))
    assert targets[0].tolist() == near([-2, 0.2 * math.log(2)])
    loss = sac.coefficient_loss(tensor([2.0, 1.0]), tensor([[1.0, 0.0]]), targets, ONE)
    assert loss.item() == near(2 * 3 - 0.2 * math.log(2))


@pytest.mark.parametrize(
    ("n", "mask", "terminal", "wanted"),
    [
        (1, [1, 1, 1], [0, 0, 0], [1 + 5, 2 + 10, 4 + 15]),
        (2, [1, 1, 1], [0, 0, 0], [1 + (0.2 + 12) / 2, 2 + (0.4 + 19) / 2, 19]),
        (9, [1, 1, 1], [0, 0, 0], [1 + (0.2 + 11.7) / 2, 11.7, 19]),
        (3, [1, 1, 0], [0, 0, 0], [1 + (0.2 + 12) / 2, 12]),  # a time-out after two steps
        (3, [1, 1, 0], [0, 1, 0], [1 + (0.2 + 2) / 2, 2]),
    ],
)
def test_sacs_n_step_returns(n, mask, terminal, wanted):
    batch = SimpleNamespace(length=3, width=1, mask=tensor(mask).float(), terminal=tensor(terminal).float())
    rewards, values, bonuses = tensor([[1, 2, 4], [10, 20, 30], [0.2, 0.4, 0.8]])
    returns = sac.n_step_returns(batch, rewards, values, bonuses, torch.ones(3), 0.5, n)
    assert returns[: len(wanted)].tolist() == near(wanted)


def test_sacs_return_goes_on_only_as_far_as_the_policy_would():
    batch = SimpleNamespace(length=2, width=1, mask=torch.ones(2), terminal=tensor([0.0, 1.0]))
    returns = sac.n_step_returns(batch, *tensor([[0, -8], [4, 0], [0, 0], [0.9, 0.25]]), 0.5, 2)
    assert returns.tolist() == near([(0.75 * 4 - 0.25 * 8) / 2, -8])
