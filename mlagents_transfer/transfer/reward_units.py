"""Notices that rewards were rescaled, and moves what was learnt of them into the new units."""

import math
from collections.abc import Collection

import numpy as np
import torch

from mlagents_transfer.experience.rollout import Rollout
from mlagents_transfer.networks.graph import Graph

LEAST_FACTOR = 1.5  # a critic learns a smaller one by itself
ENOUGH_REWARDS, FEWEST_REWARDS = 30, 5  # that are not 0


class RewardGauge:
    """Compares the size of the rewards with that in the source's last play."""

    def __init__(self, recent: Rollout) -> None:
        self._old = recent.rewards
        self._new = np.zeros(0)

    def note(self, rewards: np.ndarray) -> None:
        self._new = np.append(self._new, rewards)

    @property
    def is_sure(self) -> bool:
        return np.count_nonzero(self._new) >= ENOUGH_REWARDS

    def factor(self) -> float | None:
        return reward_factor(self._old, self._new)


def reward_factor(old: np.ndarray, new: np.ndarray) -> float | None:
    """Between the rewards of like play. None unless it is beyond doubt."""
    sides = np.abs(old), np.abs(new)
    if min(map(np.count_nonzero, sides)) < FEWEST_REWARDS:
        return None
    error = math.hypot(*(side.std() / side.mean() / len(side) ** 0.5 for side in sides))
    factor = float(sides[1].mean() / sides[0].mean())
    return factor if abs(math.log(factor)) > math.log(LEAST_FACTOR) + 2 * error else None


def prize_factor(old: np.ndarray, new: np.ndarray) -> float:
    """Between the rewards that stand out from the usual one, however often they come.

    It scales what a source is expected to score. By the mean reward, any game with rarer rewards would set a low bar.
    """
    prizes = [each[each != 0] for each in (side - np.median(side) if len(side) else side for side in (old, new))]
    return reward_factor(*(prizes if min(map(len, prizes)) >= FEWEST_REWARDS else (old, new))) or 1.0


@torch.no_grad()
def change_units(graph: Graph, factor: float, parts: Collection[str]) -> None:
    """Gradients would take thousands of updates to do this, and drag the policy along meanwhile."""
    if "value" in parts:
        for value in filter(None, (graph.value, graph.target_value)):
            value.multiply(factor)
    if "reward" in parts and graph.reward is not None:
        graph.reward.multiply(factor)
    if "entropy" in parts and graph.entropy is not None:
        graph.entropy.log_alpha.add_(math.log(factor))
