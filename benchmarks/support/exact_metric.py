"""The bisimulation metric of the game `rooms`, by iteration (Castro, 2020), and a latent's distances beside it."""

from collections.abc import Callable

import numpy as np
import torch

from mlagents_transfer.experience.columns import to_tensor
from mlagents_transfer.networks.encoder import Encoder
from mlagents_transfer.player.games.rooms import CELLS, GOAL, NEXT, REWARDS, Rooms

LOOKS = 40  # noisy observations of each place
GOES_ON = np.arange(len(CELLS)) != GOAL
Reduce = Callable[..., np.ndarray]


def fixed_point(rewards: np.ndarray, following: np.ndarray, gamma: float, over_actions: Reduce = np.mean) -> np.ndarray:
    """Of d(s, t) = the mean over a of |R(s, a) - R(t, a)| + γ d(s', t'). Both tables are by state and action."""
    now, distances = np.abs(rewards[:, None] - rewards), np.zeros((len(rewards),) * 2)
    while True:
        before, distances = distances, over_actions(now + gamma * distances[following[:, None], following], axis=2)
        if np.abs(distances - before).max() < 1e-12:
            return distances


def rank_correlation(first: np.ndarray, second: np.ndarray) -> float:
    """Spearman's. Ties share their mean rank."""

    def ranks(values: np.ndarray) -> np.ndarray:
        _, kinds, counts = np.unique(values.round(9), return_inverse=True, return_counts=True)
        return (counts.cumsum() - counts / 2)[kinds]

    return float(np.corrcoef(ranks(first), ranks(second))[0, 1])


def exact_distances(gamma: float, over_actions: Reduce = np.mean) -> np.ndarray:
    """An episode's end leads to itself, and pays nothing."""
    return fixed_point(REWARDS * GOES_ON[:, None], np.where(GOES_ON[:, None], NEXT, GOAL), gamma, over_actions)


@torch.no_grad()
def agreement(encoder: Encoder, gamma: float, over_actions: Reduce = np.mean) -> float:
    """Over all pairs of places but the goal, each seen through noise of its own."""
    game = Rooms(len(CELLS) * LOOKS, np.random.default_rng(0))
    game.places = np.arange(len(CELLS)).repeat(LOOKS)
    z = encoder([to_tensor(game.state(np.arange(game.agents)).astype(np.float32))])
    latents = z.view(len(CELLS), LOOKS, -1).numpy(force=True)
    learnt = np.abs(latents[:, None] - latents).sum(axis=3).mean(axis=2)
    pairs = np.triu(np.outer(GOES_ON, GOES_ON), 1)
    return rank_correlation(exact_distances(gamma, over_actions)[pairs], learnt[pairs])
