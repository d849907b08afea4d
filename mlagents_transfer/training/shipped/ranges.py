"""Notices where a game sends a model values that it never saw in training."""

import numpy as np

from mlagents_transfer.figures import figure
from mlagents_transfer.networks.normaliser import columns_of
from mlagents_transfer.training.shipped.model import Model

MARGIN = 0.25  # of a column's range, by which play may well go beyond it
ROUNDING = 1e-4
OFTEN = 0.1  # of the decisions


class RangeWatch:
    def __init__(self, model: Model) -> None:
        self._path, self._sensors = model.path, model.metadata.sensors if model.metadata else []
        self._bounds = []
        for each in self._sensors:
            low, high = np.array(each.low, float), np.array(each.high, float)  # None is NaN, which nothing is beyond.
            margin = MARGIN * (high - low) + ROUNDING * np.maximum(np.abs(high), 1)
            self._bounds.append((low - margin, high + margin))
        self._rows = [0] * len(self._sensors)
        self._beyond = [np.zeros(len(each.low)) for each in self._sensors]

    def note(self, observations: list[np.ndarray]) -> None:
        for index, (trained, frames, (low, high)) in enumerate(zip(self._sensors, observations, self._bounds)):
            columns = columns_of(trained.sensor, frames)
            self._rows[index] += len(columns)
            self._beyond[index] += ((columns < low) | (columns > high)).sum(axis=0)

    @property
    def warnings(self) -> list[str]:
        lines = []
        for trained, rows, beyond in zip(self._sensors, self._rows, self._beyond):
            if count := np.count_nonzero(beyond > OFTEN * rows):
                worst = int(beyond.argmax())
                low, high = (figure(each[worst] or 0.0) for each in (trained.low, trained.high))
                lines.append(
                    f"The game's values are not those that {self._path} was trained on. Value {worst} of "
                    f"{trained.sensor} lay between {low} and {high} then, and is outside that in "
                    f"{beyond[worst] / rows:.0%} of the decisions now.{f' So are {count - 1} more.' * (count > 1)} "
                    "Check their order and their units."
                )
        return lines
