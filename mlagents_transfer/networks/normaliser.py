"""A sensor's column statistics, and the normalisation that they give."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor, nn

from mlagents_transfer.spec import Sensor

CLIP = 5.0


def columns_of(sensor: Sensor, observations: np.ndarray) -> np.ndarray:
    """[rows, columns]: a vector's values, the values of each entity, or the mean of each of a camera's channels."""
    if sensor.kind == "camera":
        return observations.mean(axis=(2, 3))
    return observations.reshape(math.prod(observations.shape[:-1]), sensor.shape[-1])


class Normaliser(nn.Module):
    """Each column has its own count, so one that is added to a long run finds its scale at once.

    Every sensor's statistics are kept, also where nothing is normalised: a transfer checks its guesses against them.
    `record` never changes the output, so a policy holds still between its updates; `refresh` does.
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

    def forward(self, x: Tensor) -> Tensor:
        return ((x - self.shift) * self.scale).clamp(-CLIP, CLIP) if self.applies else x

    def filled(self, x: Tensor) -> Tensor:
        """A vector's value that is gone (NaN), or was never seen to vary, is held at its mean. Other columns at 0."""
        if self.sensor.kind != "vector":
            return x.nan_to_num(0.0)
        return torch.where(x.isnan() | self.constant, self.mean.float(), x)

    def record(self, observations: np.ndarray) -> None:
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
        """To change in place. On so few values numpy is several times faster than torch."""
        buffers = [getattr(self, name) for name in names]
        arrays = [each.numpy(force=True) for each in buffers]
        yield arrays
        for buffer, array in zip(buffers, arrays) if not buffers[0].is_cpu else ():
            buffer.copy_(torch.from_numpy(array))

    @property
    def constant(self) -> Tensor:
        """Which columns have never varied."""
        return self.high <= self.low
