"""Detects that the game's rewards were rescaled, and rescales the critic, reward model and temperature to match."""

import math
from collections.abc import Collection

import numpy as np
import torch

from mlagents_transfer.networks.graph import Graph

LEAST_FACTOR = 1.5  # the critic adapts to a smaller factor by itself
FEWEST_REWARDS = 5  # non-zero rewards needed for an estimate


def _size_factor(old: np.ndarray, new: np.ndarray) -> float | None:
    """Returns the ratio of the mean absolute rewards, or None unless it is significantly beyond LEAST_FACTOR."""
    sides = np.abs(old), np.abs(new)
    if min(map(np.count_nonzero, sides)) < FEWEST_REWARDS:
        return None
    error = math.hypot(*(side.std() / side.mean() / len(side) ** 0.5 for side in sides))
    factor = float(sides[1].mean() / sides[0].mean())
    return factor if abs(math.log(factor)) > math.log(LEAST_FACTOR) + 2 * error else None


def prize_factor(old: np.ndarray, new: np.ndarray) -> float:
    """Returns the factor between the sizes of the rewards that differ from the median, however often they occur.

    It scales the score expected of the source. A ratio of means would expect too little if rewards only became rarer.
    """
    prizes = [each[each != 0] for each in (side - np.median(side) if len(side) else side for side in (old, new))]
    return _size_factor(*(prizes if min(map(len, prizes)) >= FEWEST_REWARDS else (old, new))) or 1.0


@torch.no_grad()
def change_units(graph: Graph, factor: float, parts: Collection[str]) -> None:
    """Rescales outputs directly. Gradient descent would take thousands of updates, and harm the policy meanwhile."""
    if "value" in parts:
        for value in filter(None, (graph.value, graph.target_value)):
            value.multiply(factor)
    if "reward" in parts and graph.reward is not None:
        graph.reward.multiply(factor)
    if "entropy" in parts and graph.entropy is not None:
        graph.entropy.log_alpha.add_(math.log(factor))
