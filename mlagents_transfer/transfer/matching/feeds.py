"""Rebuilds an old sensor's observations from what the game sends now, or the other way round."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from mlagents_transfer.spec import Sensor
from mlagents_transfer.transfer.matching.match import COLOURS, Match
from mlagents_transfer.transfer.matching.sensors import SensorChanges

MISSING = -1


@dataclass(frozen=True)
class Feed:
    sensors: tuple[int, ...]  # indices of the sensors to concatenate; empty if the old sensor is gone
    columns: tuple[int, ...] | None = None  # the input column for each output column; None takes all
    shape: tuple[int, ...] | None = None  # the output's shape, if more than the columns differ
    greys: bool = False  # whether RGB channels are first averaged to grey
    factors: tuple[float, ...] | None = None  # for each output column of a vector whose units have changed

    @staticmethod
    def of(match: Match, old: Sensor, new: Sensor) -> "Feed":
        undone = {was: 1 / match.factors[now] for was, now in match.links(old) if now in match.factors}
        return Feed._between(match.new, match.links(old), old, new, undone)

    @staticmethod
    def back(match: Match, old: Sensor, new: Sensor) -> "Feed":
        """Returns the reverse feed, which builds the new sensor's observations from the source's."""
        return Feed._between(match.old, ((now, was) for was, now in match.links(old)), new, old, match.factors)

    @staticmethod
    def gone(old: Sensor) -> "Feed":
        return Feed((), shape=old.shape)

    @staticmethod
    def _between(
        index: int, links: Iterable[tuple[int, int]], made: Sensor, given: Sensor, scaled: Mapping[int, float]
    ) -> "Feed":
        givers = defaultdict(list)
        for column, giver in links:
            givers[column].append(giver)
        greys = any(len(each) == COLOURS for each in givers.values())
        per_column = COLOURS if greys else 1
        columns = tuple(givers[each][0] // per_column if each in givers else MISSING for each in range(made.columns))
        takes_all = columns == tuple(range(given.columns // per_column))
        frames = [np.delete(sensor.shape, sensor.column_axis - 1).tolist() for sensor in (made, given)]
        factors = tuple(scaled.get(each, 1.0) for each in range(made.columns)) if scaled else None
        shape = None if frames[0] == frames[1] else made.shape
        return Feed((index,), None if takes_all else columns, shape, greys, factors)

    @staticmethod
    def from_json(data: dict[str, Any]) -> "Feed":
        columns, shape, factors = (
            tuple(data[key]) if data.get(key) else None for key in ("columns", "shape", "factors")
        )
        return Feed(tuple(data["sensors"]), columns, shape, data["greys"], factors)

    def read(self, observations: list[np.ndarray]) -> np.ndarray:
        """Returns the rebuilt observations, with NaN in each missing column."""
        if not self.sensors:
            return np.full((len(observations[0]), *(self.shape or ())), np.nan, np.float32)
        frames = np.concatenate([observations[index] for index in self.sensors], axis=1)
        if self.greys:
            frames = frames.reshape(len(frames), -1, COLOURS, *frames.shape[2:]).mean(axis=2)
        if self.shape is not None:
            frames = _resized(frames, self.shape)
        if self.columns is not None:
            columns = np.array(self.columns)
            by_column = np.moveaxis(frames, 2 if frames.ndim == 3 else 1, 0)[columns]
            by_column[columns == MISSING] = np.nan
            frames = np.ascontiguousarray(np.moveaxis(by_column, 0, 2 if frames.ndim == 3 else 1))
        return frames if self.factors is None else frames * np.array(self.factors, np.float32)


def feeds_for(changes: SensorChanges) -> list[Feed]:
    """Returns a feed for each of the source's sensors."""
    matches = {match.old: match for match in changes.matches}
    return [
        Feed.of(matches[index], old, changes.new[matches[index].new]) if index in matches else Feed.gone(old)
        for index, old in enumerate(changes.old)
    ]


def _resized(frames: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Resizes images to the resolution in `shape`, or pads or truncates entity lists to its length."""
    if frames.ndim == 3:
        return np.pad(frames[:, : shape[0]], [(0, 0), (0, max(shape[0] - frames.shape[1], 0)), (0, 0)])
    pictures = torch.from_numpy(frames)
    return torch.nn.functional.interpolate(pictures, shape[1:], mode="bilinear", antialias=True).numpy()
