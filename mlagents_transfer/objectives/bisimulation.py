"""Pulls latent distances towards the distances between what the states lead to."""

import torch
from torch import Tensor

from mlagents_transfer.experience.batch import Batch
from mlagents_transfer.networks.graph import Graph
from mlagents_transfer.networks.world_model import Prediction
from mlagents_transfer.objectives.latents import Latents
from mlagents_transfer.objectives.masking import masked_mean


def wasserstein(prediction: Prediction, partners: Tensor) -> Tensor:
    """W₂ between each row's diagonal Gaussian and its partner's."""
    mean, log_sigma = prediction
    moments = mean if log_sigma is None else torch.cat([mean, log_sigma.exp()], dim=1)
    # A norm's gradient at 0 is 0, where that of the root of a sum is NaN.
    return torch.linalg.vector_norm(moments - moments[partners], dim=1)


def pair_loss(
    z: Tensor, reward: Tensor, prediction: Prediction, partners: Tensor, gamma: float, mask: Tensor
) -> Tensor:
    distance = (z - z[partners]).abs().sum(dim=1)
    target = (reward - reward[partners]).abs() + gamma * wasserstein(prediction, partners)
    return masked_mean((distance - target.detach()).square(), mask * mask[partners])


def bisimulation_loss(graph: Graph, batch: Batch, latents: Latents, gamma: float) -> Tensor:
    """Both sides of a pair are rows of one encoding and one prediction, so they cannot be treated differently."""
    assert graph.reward is not None
    z = batch.now(latents.z)
    with torch.no_grad():
        action = graph.action_encoder(batch.continuous, batch.discrete)
        prediction = graph.forward(z, action)
        reward, _ = graph.reward(z, action)
    return pair_loss(z, reward, prediction, torch.randperm(len(z), device=z.device), gamma, batch.mask)
