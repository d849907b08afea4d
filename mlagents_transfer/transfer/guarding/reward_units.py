"""Detects that the game's rewards were rescaled, or have changed otherwise."""

import math

import numpy as np

from mlagents_transfer.scoring.estimate import Answer, Estimate
from mlagents_transfer.scoring.play import PIECES, Play
from mlagents_transfer.scoring.score import ROUNDING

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


def pays_otherwise(old: Play, new: Play) -> bool:
    """Takes random play, whose rewards no change of the sensors or of the actions' order can affect."""

    def mean(rewards: np.ndarray) -> Estimate:
        if (count := min(PIECES, len(rewards))) < 2:
            return Estimate(0.0, math.inf)
        pieces = [each.mean() for each in np.array_split(rewards, count)]
        return Estimate.of(float(rewards.mean()), float(np.std(pieces, ddof=1)) / count**0.5 + ROUNDING, count)

    gaps = (mean(old.reward[old.terminal == ends]) - mean(new.reward[new.terminal == ends]) for ends in (False, True))
    return any(gap.against() != Answer.UNKNOWN for gap in gaps)
