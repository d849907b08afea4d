"""How each input of a teacher is made from what the game sends."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mlagents_transfer.spec import Sensor
from mlagents_transfer.transfer.matching import Match

MISSING = -1


@dataclass(frozen=True)
class Feed:
    sensors: tuple[int, ...]  # on the wire. Several vectors are joined.
    columns: tuple[int, ...] | None = None  # for each of the teacher's columns, the sensor's. None takes all.

    @staticmethod
    def of(match: Match, old: Sensor) -> "Feed":
        if match.columns is None or match.columns == tuple(range(old.size)):
            return Feed((match.new,))
        places = {was: now for now, was in enumerate(match.columns)}
        return Feed((match.new,), tuple(places.get(was, MISSING) for was in range(old.size)))

    @staticmethod
    def from_json(data: dict[str, Any]) -> "Feed":
        return Feed(tuple(data["sensors"]), data["columns"] and tuple(data["columns"]))

    def read(self, observations: list[np.ndarray]) -> np.ndarray:
        """A missing column is NaN."""
        frames = np.concatenate([observations[index] for index in self.sensors], axis=1)
        if self.columns is None:
            return frames
        columns = np.array(self.columns)
        return np.where(columns == MISSING, np.float32("nan"), frames[:, columns])
