"""Detects that the game's rewards were rescaled."""

import math

import numpy as np

LEAST_FACTOR = 1.5  # A smaller one is within what the guard allows for anyway.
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
