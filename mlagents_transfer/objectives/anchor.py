"""Holds a skilled policy near a frozen copy of itself."""

import torch
from torch import Tensor

from mlagents_transfer.networks.policy import ActionDistribution
from mlagents_transfer.objectives.masking import masked_mean


def anchor_loss(anchor: ActionDistribution, policy: ActionDistribution, mask: Tensor) -> Tensor:
    """KL(anchor ‖ policy), as a mean over the actions."""
    log_ratio = anchor.log_sigma - policy.log_sigma
    distance = (anchor.mean - policy.mean) / policy.log_sigma.exp()
    gaussians = 0.5 * (torch.exp(2 * log_ratio) + distance.square() - 1) - log_ratio
    branches = [(old.exp() * (old - new)).sum(1, keepdim=True) for old, new in zip(anchor.branches, policy.branches)]
    return masked_mean(torch.cat([gaussians, *branches], dim=1).mean(dim=1), mask)


def anchor_price(values: Tensor, gamma: float) -> Tensor:
    """A nat costs the reward of one step, so that the pull is alike at any scale of rewards."""
    return max(1 - gamma, 1e-3) * values.detach().abs().mean()
