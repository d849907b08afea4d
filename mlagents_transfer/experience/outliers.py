"""Filters extreme outliers out of a game's observations and rewards before they reach training."""

from collections.abc import Sequence

import numpy as np
from mlagents_envs.logging_util import get_logger

from mlagents_transfer.spec import Sensor

logger = get_logger(__name__)

ALWAYS_SANE, NEVER_SANE = 1e5, 1e15
LEAP = 1000  # between those bounds, a value is an outlier if it is this many times the largest so far
USUAL = 30  # after this many outliers, their size is accepted as the game's real scale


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
        self._warned: set[str] = set()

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

    def costs(self, sensor: str, values: np.ndarray) -> np.ndarray:
        """Returns each step's cost, which is the sum of its sensor's values."""
        if (absurd := values < 0).any():
            advice = "Report only costs of 0 or more, and use AddReward for what is good."
            self._warn(f"The cost sensor {sensor}", "negative or not a finite number", advice)
        return np.where(absurd, 0, values).reshape(len(values), -1).sum(axis=1)

    def _warn(self, what: str, value: str, advice: str) -> None:
        if what not in self._warned:
            self._warned.add(what)
            logger.warning(f"{what} of {self._behavior} was {value}. Training passes over such values. {advice}")
