"""SAC's losses, for continuous, discrete and hybrid actions. There is no separate value network."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from mlagents_transfer.experience.batch import Batch
from mlagents_transfer.networks.critics.twin_q import TwinQ
from mlagents_transfer.networks.graph import Graph
from mlagents_transfer.networks.layers import one_hot
from mlagents_transfer.networks.policy import ActionDistribution
from mlagents_transfer.objectives.loss import Loss
from mlagents_transfer.objectives.masking import masked_mean
from mlagents_transfer.spec import Actions

# An option whose chance has sunk to 0 has no gradient by which to come back. So one below LEAST_CHANCE is pulled up.
# The pull is weak, so that a clear mistake still becomes rare.
BARRIER, LEAST_CHANCE = 0.004, 0.01
LONGEST_HORIZON = 1000  # steps, where gamma is 1
CONTINUOUS_ENTROPY = -0.5  # the target for each action
DISCRETE_ENTROPY_SHARE = 0.2  # the target entropy, as a fraction of a uniform choice's, as in ML-Agents
ROWS_AS_OPTIONS = 2  # for that target. Trying one row teaches about them all, so a long list needs no more trying.


class Stream(NamedTuple):
    """A reward signal, such as the game's own or curiosity, with its critic."""

    name: str
    critic: TwinQ
    target: TwinQ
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
    targets = (
        [torch.full_like(allowed.sum(dim=1), CONTINUOUS_ENTROPY * actions.continuous)] if actions.continuous else []
    )
    for index, branch in enumerate(allowed.split(list(actions.branches), dim=1) if actions.branches else ()):
        rows = actions.rows_of(index)
        choices = branch[:, :rows].sum(dim=1).clamp(max=ROWS_AS_OPTIONS) + branch[:, rows:].sum(dim=1)
        targets.append(DISCRETE_ENTROPY_SHARE * choices.clamp(min=1).log())
    return torch.stack(targets, dim=1)


class Choices(NamedTuple):
    """The policy's discrete choices, laid out as a critic's logits are. Without branches, there is one sure option."""

    branches: tuple[int, ...]
    chances: Tensor  # [options, rows]
    drawn: Tensor | None  # one-hot, where there are several branches

    @staticmethod
    def of(policy: ActionDistribution) -> "Choices":
        branches = tuple(each.shape[1] for each in policy.branches)
        if not branches:
            return Choices((1,), torch.ones_like(policy.mean[:, :1]).T, None)
        drawn = None
        if len(branches) > 1:  # by the Gumbel-max trick, which leaves a NaN to the check of the gradients
            picks = policy.choose(lambda each: (each - (-torch.rand_like(each).log()).log()).argmax(dim=1)[:, None])
            policy, drawn = policy.given(picks), _chosen(picks, branches)
        return Choices(branches, torch.cat(policy.branches, dim=1).exp().T, drawn)

    def outcomes(self, logits: Tensor) -> Tensor:
        """Returns the atoms' chances for each option, while the other branches choose as they were drawn."""
        if self.drawn is not None:
            own = [each.sum(dim=1, keepdim=True) for each in (logits * self.drawn[:, None]).split(self.branches, dim=1)]
            total = sum(own[1:], own[0])
            logits = torch.cat(
                [each + (total - it) for each, it in zip(logits.split(self.branches, dim=1), own)], dim=1
            )
        return logits.softmax(dim=2)


def _chosen(discrete: Tensor, branches: tuple[int, ...]) -> Tensor:
    """Returns [options, rows], with a 1 for each choice."""
    return torch.cat([each.T for each in one_hot(discrete, branches)]).float()


def taken_logits(logits: Tensor, discrete: Tensor, branches: tuple[int, ...]) -> Tensor:
    return (logits * _chosen(discrete, branches)[:, None]).sum(dim=1) if branches else logits.squeeze(1)


def lower_value(
    critic: TwinQ, features: Tensor, continuous: Tensor, choices: Choices, frames: Sequence[Tensor] = ()
) -> Tensor:
    """Returns the lower of the twins' values, each in expectation over the options. Only the policy gets a gradient."""
    q, chances = critic.expected(choices.outcomes(critic(features, continuous, frames))), choices.chances
    if choices.drawn is None:
        return torch.minimum(*(q * chances).sum(dim=1))
    # Each branch gives an estimate of the same value. So they are averaged, but each has its whole gradient.
    values = q * chances.detach() / len(choices.branches) + q.detach() * (chances - chances.detach())
    return torch.minimum(*values.sum(dim=1))


