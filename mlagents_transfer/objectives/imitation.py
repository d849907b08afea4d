"""The imitation loss. Actions are compared as the game receives them, so any policy type can teach any other."""

from typing import NamedTuple

import torch
from torch import Tensor

from mlagents_transfer.experience.batch import Batch
from mlagents_transfer.experience.chunk import LABEL
from mlagents_transfer.networks.policy import ActionDistribution, PolicyNetwork
from mlagents_transfer.objectives.masking import masked_mean
from mlagents_transfer.spec import Actions

LEAST_SPREAD = 0.05  # a floor on σ: a teacher may be deterministic, but its student must still explore
LEAST_VARIANCE = 1e-3
SPREAD_WEIGHT = 10.0
# DQN's logits jump with tiny changes of the latent. At full weight, that noise would swamp the latent's own loss.
STEEP_CHOICE_WEIGHT = 0.02


class Labels(NamedTuple):
    """The teacher's outputs, which the student is trained to match. Any of them may have zero columns."""

    action: Tensor  # the mean action, as the game receives it
    spread: Tensor
    chances: Tensor  # the probability of each discrete option
    latent: Tensor

    @staticmethod
    def size(actions: Actions) -> int:
        """Without a latent."""
        return 2 * actions.continuous + actions.options

    @staticmethod
    def cut(columns: Tensor, actions: Actions) -> "Labels":
        widths = [actions.continuous, actions.continuous, actions.options]
        return Labels(*columns.split([*widths, columns.shape[1] - sum(widths)], dim=1))

    @staticmethod
    def of(policy: PolicyNetwork, distribution: ActionDistribution, z: Tensor) -> "Labels":
        chances = torch.cat([z[:, :0], *distribution.along_likeliest().branches], dim=1).exp()
        return Labels(policy.to_game(distribution.mean), policy.spread_in_game(distribution), chances, z)


def labelled_steps(batch: Batch) -> Tensor:
    return batch.mask * batch.extras[LABEL].abs().sum(dim=1).sign()


def blind_errors(labels: Labels, mask: Tensor) -> dict[str, Tensor]:
    """Returns the baseline for `imitation_errors`: the errors of a student that always predicts the mean label."""
    action, _, chances, latent = (mask @ each / mask.sum().clamp(min=1) for each in labels)
    found = {
        "latent": (labels.latent - latent).square().sum(dim=1) / max(len(latent), 1),
        "action": (labels.action - action).square().sum(dim=1) / max(len(action), 1),
        "choice": torch.xlogy(labels.chances, labels.chances / chances.clamp(min=1e-12)).sum(dim=1),
    }
    return {name: masked_mean(miss, mask) + LEAST_VARIANCE for name, miss in found.items()}


def imitation_errors(policy: PolicyNetwork, batch: Batch, z: Tensor) -> dict[str, Tensor]:
    """Returns each error that applies: squared errors of the latent, action and σ, and a KL for discrete actions.

    `z` has a row for each of the batch's steps.
    """
    labels, mask = Labels.cut(batch.extras[LABEL], policy.actions), labelled_steps(batch)
    distribution, found = batch.on_steps(policy, z), {}
    if labels.latent.shape[1]:
        found["latent"] = (z - labels.latent).square().mean(dim=1)
    if policy.actions.continuous:
        # A straight-through gradient for the clip or tanh lets a student that is saturated at a bound recover.
        straight = distribution.mean * policy.slope
        action = straight + (policy.to_game(distribution.mean) - straight).detach()
        found["action"] = (action - labels.action).square().mean(dim=1)
        still = ActionDistribution(distribution.mean.detach(), distribution.log_sigma, [])
        wanted = torch.maximum(labels.spread, LEAST_SPREAD * (1 - labels.action.square()))
        found["spread"] = (policy.spread_in_game(still) - wanted).square().mean(dim=1)
    if policy.actions.branches:
        if distribution.slates is not None:  # A slate's labels hold where each branch has made its likeliest choice.
            wanted_choices = [each.argmax(dim=1) for each in labels.chances.split(list(policy.actions.branches), dim=1)]
            distribution = distribution.given(torch.stack(wanted_choices, dim=1))
        log_chances = torch.cat(distribution.branches, dim=1).clamp(min=-1e4)  # masked options are near -1e8
        found["choice"] = (torch.xlogy(labels.chances, labels.chances) - labels.chances * log_chances).sum(dim=1)
    return {name: masked_mean(miss, mask) for name, miss in found.items()}


def imitation_loss(policy: PolicyNetwork, batch: Batch, z: Tensor, explores: bool = False) -> Tensor:
    """Sums the errors. The latent's and action's are divided by their baselines, so their scale does not matter.

    A student that `explores` keeps its own noise, since a skilled teacher has all but given that up.
    """
    blind = blind_errors(Labels.cut(batch.extras[LABEL], policy.actions), labelled_steps(batch))
    weights: dict[str, Tensor | float] = {name: 1 / blind[name] for name in ("latent", "action")}
    weights["spread"] = 0.0 if explores else SPREAD_WEIGHT
    weights["choice"] = STEEP_CHOICE_WEIGHT if policy.logits_are_advantages else 1.0
    return torch.stack([weights[name] * miss for name, miss in imitation_errors(policy, batch, z).items()]).sum()


def relative_error(found: dict[str, Tensor], blind: dict[str, Tensor]) -> float:
    """Returns 0 for a perfect copy of the teacher's decisions, and 1 for a student that sees nothing."""
    return (
        torch.stack([found[name] / blind[name] for name in ("action", "choice") if name in found]).mean().abs().item()
    )
