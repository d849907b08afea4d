"""The input of the fitted linear map: the whitened descriptors, and random non-linear features of them."""

import torch
from torch import Tensor
from torch.nn.functional import silu

from mlagents_transfer.transfer.align.linear import ridge, whitening

FLOOR, NONLINEAR_FLOOR = 1e-4, 1e-3
FARTHEST = 20.0  # standard deviations, as a limit for a descriptor that hardly varied in random play


class Features:
    def __init__(self, descriptors: Tensor, random_features: int, random_scale: float) -> None:
        """The random features lose their linear part. A small `random_scale` makes the fit prefer the linear ones."""
        self._mean, self._spread = descriptors.mean(dim=0), descriptors.std(dim=0, correction=0).clamp(min=1e-12)
        self._white = whitening(descriptors, FLOOR)
        self.linear_count = self._white.shape[1]
        columns = torch.arange(descriptors.shape[1])[:, None]
        # Half of them read one column each, so that they can undo a squashed or clamped value. The rest read all.
        reads = (torch.arange(random_features) % len(columns) == columns) | (
            torch.arange(random_features) >= random_features // 2
        )
        self._weights = torch.randn(reads.shape) * reads * self._white.any(dim=1)[:, None]
        self._weights /= self._weights.norm(dim=0).clamp(min=1e-6)
        self._biases = torch.randn(random_features)
        linear, nonlinear = self._both(descriptors)
        self._nonlinear_mean, self._explained = nonlinear.mean(dim=0), ridge(linear, nonlinear, 1e-3)
        self._nonlinear_white = random_scale * whitening(nonlinear - linear @ self._explained, NONLINEAR_FLOOR)

    def _both(self, descriptors: Tensor) -> tuple[Tensor, Tensor]:
        standard = ((descriptors - self._mean) / self._spread).clamp(-FARTHEST, FARTHEST)
        return (descriptors - self._mean) @ self._white, silu(standard @ self._weights + self._biases)

    def __call__(self, descriptors: Tensor) -> Tensor:
        linear, nonlinear = self._both(descriptors)
        return torch.cat(
            [linear, (nonlinear - self._nonlinear_mean - linear @ self._explained) @ self._nonlinear_white], dim=1
        )