def lower_outcomes(critic: TwinQ, logits: Tensor, choices: Choices) -> Tensor:
    """Returns the atoms' chances under the policy, as [atoms, rows], by whichever twin expects less."""
    both = (choices.outcomes(logits) * (choices.chances[:, None] / len(choices.branches))).sum(dim=1)
    first, second = critic.expected(both)
    return both[0].lerp(both[1], (second < first).float())


class Backup(NamedTuple):
    """A step's return is `reward` + `discount` * the value of the frame that follows step `last`."""

    reward: Tensor
    discount: Tensor
    last: Tensor


def n_step_backup(reward: Tensor, discount: Tensor, follows: Tensor, width: int, n: int) -> Backup:
    """Takes up to `n` real rewards. It stops at a sequence's end, and before a step for which `follows` is 0."""

    def later(steps: Tensor) -> Tensor:
        return torch.cat([steps[width:], nothing])

    nothing = reward.new_zeros(width)
    goes_on, rewards, discounts, hops = later(follows), reward, discount, torch.zeros_like(reward)
    onward = discount * goes_on
    for _ in range(n - 1):
        rewards, discounts = reward + onward * later(rewards), discount - onward + onward * later(discounts)
        hops = goes_on * (1 + later(hops))
    return Backup(rewards, discounts, torch.arange(len(reward)) + width * hops.long())


def would_follow(policy: ActionDistribution, batch: Batch) -> Tensor:
    """Draws whether today's policy makes each step's choices. An old blunder would else count against earlier moves."""
    log_chance = sum((each[:, 0] for each in policy.branch_log_probs(batch.discrete)), torch.zeros_like(batch.mask))
    return batch.mask * (torch.rand_like(batch.mask) < log_chance.exp())


def without_padding(batch: Batch, steps: Tensor) -> Tensor:
    """Puts each sequence's first step in the place of its padding, which must not count in a batch's statistics."""
    if batch.length == 1:
        return steps
    by_step = steps.unflatten(0, (batch.length, batch.width))
    return torch.where(batch.mask.view(batch.length, batch.width, 1) > 0, by_step, by_step[:1]).flatten(0, 1)


def horizon(discount: Tensor) -> Tensor:
    return 1 / (1 - discount).clamp(min=1 / LONGEST_HORIZON)


def return_size(reward: Tensor, bonus: Tensor, discount: Tensor, mask: Tensor) -> Tensor:
    """Returns the size that returns would have, if steps like these followed each other at random."""
    mean, square, bonus, discount = torch.stack([reward, reward.square(), bonus, discount]) @ mask / mask.sum()
    steps = horizon(discount)
    return torch.hypot((mean.abs() + bonus.abs()) * steps, (square * steps).sqrt())


def coefficient_loss(log_alpha: Tensor, entropies: Tensor, targets: Tensor, mask: Tensor) -> Tensor:
    return masked_mean((entropies.detach() - targets) @ log_alpha, mask)


class Draw(NamedTuple):
    """What the policy would do in each of a batch's frames. It serves both the critics' targets and its own loss."""

    distribution: ActionDistribution
    continuous: Tensor
    entropies: Tensor  # [frames, coefficients]
    bonus: Tensor

    @staticmethod
    def of(graph: Graph, batch: Batch, policy_z: Tensor) -> "Draw":
        assert graph.entropy is not None
        distribution = batch.on_frames(graph.policy, policy_z)
        sample = distribution.sample_gaussian()
        of_continuous = [-squashed_log_prob(distribution, sample)] if sample.shape[1] else []
        entropies = torch.stack(of_continuous + distribution.along_likeliest().branch_entropies(), dim=1)
        bonus = entropies @ graph.entropy.log_alpha.detach().exp()
        return Draw(distribution, graph.policy.to_game(sample), entropies, bonus)


