"""Running statistics of each column of a sensor, and the observation normalisation that uses them."""

import math

import numpy as np
import torch
from torch import Tensor, nn

from mlagents_transfer.networks.background import Background
from mlagents_transfer.networks.statistics import RunningStatistics, as_arrays
from mlagents_transfer.spec import Sensor

CLIP = 5.0
LEAST_SPREAD = 1e-6  # also as a share of the mean, since less than that is the rounding of a 32-bit number


def columns_of(sensor: Sensor, observations: np.ndarray) -> np.ndarray:
    """Returns [rows, columns]: a vector's values, one row per entity, or the mean of each camera channel."""
    if sensor.kind == "camera":
        return observations.mean(axis=(2, 3))
    return observations.reshape(math.prod(observations.shape[:-1]), sensor.shape[-1])


class Normaliser(nn.Module):
    """Statistics are kept even for sensors that are not normalised, because a transfer checks its matches against
    them. Only `refresh` changes the output, never `record`, so the policy stays fixed between updates."""

    low: Tensor  # These three are never forgotten, since a transfer asks what the agent has ever seen.
    high: Tensor
    fractional: Tensor  # 1 once a column has held anything but a whole number
    shift: Tensor
    scale: Tensor

    def __init__(self, sensor: Sensor, normalize: bool) -> None:
        super().__init__()
        self.sensor = sensor
        self.applies = normalize and sensor.kind == "vector" and sensor.size > 0
        for name, start in {"low": torch.inf, "high": -torch.inf, "fractional": 0}.items():
            self.register_buffer(name, torch.full((sensor.columns,), start, dtype=torch.float64))
        self.register_buffer("shift", torch.zeros(sensor.columns))
        self.register_buffer("scale", torch.ones(sensor.columns))
        self.statistics = RunningStatistics(sensor.columns)
        self.background = Background(sensor.shape) if sensor.kind == "camera" else None
        self._has_news = False

    def forward(self, x: Tensor) -> Tensor:
        if self.background is not None:
            return self.background(x)
        return ((x - self.shift) * self.scale).clamp(-CLIP, CLIP) if self.applies else x

    def filled(self, x: Tensor) -> Tensor:
        """Replaces a vector's missing (NaN) or constant columns with their mean. A camera's missing pixels become its
        background, and an entity's missing values 0."""
        if self.background is not None:
            return torch.where(x.isnan(), self.background.mean, x)
        if self.sensor.kind != "vector":
            return x.nan_to_num(0.0)
        return torch.where(x.isnan() | self.constant, x.new_tensor(self.statistics.moments()[0]), x)

    def usual(self) -> Tensor:
        """Returns the one frame that stands in for the sensor where it is missing."""
        return self.filled(self.shift.new_full((1, *self.sensor.shape), torch.nan))

    def record(self, observations: np.ndarray) -> None:
        if self.background is not None:
            self.background.record(observations)
        if (block := self.statistics.record(columns_of(self.sensor, observations))) is not None:
            self._has_news = True
            with as_arrays(self.low, self.high, self.fractional) as (low, high, fractional):
                np.minimum(low, block.min(0), out=low)
                np.maximum(high, block.max(0), out=high)
                np.maximum(fractional, (block != np.rint(block)).any(0), out=fractional)

    def refresh(self) -> None:
        if self.background is not None:
            self.background.refresh()
        if self.applies and self._has_news:
            mean, spread = self.statistics.moments()
            least = LEAST_SPREAD * np.maximum(np.abs(mean), 1)
            with as_arrays(self.shift, self.scale) as (shift, scale):
                shift[:], scale[:] = mean, np.where(spread > 0, 1 / np.hypot(spread, least), 1.0)
        self._has_news = False

    def take_columns(self, old: "Normaliser", links: list[tuple[int, int]]) -> None:
        """Each link is a column of `old`, and the one that goes on with its statistics."""
        for name, statistic in old.named_buffers():
            if not name.startswith("background."):
                self.get_buffer(name)[[now for _, now in links]] = statistic[[was for was, _ in links]]

    def rescale(self, column: int, factor: float) -> None:
        """Makes it as if that column's values had always been so many times as large."""
        ends = self.low[column] * factor, self.high[column] * factor
        self.low[column], self.high[column] = ends if factor > 0 else ends[::-1]
        self.fractional[column] = 1
        self.statistics.means[column] *= factor
        self.statistics.spreads[column] *= abs(factor)
        self.shift[column] *= factor
        self.scale[column] /= abs(factor)

    @property
    def constant(self) -> Tensor:
        """A mask of the columns that have never varied."""
        return self.high <= self.low
