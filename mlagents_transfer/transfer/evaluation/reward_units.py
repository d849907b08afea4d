"""Detects that the game's rewards were rescaled, and rescales the critic, reward model and temperature to match."""

import math
from collections.abc import Collection

import numpy as np
import torch

from mlagents_transfer.experience.batch import Batch
from mlagents_transfer.experience.chunk import Actor, Chunk
from mlagents_transfer.experience.columns import NO_ROW, batch_of
from mlagents_transfer.networks.graph import Graph
from mlagents_transfer.transfer.evaluation.model_error import WorldModel
from mlagents_transfer.transfer.saved_play import SavedPlay

LEAST_FACTOR = 1.5  # the critic adapts to a smaller factor by itself
FEWEST_REWARDS = 5  # non-zero rewards needed for an estimate
MOST_ERROR = 0.08  # the largest relative standard error at which a factor is accepted


class RewardScaleEstimator:
    """Pairs each new reward with the source's saved reward for which the reward model made the closest prediction.

    A ratio of mean rewards would not do, since means also vary over an episode and with the agent's skill.
    """

    def __init__(self, source: Graph, saved: SavedPlay, loaded: Graph) -> None:
        self._model, self._blueprint = WorldModel(loaded), loaded.blueprint
        self._new: list[np.ndarray] = []
        old = [np.zeros((2, 0))]
        for play in (saved.recent, saved.probe):
            steps = np.flatnonzero(play["next"] != NO_ROW)
            for first in range(0, len(steps), play.rows_per_pass):
                old.append(
                    _expected_and_real(WorldModel(source), play.batch(steps[first : first + play.rows_per_pass]))
                )
        self._old = np.hstack(old)

    def observe(self, chunk: Chunk) -> None:
        for own in chunk.played_by(Actor.POLICY):
            batch = batch_of(own, self._blueprint.spec, self._blueprint.sizes.memory_size)
            self._new.append(_expected_and_real(self._model, batch))

    def factor(self) -> float | None:
        return paired_factor(self._old, np.hstack([np.zeros((2, 0)), *self._new]))


def _expected_and_real(model: WorldModel, batch: Batch) -> np.ndarray:
    expected = model.rewards(batch)
    assert expected is not None
    return torch.stack([expected, batch.reward])[:, batch.reward != 0].numpy(force=True).astype(float)


def paired_factor(old: np.ndarray, new: np.ndarray) -> float | None:
    """Returns the one factor that explains the change, if any. Each array has rows of predicted and real rewards."""
    if min(old.shape[1], new.shape[1]) < FEWEST_REWARDS:
        return None
    old, (expected, now) = old[:, old[0].argsort()], new
    was = old[1, np.searchsorted((old[0, 1:] + old[0, :-1]) / 2, expected)]
    if was @ now <= 0 or _correlation(now, expected) < _correlation(was, expected) / 2:
        return None  # the reward model no longer predicts the rewards, so more than their scale has changed
    factor = np.abs(now).sum() / np.abs(was).sum()
    error = np.linalg.norm(np.abs(now) / factor - np.abs(was)) / np.abs(was).sum()
    # A new step penalty must not look like a rescaling, so the paired rewards must cover most of the old return.
    sizes = np.abs(old[1])
    is_covered = sizes[sizes <= 2 * np.abs(was).max()].sum() >= sizes.sum() / 2
    return float(factor) if error <= MOST_ERROR and is_covered and _is_significant(factor, error) else None


def _is_significant(factor: float, relative_error: float) -> bool:
    return abs(math.log(factor)) > math.log(LEAST_FACTOR) + 2 * relative_error


def _correlation(rewards: np.ndarray, expected: np.ndarray) -> float:
    return float(np.corrcoef(rewards, expected)[0, 1]) if np.ptp(rewards) and np.ptp(expected) else 0.0


def _size_factor(old: np.ndarray, new: np.ndarray) -> float | None:
    """Returns the ratio of the mean absolute rewards, or None unless it is significantly beyond LEAST_FACTOR."""
    sides = np.abs(old), np.abs(new)
    if min(map(np.count_nonzero, sides)) < FEWEST_REWARDS:
        return None
    error = math.hypot(*(side.std() / side.mean() / len(side) ** 0.5 for side in sides))
    factor = float(sides[1].mean() / sides[0].mean())
    return factor if _is_significant(factor, error) else None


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