def critic_loss(
    batch: Batch, draw: Draw, features: Tensor, target_features: Tensor, streams: Sequence[Stream], n: int
) -> tuple[Loss, list[Tensor]]:
    """Also returns each stream's log-chances of the atoms, for the actions that were taken.

    The first of the `streams` is the game's own reward, whose critic also counts the entropy bonus.
    """
    now, after, mask, rows = batch.now, batch.after, batch.mask, len(batch.mask)
    branches = tuple(each.shape[1] for each in draw.distribution.branches)

    # A critic sees the steps and what follows them as one batch, so that both are normalised alike.
    def paired(before: Tensor, following: Tensor) -> Tensor:
        return torch.cat([without_padding(batch, before), without_padding(batch, following)])

    both = paired(now(features), after(features)), paired(batch.continuous, after(draw.continuous.detach()))
    with torch.no_grad():
        slow_both = paired(now(target_features), after(target_features)), both[1]
        next_choices = Choices.of(draw.distribution.rows(slice(batch.width, None)))
        n = min(n, batch.length)
        follows = would_follow(draw.distribution.rows(slice(rows)), batch) if n > 1 and branches else mask

    metrics, losses, taken = {}, [], []
    for stream in streams:
        name, critic, target, reward, terminal, gamma, _ = stream
        with torch.no_grad():
            discount, next_bonus = gamma * (1 - terminal), after(draw.bonus) * (stream is streams[0])
            backup = n_step_backup(reward + discount * next_bonus, discount, follows, batch.width, n)
            next_logits, _ = target.batch_logits(*slow_both, slice(rows, None), list(map(after, batch.observations)))
            later = lower_outcomes(critic, next_logits, next_choices)
            returns = backup.reward + backup.discount * critic.returns[:, None]
            wanted = critic.projected(returns, later.index_select(1, backup.last) if n > 1 else later)
            metrics[f"{name}.return_size"] = return_size(reward, next_bonus, discount, mask)
            metrics[f"{name}.reach"] = (reward * mask).abs().amax() * horizon(reward.new_full((), gamma))
        logits, metrics[f"{name}.statistics"] = critic.batch_logits(*both, slice(rows), batch.observations_now)
        taken.append(taken_logits(logits, batch.discrete, branches).log_softmax(dim=1))
        losses.append(-(taken[-1] * wanted).sum(dim=1).mv(mask) / mask.sum())
    loss = torch.stack(losses).sum() / len(losses[0])
    return Loss(loss, metrics | {"value_loss": loss, "q1_loss": losses[0][0], "q2_loss": losses[0][1]}), taken


def policy_loss(
    graph: Graph, batch: Batch, draw: Draw, features: Tensor, streams: Sequence[Stream], taken: Sequence[Tensor]
) -> Loss:
    """Includes the entropy coefficients' loss. No critic gets a gradient. `taken` is what `critic_loss` gave."""
    assert graph.entropy is not None
    actions, now, mask, metrics = graph.blueprint.spec.actions, batch.now, batch.mask, {}
    policy_now, entropies = draw.distribution.rows(slice(len(mask))), now(draw.entropies)
    estimates = [each.critic.expected(log_chances[0].detach().exp()) for each, log_chances in zip(streams, taken)]

    inputs = now(features).detach(), now(draw.continuous), Choices.of(policy_now), batch.observations_now
    worth = sum((each.weight * lower_value(each.critic, *inputs) for each in streams), now(draw.bonus))
    loss = metrics["policy_loss"] = -masked_mean(worth, mask)
    loss = loss / torch.stack([(each.weight * each.critic.unit).abs().mean() for each in streams]).sum()
    if actions.branches:
        log_chances = torch.cat(policy_now.branches, dim=1).clamp(max=math.log(LEAST_CHANCE)) * now(batch.allowed)
        loss = loss - BARRIER * masked_mean(log_chances.mean(dim=1), mask)
    targets = target_entropies(actions, now(batch.allowed))
    coefficients = coefficient_loss(graph.entropy.log_alpha, entropies, targets, mask)

    with torch.no_grad():
        alpha = graph.entropy.log_alpha.exp()
        metrics["entropy_coefficient_loss"] = coefficients
        metrics["policy_entropy"] = masked_mean(entropies.sum(dim=1), mask)
        for each, estimate in zip(streams, estimates):  # logged under both ML-Agents' SAC and PPO names
            metrics[f"{each.name}.q_value"] = metrics[f"{each.name}.value_estimate"] = masked_mean(estimate, mask)
        if actions.continuous:
            metrics["continuous_entropy_coefficient"] = alpha[0]
        if actions.branches:
            metrics["discrete_entropy_coefficient"] = alpha[-len(actions.branches) :].mean()
    metrics["action"] = draw.continuous  # The gradient on it tells how much an action matters.
    return Loss(loss + coefficients, metrics)
