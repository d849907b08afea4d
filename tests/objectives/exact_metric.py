"""The bisimulation metric of the game `rooms`, by iteration (Castro, 2020)."""

from collections.abc import Callable

import numpy as np

from mlagents_transfer.player.games.rooms import CELLS, GOAL, NEXT, REWARDS

GOES_ON = np.arange(len(CELLS)) != GOAL
Reduce = Callable[..., np.ndarray]


def fixed_point(rewards: np.ndarray, following: np.ndarray, gamma: float, over_actions: Reduce = np.mean) -> np.ndarray:
    """Of d(s, t) = the mean over a of |R(s, a) - R(t, a)| + γ d(s', t'). Both tables are by state and action."""
    now, distances = np.abs(rewards[:, None] - rewards), np.zeros((len(rewards),) * 2)
    while True:
        before, distances = distances, over_actions(now + gamma * distances[following[:, None], following], axis=2)
        if np.abs(distances - before).max() < 1e-12:
            return distances


def exact_distances(gamma: float) -> np.ndarray:
    """An episode's end leads to itself, and pays nothing."""
    return fixed_point(REWARDS * GOES_ON[:, None], np.where(GOES_ON[:, None], NEXT, GOAL), gamma)
