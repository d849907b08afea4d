"""Double Q-learning on a duelling network: Q(z, a) = V(z) + the sum of each branch's advantage over its greedy option.

V is trained only on greedy steps. On other steps it would absorb the noise in their advantages, and bootstrapping would
spread that bias to every value.

A slate's value is made up of its rows' values, as in SlateQ (Ie et al., 2019). It is fitted by its exact gradient, on
every step: old slates are seldom greedy as a whole, and any other gradient lets the rows' shared weights diverge.

The policy's logits are the advantages divided by a low temperature. Its most likely action is therefore the greedy one,
and the code that exports, distils or transfers a policy needs no special case for Q.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from mlagents_transfer.experience.batch import Batch
from mlagents_transfer.networks.critics.value import CategoricalValue, StateValue
from mlagents_transfer.networks.graph import Graph
from mlagents_transfer.networks.policy import ActionDistribution
from mlagents_transfer.objectives.loss import Loss
from mlagents_transfer.objectives.masking import masked_mean

SHARPNESS = 400.0  # the logit gap for a true advantage as large as the returns' scale
GAP_SHARE = 0.9  # α of advantage learning (Bellemare et al., 2016), which widens each action gap tenfold
WIDEST_GAP = 30.0  # in logits. Larger action gaps are not widened further, as they would swamp the small ones.
AS_GOOD = 2.0  # a step counts as greedy if its action is within this many logits of the greedy one
DISTRIBUTION_WEIGHT = 0.02


class NStepTarget(NamedTuple):
    """An n-step target, whose return is `reward` + `discount` * the value of the frame in row `frame`."""

    reward: Tensor
    discount: Tensor
    frame: Tensor


def logits_per_unit(widens_gaps: bool) -> float:
    """Returns the inverse temperature. Advantage learning lowers it, so that a logit means the same either way."""
    return SHARPNESS * (1 - GAP_SHARE * widens_gaps)


def n_step_target(batch: Batch, reward: Tensor, gamma: float, n: int, follows: Tensor) -> NStepTarget:
    """Returns n-step targets for steps with n - 1 successors. Each bootstraps early at a step where `follows` is 0."""
    rows = (batch.length - n + 1) * batch.width
    total, discount = reward[:rows], gamma * (1 - batch.terminal[:rows])
    counts = taken = torch.ones_like(total)
    for first in range(batch.width, n * batch.width, batch.width):
        steps = slice(first, first + rows)
        counts = counts * follows[steps]
        total, taken = total + counts * discount * reward[steps], taken + counts
        discount = discount.lerp(discount * gamma * (1 - batch.terminal[steps]), counts)
    return NStepTarget(total, discount, torch.arange(rows) + batch.width * taken.long())


def _total(terms: list[Tensor]) -> Tensor:
    return sum(terms[1:], terms[0])


def advantage(policy: ActionDistribution, choices: Tensor) -> Tensor:
    """Returns the advantage of `choices` over the greedy action, in logits. A slate's adds up from its rows'."""

    def logits(discrete: Tensor) -> list[Tensor]:
        return [branch.gather(1, choice)[:, 0] for branch, choice in zip(policy.branches, discrete.split(1, dim=1))]

    best = (
        [each.amax(dim=1) for each in policy.branches] if policy.slates is None else logits(policy.likeliest_branches())
    )
    return _total([taken - greedy for taken, greedy in zip(logits(choices), best)])


def log_odds(policy: ActionDistribution, choices: Tensor, allowed: Tensor) -> Tensor:
    """Returns the logarithm of how many times likelier the `choices` are than under random play."""
    masks = allowed.split([branch.shape[1] for branch in policy.branches], dim=1)
    by_branch = zip(policy.branch_log_probs(choices), masks)
    return _total([log_prob[:, 0] + mask.sum(dim=1).clamp(min=1).log() for log_prob, mask in by_branch])


def soft_target(
    batch: Batch, reward: Tensor, gamma: float, n: int, follows: Tensor, policy: ActionDistribution, temperature: Tensor
) -> NStepTarget:
    """Returns n-step targets whose backup is temperature * log mean exp(Q / temperature), in place of the highest Q.

    That is any action's Q less the temperature times its `log_odds`. With a sum in place of the mean, every step would
    earn a bonus, and the agent would put off reaching its goal.
    """
    taken = temperature * log_odds(policy.rows(slice(-batch.width)), batch.discrete, batch.now(batch.allowed))
    total, discount, frame = n_step_target(batch, reward - taken, gamma, n, follows)
    greedy = temperature * log_odds(policy, policy.likeliest_branches(), batch.allowed)
    return NStepTarget(total + taken[: len(total)] - discount * greedy[frame], discount, frame)


def learning_advantage(policy: ActionDistribution, choices: Tensor, allowed: Tensor) -> Tensor:
    """Returns `advantage` with the gradient of mean-centred logits, or else a greedy action would get none."""
    if policy.slates is not None:
        return advantage(policy, choices)
    masks = allowed.split([branch.shape[1] for branch in policy.branches], dim=1)
    centred = _total(
        [
            branch.gather(1, choice)[:, 0] - (branch * mask).sum(dim=1) / mask.sum(dim=1).clamp(min=1)
            for branch, choice, mask in zip(policy.branches, choices.split(1, dim=1), masks)
        ]
    )
    return advantage(policy, choices).detach() + (centred - centred.detach())


def project(returns: Tensor, chances: Tensor, atoms: Tensor) -> Tensor:
    """Splits each return's probability between the two nearest atoms, which preserves the mean (as in C51)."""
    upper = torch.searchsorted(atoms, returns).clamp(1, len(atoms) - 1)
    low, high = atoms[upper - 1], atoms[upper]
    raised = chances * ((returns - low) / (high - low)).clamp(0, 1)
    return torch.zeros_like(chances).scatter_add(1, upper, raised).scatter_add(1, upper - 1, chances - raised)


