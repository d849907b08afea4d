"""SAC's losses, for continuous, discrete and hybrid actions. There is no separate value network."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from mlagents_transfer.experience.batch import Batch
from mlagents_transfer.networks.graph import Graph
from mlagents_transfer.networks.policy import ActionDistribution
from mlagents_transfer.objectives.anchor import PartialAnchor, anchor_loss, kl_weight
from mlagents_transfer.objectives.loss import Loss
from mlagents_transfer.objectives.masking import masked_mean
from mlagents_transfer.spec import Actions

DISCRETE_ENTROPY_SHARE = 0.2  # the target entropy, as a fraction of a uniform choice's, as in ML-Agents
# Strengthens the KL penalty after actions are added. The critic has not yet learnt their long-term effects, and its
# errors could pull the old actions towards failures that a skilled policy's experience does not contain.
ADDED_ACTION_KL_MULTIPLIER = 5.0


class Stream(NamedTuple):
    """An additional reward signal, such as curiosity, with its own critic."""

    name: str
    critic: nn.Module
    target: nn.Module
    reward: Tensor
    terminal: Tensor
    gamma: float
    weight: Tensor | float = 1.0  # of its critic, for the policy


def squashed_log_prob(distribution: ActionDistribution, sample: Tensor) -> Tensor:
    """Returns the log-density of tanh(sample), in a form that stays finite where the tanh saturates."""
    log_slope = 2 * (math.log(2) - sample - torch.nn.functional.softplus(-2 * sample))
    return (distribution.gaussian_log_prob(sample) - log_slope).sum(dim=1)


def target_entropies(actions: Actions, allowed: Tensor) -> Tensor:
    """Returns [rows, coefficients]. A branch's target counts only unmasked options, so that it is reachable."""
    targets = [torch.full_like(allowed.sum(dim=1), -actions.continuous)] if actions.continuous else []
    for branch in allowed.split(list(actions.branches), dim=1) if actions.branches else ():
        targets.append(DISCRETE_ENTROPY_SHARE * branch.sum(dim=1).clamp(min=1).log())
    return torch.stack(targets, dim=1)


def chances_of(distribution: ActionDistribution) -> Tensor | None:
    return torch.cat(distribution.branches, dim=1).exp() if distribution.branches else None


def lower_value(q: Tensor, chances: Tensor | None) -> Tensor:
    """Returns the minimum of the twin Q values, each taken in expectation over the discrete options."""
    return torch.minimum(*(q.squeeze(2) if chances is None else (q * chances).sum(dim=2)))


def soft_value(q: Tensor, chances: Tensor | None, entropies: Tensor, alpha: Tensor) -> Tensor:
    return lower_value(q, chances) + entropies @ alpha


def taken_value(q: Tensor, discrete: Tensor, branches: tuple[int, ...]) -> Tensor:
    """Returns both twins' Q values for the actions that were taken, as [2, rows]."""
    if not branches:
        return q.squeeze(2)
    firsts = discrete.new_tensor([sum(branches[:index]) for index in range(len(branches))])
    return q.gather(2, (discrete + firsts).expand(2, -1, -1)).sum(dim=2)


def td_target(reward: Tensor, terminal: Tensor, next_value: Tensor, gamma: float) -> Tensor:
    return reward + gamma * (1 - terminal) * next_value.detach()


def n_step_returns(
    batch: Batch, reward: Tensor, next_value: Tensor, bonus: Tensor, likelihood: Tensor, gamma: float, n: int
) -> Tensor:
    """Returns targets with up to `n` real rewards, and fewer where a sequence ends sooner.

    `bonus` is the part of `next_value` that is the next step's entropy bonus, which is earned also where that step's
    real reward is used. A step's reward counts for the steps before it as far as its `likelihood`, the chance that
    today's policy would choose its discrete actions. An old blunder would else be held against the moves before it.
    """
    returns, width = td_target(reward, batch.terminal, next_value, gamma), batch.width
    goes_on = (batch.mask * likelihood)[width:]
    for _ in range(min(n, batch.length) - 1):
        later = next_value[:-width].lerp(bonus[:-width] + returns[width:], goes_on)
        returns = td_target(reward, batch.terminal, torch.cat([later, next_value[-width:]]), gamma)
    return returns


def twin_losses(q: Tensor, target: Tensor, mask: Tensor) -> Tensor:
    return (q - target).square().mv(mask) / mask.sum().clamp(min=1)


def critic_loss(q: Tensor, reward: Tensor, terminal: Tensor, next_value: Tensor, gamma: float, mask: Tensor) -> Tensor:
    return twin_losses(q, td_target(reward, terminal, next_value, gamma), mask).mean()


