"""Tests whether newly added inputs carry information that the old ones do not."""

import numpy as np
import torch
from torch import Tensor

from mlagents_transfer.experience.columns import NO_ROW
from mlagents_transfer.experience.rollout import Rollout
from mlagents_transfer.networks.graph import Graph
from mlagents_transfer.transfer.align.linear import ridge

RANDOM_FEATURES, RIDGE = 64, 1e-2
LESS_ERROR = 0.93  # new inputs matter if they cut the held-out error to this share. Pure noise raises it above 1.


def unread_inputs(graph: Graph) -> Tensor:
    """Returns a mask of the encoder's inputs whose weights are all zero, which is how surgery leaves new ones."""
    return (graph.encoder.skip.weight == 0).all(dim=0)


@torch.no_grad()
def do_matter(graph: Graph, play: Rollout, new: Tensor) -> bool:
    """Returns whether the `new` inputs help to predict the reward, or to infer which action was taken.

    So little play may not show an effect on sparse rewards, but an input that the agent controls probably matters too.
    """
    steps = np.flatnonzero(play["next"] != NO_ROW)
    pieces = [_columns(graph, play, rows, new) for rows in np.array_split(steps, 1 + len(steps) // play.rows_per_pass)]
    z, action, expected, reward, change, added, moves = (_standardised(torch.cat(each).cpu()) for each in zip(*pieces))
    before, around = torch.cat([z, action, expected], dim=1), torch.cat([z, change, change.sign()], dim=1)
    return _help(before, added, reward) or _help(around, moves, action)


def _help(known: Tensor, added: Tensor, targets: Tensor) -> bool:
    generator = torch.Generator().manual_seed(0)
    known, added = (_with_random_features(each, generator) for each in (known, added))
    without, with_them = (_held_out_error(inputs, targets) for inputs in (known, torch.cat([known, added], dim=1)))
    return with_them < LESS_ERROR * without


def _columns(graph: Graph, play: Rollout, rows: np.ndarray, new: Tensor) -> tuple[Tensor, ...]:
    """Returns the latent, action, predicted and real reward, latent change, new inputs, and their change's sign."""
    batch = play.batch(rows)
    features = graph.encoder.features(batch.observations)
    latents = graph.encoder.trunk(features)[0].tanh()
    z, action = batch.now(latents), graph.action_encoder(batch.continuous, batch.discrete)
    expected = graph.reward(z, action)[0][:, None] if graph.reward else torch.zeros_like(z[:, :1])
    added, later = batch.now(features)[:, new], batch.after(features)[:, new]
    outcome = batch.reward[:, None], batch.after(latents) - z
    return z, action, expected, *outcome, added, (later - added).sign()


def _standardised(columns: Tensor) -> Tensor:
    """Standardises each column, and clips it so that a few outliers, such as crashes, do not dominate the fit."""
    return ((columns - columns.mean(dim=0)) / (columns.std(dim=0) + 1e-6)).clamp(-2, 2)


def _with_random_features(columns: Tensor, generator: torch.Generator) -> Tensor:
    weights = torch.randn(columns.shape[1] + 1, RANDOM_FEATURES, generator=generator, device="cpu")
    return torch.cat([columns, torch.cos(columns @ weights[1:] / columns.shape[1] ** 0.5 + weights[0])], dim=1)


def _held_out_error(inputs: Tensor, targets: Tensor) -> float:
    """Returns a ridge regression's two-fold error. Folds are contiguous, since neighbouring steps are correlated."""
    is_early = torch.arange(len(inputs), device="cpu") < len(inputs) // 2
    error = 0.0
    for fitted in (is_early, ~is_early):
        weights = ridge(inputs[fitted], targets[fitted], RIDGE)
        expected = (inputs[~fitted] - inputs[fitted].mean(dim=0)) @ weights + targets[fitted].mean(dim=0)
        error += (expected - targets[~fitted]).square().sum().item()
    return error
