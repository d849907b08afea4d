"""Holds a skilled policy near a frozen copy of itself."""

from dataclasses import dataclass

import torch
from torch import Tensor

from mlagents_transfer.networks.policy import BLOCKED_LOGIT, ActionDistribution
from mlagents_transfer.objectives.masking import masked_mean


@dataclass(frozen=True)
class PartialAnchor(ActionDistribution):
    held: Tensor  # 1 for each continuous action, then each option, on which it has a hold

    def among_held(self, distribution: ActionDistribution) -> ActionDistribution:
        """The same, with a fixed Gaussian for each free action, and as if the free options were blocked."""
        continuous, *options = self.held.split([self.mean.shape[1], *(branch.shape[1] for branch in self.branches)])
        branches = [
            torch.where(held > 0, branch, BLOCKED_LOGIT).log_softmax(dim=1)
            for branch, held in zip(distribution.branches, options)
        ]
        return ActionDistribution(distribution.mean * continuous, distribution.log_sigma * continuous, branches)


def anchor_loss(anchor: ActionDistribution, policy: ActionDistribution, mask: Tensor) -> Tensor:
    """KL(anchor ‖ policy), as a mean over the actions."""
    if isinstance(anchor, PartialAnchor):
        policy, anchor = map(anchor.among_held, (policy, anchor))
    log_ratio = anchor.log_sigma - policy.log_sigma
    distance = (anchor.mean - policy.mean) / policy.log_sigma.exp()
    gaussians = 0.5 * (torch.exp(2 * log_ratio) + distance.square() - 1) - log_ratio
    branches = [(old.exp() * (old - new)).sum(1, keepdim=True) for old, new in zip(anchor.branches, policy.branches)]
    return masked_mean(torch.cat([gaussians, *branches], dim=1).mean(dim=1), mask)


def anchor_price(values: Tensor, gamma: float) -> Tensor:
    """A nat costs the reward of one step, so that the pull is alike at any scale of rewards."""
    return max(1 - gamma, 1e-3) * values.detach().abs().mean()
