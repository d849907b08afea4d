"""Pulls latent distances towards a bisimulation metric (Castro, 2020), in its form for random play:

    d(s, t) = the mean over a of |R(s, a) - R(t, a)| + γ d(s', t')

Both states get the same action. With each on its own greedy one, two states that are equally far from a reward would
merge, though they need different moves.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from mlagents_transfer.experience.batch import Batch
from mlagents_transfer.networks.graph import Graph
from mlagents_transfer.networks.world_model import Prediction
from mlagents_transfer.objectives.latents import Latents
from mlagents_transfer.objectives.masking import masked_mean
from mlagents_transfer.spec import Actions

MOST_PAIRS = 128
DRAWS = 4  # random actions sampled for each pair


class Pairs(NamedTuple):
    distance: Tensor  # L1 distance between the latents; the only field with a gradient
    now: Tensor  # mean distance between the predicted rewards
    later: Tensor  # mean distance between the predicted next latents
    mask: Tensor


def separation(prediction: Prediction) -> Tensor:
    """Returns the L1 distance between the first and second halves of the rows. It must be the norm used for latents:
    with a smaller one, such as W₂, each step would shrink distances by more than the discount γ."""
    mean, log_sigma = prediction
    first, second = (mean if log_sigma is None else torch.cat([mean, log_sigma.exp()], dim=1)).chunk(2)
    return (first - second).abs().sum(dim=1)


def spread_actions(actions: Actions, allowed: Tensor) -> tuple[Tensor, Tensor]:
    """Returns DRAWS random actions for each row, ordered by draw. They are evenly spaced to reduce the variance."""
    lots = torch.rand(len(allowed), actions.continuous + len(actions.branches))
    lots = ((lots + torch.arange(DRAWS)[:, None, None] / DRAWS) % 1).flatten(0, 1)
    choices = [lots[:, :0].long()]
    for index, branch in enumerate(allowed.split(list(actions.branches), dim=1) if actions.branches else ()):
        counts = branch.cumsum(dim=1).repeat(DRAWS, 1)
        choices.append(
            (counts[:, :-1] <= lots[:, actions.continuous + index, None] * counts[:, -1:]).sum(1, keepdim=True)
        )
    return 2 * lots[:, : actions.continuous] - 1, torch.cat(choices, dim=1)


def shuffled_pairs(graph: Graph, batch: Batch, latents: Latents) -> Pairs:
    """Pairs up random frames. Both sides of a pair share one forward pass, so they are always treated alike."""
    assert graph.reward is not None
    count = min(len(latents.z) // 2, MOST_PAIRS)
    sides = torch.randperm(len(latents.z))[: 2 * count].view(2, count)
    z = latents.z[sides]
    with torch.no_grad():
        action = graph.action_encoder(*spread_actions(graph.policy.actions, batch.allowed[sides].prod(dim=0)))
        inputs = z.repeat(1, DRAWS, 1).flatten(0, 1), action.repeat(2, 1)
        # A terminal state is absorbing: it leads to itself with zero reward.
        is_over = torch.cat([torch.zeros(batch.width), batch.terminal])[sides].repeat(1, DRAWS).flatten()
        mean, log_sigma = graph.forward(*inputs)
        later = separation(Prediction(mean.lerp(inputs[0], is_over[:, None]), log_sigma))
        first, second = (graph.reward(*inputs)[0] * (1 - is_over)).chunk(2)
        now, later = (each.view(DRAWS, count).mean(dim=0) for each in ((first - second).abs(), later))
        mask = torch.cat([batch.mask[: batch.width], batch.mask])[sides].prod(dim=0)
    return Pairs((z[0] - z[1]).abs().sum(dim=1), now, later, mask)


def reward_scale(mean_now: Tensor, mean_later: Tensor, gamma: float, mean_distance: float) -> Tensor:
    """Returns the reward scale that makes the mean target distance `mean_distance`, as a tanh latent is bounded."""
    return (mean_distance - gamma * mean_later).clamp(min=max(1 - gamma, 1e-3) * mean_distance) / (mean_now + 1e-8)


def bisimulation_loss(pairs: Pairs, scale: Tensor, gamma: float) -> Tensor:
    return masked_mean((pairs.distance - scale * pairs.now - gamma * pairs.later).square(), pairs.mask)
