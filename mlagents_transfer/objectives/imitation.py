"""The distillation loss. Actions are compared as the game receives them, so any policy type can teach any other."""

from typing import NamedTuple

import torch
from torch import Tensor

from mlagents_transfer.experience.batch import Batch
from mlagents_transfer.networks.graph import Graph
from mlagents_transfer.networks.policy import ActionDistribution
from mlagents_transfer.objectives.masking import masked_mean
from mlagents_transfer.spec import Actions

LEAST_SPREAD = 0.05  # a floor on σ: a teacher may be deterministic, but its student must still explore
LEAST_VARIANCE = 1e-3
SPREAD_WEIGHT = 10.0
# DQN's logits jump with tiny changes of the latent. At full weight, that noise would swamp the latent's own loss.
STEEP_CHOICE_WEIGHT = 0.02


class Labels(NamedTuple):
    """The teacher's outputs, which the student is trained to match. Any of them may have zero columns."""

    latent: Tensor
    action: Tensor  # the mean action, as the game receives it
    spread: Tensor
    chances: Tensor  # the probability of each discrete option

    @staticmethod
    def cut(columns: Tensor, actions: Actions) -> "Labels":
        widths = [actions.continuous, actions.continuous, actions.options]
        return Labels(*columns.split([columns.shape[1] - sum(widths), *widths], dim=1))


def blind_errors(labels: Labels) -> dict[str, float]:
    """Returns the baseline for `imitation_errors`: the errors of a student that always predicts the mean label."""
    from_mean = torch.xlogy(labels.chances, labels.chances / labels.chances.mean(dim=0).clamp(min=1e-12))
    found = {
        "latent": labels.latent.var(dim=0, correction=0).mean() if labels.latent.shape[1] else 0.0,
        "action": labels.action.var(dim=0, correction=0).mean() if labels.action.shape[1] else 0.0,
        "choice": from_mean.sum(dim=1).mean(),
    }
    return {name: float(miss) + LEAST_VARIANCE for name, miss in found.items()}


def imitation_errors(graph: Graph, batch: Batch) -> dict[str, Tensor]:
    """Returns each error that applies: squared errors of the latent, action and σ, and a KL for discrete actions."""
    policy, mask = graph.policy, batch.mask
    labels = Labels.cut(batch.extras["label"], policy.actions)
    z = graph.encoder([batch.now(frames) for frames in batch.observations])
    distribution, _ = policy(z, batch.now(batch.allowed), batch.policy_memory, batch.length)
    found = {}
    if labels.latent.shape[1]:
        found["latent"] = (z - labels.latent).square().mean(dim=1)
    if policy.actions.continuous:
        # A straight-through gradient for the clip or tanh lets a student that is saturated at a bound recover.
        straight = distribution.mean * policy.slope
        action = straight + (policy.to_game(distribution.mean) - straight).detach()
        found["action"] = (action - labels.action).square().mean(dim=1)
        still = ActionDistribution(distribution.mean.detach(), distribution.log_sigma, [])
        wanted = labels.spread.clamp(min=LEAST_SPREAD * (1 - labels.action.square()))
        found["spread"] = (policy.spread_in_game(still) - wanted).square().mean(dim=1)
    if policy.actions.branches:
        log_chances = torch.cat(distribution.branches, dim=1).clamp(min=-1e4)  # masked options are near -1e8
        found["choice"] = (torch.xlogy(labels.chances, labels.chances) - labels.chances * log_chances).sum(dim=1)
    return {name: masked_mean(miss, mask) for name, miss in found.items()}


def imitation_loss(found: dict[str, Tensor], blind: dict[str, float], logits_are_advantages: bool = False) -> Tensor:
    """Sums the errors. The latent's and action's are divided by their baselines, so their scale does not matter."""
    weights = {"latent": 1 / blind["latent"], "action": 1 / blind["action"], "spread": SPREAD_WEIGHT}
    weights["choice"] = STEEP_CHOICE_WEIGHT if logits_are_advantages else 1.0
    return torch.stack([weights[name] * miss for name, miss in found.items()]).sum()


def divergence(old: ActionDistribution, new: ActionDistribution) -> Tensor:
    """Returns KL(old ‖ new) for each row, averaged over the continuous actions and the branches."""
    log_ratio, distance = old.log_sigma - new.log_sigma, (old.mean - new.mean) / new.log_sigma.exp()
    gaussians = 0.5 * (torch.exp(2 * log_ratio) + distance.square() - 1) - log_ratio
    branches = [(was.exp() * (was - now)).sum(1, keepdim=True) for was, now in zip(old.branches, new.branches)]
    return torch.cat([gaussians, *branches], dim=1).mean(dim=1)


def kickstart_loss(graph: Graph, batch: Batch, policy_z: Tensor, teacher: ActionDistribution, explores: bool) -> Tensor:
    """`policy_z` has a row for each of the batch's frames, and `teacher` one for each of its steps.

    A student that `explores` keeps its own noise, since a skilled teacher has all but given that up.
    """
    student, _ = graph.policy(batch.now(policy_z), batch.now(batch.allowed), batch.policy_memory, batch.length)
    if explores:
        student = ActionDistribution(student.mean, student.log_sigma.detach(), student.branches)
    return masked_mean(divergence(teacher, student), batch.mask)