def dqn_loss(
    graph: Graph,
    batch: Batch,
    policy_z: Tensor,
    value_z: Tensor,
    target_z: Tensor,
    reward: Tensor,
    gamma: float,
    n: int,
    widens_gaps: bool,
    soft_temperature: float = 0.0,
) -> Loss:
    """Each latent has a row for each frame. The last n - 1 steps of a sequence serve only in the n-step targets."""
    value, slow_value = graph.value, graph.target_value
    assert isinstance(value, StateValue) and isinstance(slow_value, StateValue) and graph.target_policy is not None
    frames, steps = batch.length + 1, batch.length - n + 1
    own, now = slice(steps * batch.width), slice(-batch.width)
    mask, taken = batch.mask[own], batch.discrete[own]
    temperature = (value.scale / logits_per_unit(widens_gaps)).clamp(min=soft_temperature)

    policy = batch.on_frames(graph.policy, policy_z)
    with torch.no_grad():
        slow_policy = batch.on_frames(graph.target_policy, target_z)
        is_greedy = ((batch.mask > 0) & (advantage(policy.rows(now), batch.discrete) > -AS_GOOD)).float()
        if soft_temperature:
            ahead = soft_target(batch, reward, gamma, n, is_greedy, slow_policy, temperature)
            certain = ahead.reward
        else:
            ahead = n_step_target(batch, reward, gamma, n, is_greedy)
            # Double Q-learning: the online network chooses the next action, and the target networks evaluate it.
            next_advantage = advantage(slow_policy, policy.likeliest_branches())[ahead.frame]
            certain = ahead.reward + ahead.discount * temperature * next_advantage
        later = slow_value.memory(target_z, batch.value_memory, frames)[0][ahead.frame]
        returns = certain + ahead.discount * slow_value(later)
        gap = GAP_SHARE * widens_gaps * temperature * advantage(slow_policy.rows(own), taken).clamp(min=-WIDEST_GAP)

    features = value.memory(value_z[own], batch.value_memory, steps)[0]
    v, a = value(features), temperature * learning_advantage(policy.rows(own), taken, batch.allowed[own])
    found, trains_value = {}, is_greedy[own] if policy.slates is None else mask
    if isinstance(value, CategoricalValue) and isinstance(slow_value, CategoricalValue):
        with torch.no_grad():  # Q's distribution is V's, shifted by the action's advantage
            moved = (certain + gap - a)[:, None] + ahead.discount[:, None] * slow_value.atoms
            wanted = project(moved, slow_value.log_chances(later).exp(), value.atoms)
        cross_entropy = -(wanted * value.log_chances(features)).sum(dim=1)
        found["distribution_loss"] = masked_mean(cross_entropy, mask * trains_value)
        v = v.detach()  # only the distributional loss trains V
    miss = (v.detach().lerp(v, trains_value) + a - returns - gap) / value.scale
    found["value_loss"] = masked_mean(functional.huber_loss(miss, torch.zeros_like(miss), "none"), mask)
    loss = found["value_loss"] + DISTRIBUTION_WEIGHT * found.get("distribution_loss", 0.0)

    with torch.no_grad():
        found["Extrinsic.value_estimate"] = masked_mean(v, mask)
        found["policy_entropy"] = masked_mean(_total(policy.rows(own).branch_entropies()), mask)
    return Loss(loss, {**found, "miss": miss.detach().abs()[: batch.width], "return": returns[: batch.width]})
