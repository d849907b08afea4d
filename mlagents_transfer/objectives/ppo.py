"""PPO's advantages and losses."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from mlagents_transfer.experience.batch import Batch
from mlagents_transfer.experience.columns import NO_ROW
from mlagents_transfer.networks.critics.value import StateValue
from mlagents_transfer.networks.graph import Graph
from mlagents_transfer.networks.policy import HALF_LOG_TWO_PI, ActionDistribution
from mlagents_transfer.objectives.loss import Loss
from mlagents_transfer.objectives.masking import masked_mean

Number = Any  # a float or a scalar tensor

VALUE_WEIGHT = 0.5


def advantages(
    rewards: np.ndarray,
    values: np.ndarray,
    links: np.ndarray,
    terminal: np.ndarray,
    cut: np.ndarray,
    gamma: float,
    lambd: float,
) -> np.ndarray:
    """Computes GAE along `links`, each row's successor. It bootstraps at a `cut` step, a time-out or a chain's end."""
    td_errors = np.where(links == NO_ROW, 0, rewards + gamma * ~terminal * values[links] - values)
    result, following = td_errors.tolist(), np.where(cut, NO_ROW, links).tolist()
    for row in reversed(range(len(result))):
        if following[row] != NO_ROW:
            result[row] += gamma * lambd * result[following[row]]
    return np.array(result, np.float32)


def policy_loss(log_prob: Tensor, old_log_prob: Tensor, advantage: Tensor, epsilon: Number, mask: Tensor) -> Tensor:
    """Clips each action's ratio separately, as ML-Agents does, so that `epsilon` means the same."""
    ratio, advantage = torch.exp(log_prob - old_log_prob), advantage[:, None]
    gain = torch.minimum(ratio * advantage, ratio.clamp(1 - epsilon, 1 + epsilon) * advantage)
    return -masked_mean(gain.mean(dim=1), mask)


def value_loss(values: Tensor, returns: Tensor, scale: Tensor, mask: Tensor) -> Tensor:
    """Above 1, it grows only as the error does. A jackpot's gradient would else stall Adam for thousands of updates."""
    squared = masked_mean(((values - returns) / scale).square(), mask)
    size = squared.detach().clamp(min=1)
    return squared * (size.sqrt() / size)  # An overflow spoils the gradient too, so that the update is skipped.


def entropy(distribution: ActionDistribution, mask: Tensor) -> Tensor:
    """Follows ML-Agents, so that `beta` means the same: the mean over continuous actions plus the sum over branches."""
    total = sum(distribution.branch_entropies(), torch.zeros_like(mask))
    if distribution.mean.shape[1]:
        total = total + distribution.log_sigma.mean(dim=-1) + HALF_LOG_TWO_PI + 0.5
    return masked_mean(total, mask)


def critic_features(graph: Graph, batch: Batch, value_z: Tensor) -> Tensor:
    return graph.value.memory(value_z[: len(batch.mask)], batch.value_memory, batch.length)[0]


def signal_losses(features: Tensor, batch: Batch, critics: Mapping[str, nn.Module]) -> list[Tensor]:
    """Each critic is keyed by the name of its returns in `batch.extras`."""
    losses = []
    for name, critic in critics.items():
        assert isinstance(critic, StateValue)
        losses.append(value_loss(critic(features), batch.extras[name], critic.scale, batch.mask))
    return losses


def critic_loss(graph: Graph, batch: Batch, value_z: Tensor, others: Mapping[str, nn.Module]) -> Loss:
    first, *rest = signal_losses(critic_features(graph, batch, value_z), batch, {"return": graph.value, **others})
    return Loss(total := sum(rest, first), {"value_loss": total})


def latent_value_loss(graph: Graph, batch: Batch, z: Tensor) -> Tensor:
    """`z` has a row for each of the batch's frames. Its head predicts the returns in the critic's units."""
    assert graph.latent_value is not None and isinstance(critic := graph.value, StateValue)
    values = graph.latent_value(batch.now(z)).squeeze(1) * critic.scale + critic.shift
    return value_loss(values, batch.extras["return"], critic.scale, batch.mask)


def ppo_loss(graph: Graph, batch: Batch, policy_z: Tensor, critic: Loss, epsilon: Number, beta: Number) -> Loss:
    """`policy_z` has a row for each of the batch's frames."""
    extras, mask = batch.extras, batch.mask
    distribution = batch.on_steps(graph.policy, batch.now(policy_z)).given(batch.discrete)
    log_prob = distribution.log_prob(extras["sample"], batch.discrete)

    policy = policy_loss(log_prob, extras["log_prob"], extras["advantage"], epsilon, mask)
    spread = entropy(distribution, mask)
    metrics = {"policy_loss": policy, **critic.metrics, "policy_entropy": spread}
    return Loss(policy + VALUE_WEIGHT * critic.total - beta * spread, metrics)
