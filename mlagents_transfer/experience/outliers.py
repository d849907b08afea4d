"""Filters extreme outliers out of a game's observations and rewards before they reach training."""

from collections.abc import Sequence

import numpy as np
from mlagents_envs.logging_util import get_logger

from mlagents_transfer.spec import Sensor

logger = get_logger(__name__)

ALWAYS_SANE, NEVER_SANE = 1e5, 1e15
LEAP = 1000  # between those bounds, a value is an outlier if it is this many times the largest so far
USUAL = 30  # after this many outliers, their size is accepted as the game's real scale
# It carries a cost that is no number through ML-Agents, which would stop at NaN. No game reports this one by chance.
UNKNOWN_COST = -np.finfo(np.float32).tiny


class _OutlierDetector:
    """Detects outliers in one sensor or in the reward, with a separate limit for each element."""

    def __init__(self) -> None:
        self._limits: np.ndarray | float | None = None  # the first values set the scale
        self._leaps: np.ndarray | int = 0

    def absurd(self, values: np.ndarray) -> np.ndarray | None:
        limits, self._limits = self._limits, ALWAYS_SANE if self._limits is None else self._limits
        if np.abs(values).max(initial=0) <= ALWAYS_SANE / LEAP:
            return None
        sizes = np.abs(values, dtype=float)
        possible = sizes <= NEVER_SANE
        leaps = possible & (sizes > (NEVER_SANE if limits is None else limits))
        sightings = self._leaps + leaps.sum(axis=0)
        absurd = ~possible | (leaps & (sightings < USUAL))
        self._leaps = np.where(sightings < USUAL, sightings, 0)
        self._limits = np.maximum(self._limits, LEAP * np.where(absurd, 0, sizes).max(axis=0))
        return absurd if absurd.any() else None


class OutlierFilter:
    def __init__(self, behavior: str, sensors: Sequence[Sensor]) -> None:
        """`sensors` lists every sensor that the game sends, including privileged ones and costs."""
        self._behavior, self._sensors = behavior, sensors
        self._sieves, self._reward_sieve = [_OutlierDetector() for _ in sensors], _OutlierDetector()
        self._held = [np.zeros(sensor.shape, np.float32) for sensor in sensors]
        self._warned: set[tuple[str, str]] = set()
        self._highest_costs: dict[str, float] = {}

    def frames(self, index: int, frames: np.ndarray) -> np.ndarray:
        """Replaces each outlier with that element's value in the last frame of the previous call."""
        if (absurd := self._sieves[index].absurd(frames)) is not None:
            _, *place = np.argwhere(absurd)[0]
            what, where = f"The sensor {self._sensors[index]}", f" at position {', '.join(map(str, place))}"
            self._warn(what, f"{frames[absurd][0]:.3g}{where}", "Mend it: the exported model has no such guard.")
            frames = np.where(absurd, self._held[index], frames)
        self._held[index] = frames[-1]
        return frames

    def rewards(self, rewards: np.ndarray) -> np.ndarray:
        if (absurd := self._reward_sieve.absurd(rewards)) is None:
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
