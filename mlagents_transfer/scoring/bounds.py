"""What is known of a player's score, even before its episodes have ended."""

import math
from typing import NamedTuple

import numpy as np

from mlagents_transfer.figures import figure
from mlagents_transfer.scoring.evaluator import compare
from mlagents_transfer.scoring.play import Play


class Bounds(NamedTuple):
    low: float
    value: float
    high: float
    is_whole: bool = False

    @staticmethod
    def of(play: Play, all_rewards: np.ndarray) -> "Bounds":
        """Where no player has ever been fined, what episodes have earned so far is their least, and vice versa."""
        if len(play) and (alone := compare(play)).is_whole:
            score = alone.scores[0]
            return Bounds(score.value - score.error, score.value, score.value + score.error, True)
        so_far = play.reward.sum() / max(episodes := len(np.unique(play.episode)), 1)
        low = so_far if episodes and not (all_rewards < 0).any() else -math.inf
        return Bounds(low, so_far, so_far if episodes and not (all_rewards > 0).any() else math.inf)

    def __str__(self) -> str:
        return figure(self.value) + " so far, in episodes that were still running" * (not self.is_whole)
