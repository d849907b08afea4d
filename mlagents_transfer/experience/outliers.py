"""Keeps absurd observations and rewards from training, where a sensor that is not normalised would pass them on."""

from collections.abc import Sequence

import numpy as np
from mlagents_envs.logging_util import get_logger

from mlagents_transfer.networks.statistics import REACH, RunningStatistics
from mlagents_transfer.spec import Sensor

logger = get_logger(__name__)

NEVER_SANE = 1e15
# In units of the usual size, or of 1 if that is more. A jackpot is meant to be far larger than other rewards.
FARTHEST_VALUE, FARTHEST_REWARD = 1e3, 1e5
# It carries a cost that is no number through ML-Agents, which would stop at NaN. No game reports this one by chance.
UNKNOWN_COST = -np.finfo(np.float32).tiny


class _Limit:
    """Follows the size of the largest value in each of a sensor's frames, or that of the rewards."""

    def __init__(self, farthest: float) -> None:
        self._farthest, self._sizes = farthest, RunningStatistics(1)
        self._limit = NEVER_SANE  # until the usual size is known
        self.usual = 1.0

    def absurd(self, values: np.ndarray) -> np.ndarray | None:
        sizes = np.abs(values).reshape(len(values), -1).max(axis=1, initial=0)
        if self._sizes.record(sizes[sizes <= NEVER_SANE, None]) is not None:
            self.usual = max(np.add(*self._sizes.moments()).item(), 1.0)
            self._limit = min(self._farthest * self.usual, NEVER_SANE)
        return None if sizes.max() <= self._limit else ~(np.abs(values) <= self._limit)


class OutlierFilter:
    def __init__(self, behavior: str, sensors: Sequence[Sensor]) -> None:
        """`sensors` lists every sensor that the game sends, including privileged ones and costs."""
        self._behavior, self._sensors = behavior, sensors
        self._limits, self._reward_limit = [_Limit(FARTHEST_VALUE) for _ in sensors], _Limit(FARTHEST_REWARD)
        self._warned: set[tuple[str, str]] = set()
        self._highest_costs: dict[str, float] = {}

    def frames(self, index: int, frames: np.ndarray) -> np.ndarray:
        """Clips each outlier. The normaliser clips more tightly, so a normalised sensor reads as in the export."""
        limit = self._limits[index]
        if (absurd := limit.absurd(frames)) is None:
            return frames
        _, *place = np.argwhere(absurd)[0]
        what, where = f"The sensor {self._sensors[index]}", f" at position {', '.join(map(str, place))}"
        outcome = "That is far beyond its usual values, so training reads it only as very large."
        advice = "Unless the game means it, look for a division by almost 0."
        self._warn(what, f"{frames[absurd][0]:.3g}{where}", advice, outcome)
        return np.where(absurd, np.nan_to_num(frames).clip(-REACH * limit.usual, REACH * limit.usual), frames)

    def rewards(self, rewards: np.ndarray) -> np.ndarray:
        if (absurd := self._reward_limit.absurd(rewards)) is None:
            return rewards
        self._warn("A reward", f"{rewards[absurd][0]:.3g}", "Look for a division by almost 0 before AddReward.")
        return np.where(absurd, 0.0, rewards)

    def costs(self, sensor: str, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns each step's cost, which is the sum of its sensor's values, and whether that is unknown.

        An unknown cost is taken to be as high as any has been, so that breaking the sensor never pays.
        """
        values = values.reshape(len(values), -1)
        is_unknown, what = (values == UNKNOWN_COST).any(axis=1), f"The cost sensor {sensor}"
        if is_unknown.any():
            outcome = "Such a step counts as a costly one, and the cost is not known for as long as they come."
            self._warn(what, "NaN, infinite or missing", "Check what AddCost is given.", outcome)
        if (values < UNKNOWN_COST).any():
            advice = "Report only costs of 0 or more, and use AddReward for what is good."
            self._warn(what, "negative", advice, "That counts as 0.")
        costs = values.clip(min=0).sum(axis=1)
        highest = self._highest_costs[sensor] = max(self._highest_costs.get(sensor, 0.0), float(costs.max()))
        return np.where(is_unknown, highest or 1.0, costs), is_unknown

    def _warn(self, what: str, value: str, advice: str, outcome: str = "Training passes over such values.") -> None:
        if (what, outcome) not in self._warned:
            self._warned.add((what, outcome))
            logger.warning(f"{what} of {self._behavior} was {value}. {outcome} {advice}")


def unknown_column(sensor: str) -> str:
    """Returns the name of the column that says in which steps this cost sensor sent no number."""
    return f"{sensor}/is unknown"