def coefficient_loss(log_alpha: Tensor, entropies: Tensor, targets: Tensor, mask: Tensor) -> Tensor:
    return masked_mean((entropies.detach() - targets) @ log_alpha, mask)


def sac_loss(
    graph: Graph,
    batch: Batch,
    policy_z: Tensor,
    value_z: Tensor,
    target_z: Tensor,
    gamma: float,
    strength: float,
    anchor: ActionDistribution | None = None,
    streams: Sequence[Stream] = (),
    n: int = 1,
) -> Loss:
    """Sums the critic, policy and entropy coefficient losses, each of which is detached from the others' networks."""
    assert graph.entropy is not None and graph.target_value is not None
    actions, now, after, mask = graph.blueprint.spec.actions, batch.now, batch.after, batch.mask
    alpha = graph.entropy.log_alpha.detach().exp()

    # One pass over all frames serves both the critic's target and the policy's loss.
    distribution, _ = graph.policy(policy_z, batch.allowed, batch.policy_memory, batch.length + 1)
    sample = distribution.sample_gaussian()
    continuous = graph.policy.to_game(sample)
    continuous_entropy = [-squashed_log_prob(distribution, sample)] if actions.continuous else []
    entropies = torch.stack(continuous_entropy + distribution.branch_entropies(), dim=1)
    chances = chances_of(distribution)
    chances_now, chances_after = (None, None) if chances is None else (now(chances), after(chances))

    with torch.no_grad():
        target_features = after(graph.target_value.memory(target_z, batch.value_memory, batch.length + 1)[0])
        next_q = graph.target_value(target_features, after(continuous))
        next_value = soft_value(next_q, chances_after, after(entropies), alpha)
        likelihood = torch.ones_like(mask)
        for log_prob in distribution.rows(slice(-batch.width)).branch_log_probs(batch.discrete):
            likelihood = likelihood * log_prob.squeeze(1).exp()
        bonus = after(entropies) @ alpha
        returns = n_step_returns(batch, strength * batch.reward, next_value, bonus, likelihood, gamma, n)

    features, _ = graph.value.memory(now(value_z), batch.value_memory, batch.length)
    q = taken_value(graph.value(features, batch.continuous), batch.discrete, actions.branches)
    twins = twin_losses(q, returns, mask)
    worth = soft_value(graph.value(features.detach(), now(continuous), learn=False), chances_now, now(entropies), alpha)
    estimates, critic = {"Extrinsic": q}, twins.mean()
    for name, other, target, reward, terminal, own_gamma, weight in streams:  # the entropy bonus is added once, above
        estimates[name] = taken_value(other(features, batch.continuous), batch.discrete, actions.branches)
        next_value = lower_value(target(target_features, after(continuous).detach()), chances_after)
        critic = critic + critic_loss(estimates[name], reward, terminal, next_value, own_gamma, mask)
        worth = worth + weight * lower_value(other(features.detach(), now(continuous), learn=False), chances_now)
    policy = -masked_mean(worth, mask)

    targets = target_entropies(actions, now(batch.allowed))
    coefficients = coefficient_loss(graph.entropy.log_alpha, now(entropies), targets, mask)

    with torch.no_grad():
        metrics = {
            "policy_loss": policy,
            "value_loss": critic,
            "entropy_coefficient_loss": coefficients,
            "policy_entropy": masked_mean(now(entropies).sum(dim=1), mask),
            "q1_loss": twins[0],
            "q2_loss": twins[1],
            "return": returns[: batch.width],  # none of these is padding
        }
        for name, estimate in estimates.items():  # logged under both ML-Agents' SAC and PPO names
            metrics[f"{name}.q_value"] = metrics[f"{name}.value_estimate"] = masked_mean(estimate[0], mask)
        if actions.continuous:
            metrics["continuous_entropy_coefficient"] = alpha[0]
        if actions.branches:
            metrics["discrete_entropy_coefficient"] = alpha[-len(actions.branches) :].mean()
    metrics["action"] = continuous  # The gradient on it tells how much an action matters.
    loss = critic + policy + coefficients
    if anchor is not None:
        drift = metrics["anchor_loss"] = anchor_loss(anchor, distribution.rows(slice(-batch.width)), mask)
        strength_left = batch.extras.get("anchor_strength", 1.0)
        multiplier = strength_left * (ADDED_ACTION_KL_MULTIPLIER if isinstance(anchor, PartialAnchor) else 1.0)
        values = sum((each.weight * estimates[each.name] for each in streams), q)
        loss = loss + multiplier * kl_weight(values, gamma) * drift
    return Loss(loss, metrics)
