"""A sensor's column statistics, and the normalisation that they give."""

import numpy as np
import torch
from torch import Tensor, nn

from mlagents_transfer.spec import Sensor

CLIP = 5.0


def columns_of(sensor: Sensor, observations: np.ndarray) -> np.ndarray:
    """[rows, columns]: a vector's values, the values of each entity, or the mean of each of a camera's channels."""
    if sensor.kind == "camera":
        return observations.mean(axis=(2, 3))
    return observations.reshape(-1, sensor.shape[-1])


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
        self.applies = normalize and sensor.kind == "vector"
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
        rows = torch.as_tensor(columns_of(self.sensor, observations), dtype=torch.float64, device=self.mean.device)
        self.count += len(rows)
        deviations = rows - self.mean
        self.mean += deviations.sum(0) / self.count
        self.squares += (deviations * (rows - self.mean)).sum(0)
        torch.minimum(self.low, rows.amin(0), out=self.low)
        torch.maximum(self.high, rows.amax(0), out=self.high)
        torch.maximum(self.fractional, rows.frac().any(0), out=self.fractional)

    def refresh(self) -> None:
        if self.applies:
            self.shift.copy_(self.mean)
            self.scale.copy_(torch.where(self.constant, 1.0, (self.squares / self.count + 1e-12).rsqrt()))

    @property
    def constant(self) -> Tensor:
        """Which columns have never varied."""
        return self.high <= self.low
