"""Running statistics of each column of a sensor, and the observation normalisation that uses them."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor, nn

from mlagents_transfer.networks.background import Background
from mlagents_transfer.spec import Sensor

CLIP = 5.0


def columns_of(sensor: Sensor, observations: np.ndarray) -> np.ndarray:
    """Returns [rows, columns]: a vector's values, one row per entity, or the mean of each camera channel."""
    if sensor.kind == "camera":
        return observations.mean(axis=(2, 3))
    return observations.reshape(math.prod(observations.shape[:-1]), sensor.shape[-1])


class Normaliser(nn.Module):
    """Each column has its own count, so a column that is added late in a long run is normalised correctly at once.

    Statistics are kept even for sensors that are not normalised, because a transfer checks its sensor matches against
    them. Only `refresh` changes the output, never `record`, so the policy stays fixed between updates. The one
    exception is the moment at which a new camera's background is found.
    """

    count: Tensor
    mean: Tensor
    squares: Tensor  # the sum of squared deviations
    low: Tensor
    high: Tensor
    fractional: Tensor  # 1 once a column has held anything but a whole number
    shift: Tensor
    scale: Tensor

    def __init__(self, sensor: Sensor, normalize: bool) -> None:
        super().__init__()
        self.sensor = sensor
        self.applies = normalize and sensor.kind == "vector" and sensor.size > 0
        columns = sensor.columns
        starts = {"count": 0, "mean": 0, "squares": 0, "low": torch.inf, "high": -torch.inf, "fractional": 0}
        for name, start in starts.items():
            self.register_buffer(name, torch.full((columns,), start, dtype=torch.float64))
        self.register_buffer("shift", torch.zeros(columns))
        self.register_buffer("scale", torch.ones(columns))
        self.background = Background(sensor.shape) if sensor.kind == "camera" else None

    def forward(self, x: Tensor) -> Tensor:
        if self.background is not None:
            return self.background(x)
        return ((x - self.shift) * self.scale).clamp(-CLIP, CLIP) if self.applies else x

    def filled(self, x: Tensor) -> Tensor:
        """Replaces a vector's missing (NaN) or constant columns with their mean. A camera's missing pixels become its
        background, and an entity's missing values 0."""
        if self.background is not None:
            return torch.where(x.isnan(), self.background.median, x)
        if self.sensor.kind != "vector":
            return x.nan_to_num(0.0)
        return torch.where(x.isnan() | self.constant, self.mean.float(), x)

    def record(self, observations: np.ndarray) -> None:
        if self.background is not None:
            self.background.record(observations)
        rows = columns_of(self.sensor, observations).astype(np.float64)
        with self._as_arrays("count", "mean", "squares", "low", "high", "fractional") as arrays:
            count, mean, squares, low, high, fractional = arrays
            count += len(rows)
            deviations = rows - mean
            mean += deviations.sum(0) / count
            squares += (deviations * (rows - mean)).sum(0)
            np.minimum(low, rows.min(0), out=low)
            np.maximum(high, rows.max(0), out=high)
            np.maximum(fractional, (rows != np.rint(rows)).any(0), out=fractional)

    def refresh(self) -> None:
        if self.applies:
            with self._as_arrays("count", "mean", "squares", "low", "high", "shift", "scale") as arrays:
                count, mean, squares, low, high, shift, scale = arrays
                shift[:] = mean
                scale[:] = np.where(high <= low, 1.0, 1 / np.sqrt(squares / np.maximum(count, 1) + 1e-12))

    @contextmanager
    def _as_arrays(self, *names: str) -> Iterator[list[np.ndarray]]:
        """Yields the buffers as arrays to edit in place. On so few values, numpy is several times faster than torch."""
        buffers = [getattr(self, name) for name in names]
        arrays = [each.numpy(force=True) for each in buffers]
        yield arrays
        for buffer, array in zip(buffers, arrays) if not buffers[0].is_cpu else ():
            buffer.copy_(torch.from_numpy(array))

    @property
    def constant(self) -> Tensor:
        """A mask of the columns that have never varied."""
        return self.high <= self.low
