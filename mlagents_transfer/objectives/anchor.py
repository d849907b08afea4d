"""A KL penalty that keeps a trained policy close to a frozen copy of itself, the anchor."""

from dataclasses import dataclass

import torch
from torch import Tensor

from mlagents_transfer.networks.policy import BLOCKED_LOGIT, ActionDistribution
from mlagents_transfer.objectives.masking import masked_mean


@dataclass(frozen=True)
class PartialAnchor(ActionDistribution):
    held: Tensor  # for each continuous action, then each option: 1 if the penalty covers it, 0 if it is new

    def among_held(self, distribution: ActionDistribution) -> ActionDistribution:
        """Restricts a distribution to the old actions: new continuous ones become N(0, 1), and new options masked."""
        continuous, *options = self.held.split([self.mean.shape[1], *(branch.shape[1] for branch in self.branches)])
        branches = [
            torch.where(held > 0, branch, BLOCKED_LOGIT).log_softmax(dim=1)
            for branch, held in zip(distribution.branches, options)
        ]
        return ActionDistribution(distribution.mean * continuous, distribution.log_sigma * continuous, branches)


def anchor_loss(anchor: ActionDistribution, policy: ActionDistribution, mask: Tensor) -> Tensor:
    """Returns KL(anchor ‖ policy), averaged over the continuous actions and the branches."""
    if isinstance(anchor, PartialAnchor):
        policy, anchor = map(anchor.among_held, (policy, anchor))
    log_ratio = anchor.log_sigma - policy.log_sigma
    distance = (anchor.mean - policy.mean) / policy.log_sigma.exp()
    gaussians = 0.5 * (torch.exp(2 * log_ratio) + distance.square() - 1) - log_ratio
    branches = [(old.exp() * (old - new)).sum(1, keepdim=True) for old, new in zip(anchor.branches, policy.branches)]
    return masked_mean(torch.cat([gaussians, *branches], dim=1).mean(dim=1), mask)


def kl_weight(values: Tensor, gamma: float) -> Tensor:
    """Returns the KL penalty's weight. It is the size of one step's reward, so it suits any reward scale."""
    return max(1 - gamma, 1e-3) * values.detach().abs().mean()
