"""What a linear map reads: the facts, whitened, and some random bends of them."""

import torch
from torch import Tensor
from torch.nn.functional import silu

from mlagents_transfer.transfer.align.linear import ridge, whitening

FLOOR, BENT_FLOOR = 1e-4, 1e-3
FARTHEST = 20.0  # spreads from the mean, for a fact that random play hardly moved


class Features:
    def __init__(self, facts: Tensor, bends: int, bend_size: float) -> None:
        """The bends hold only what no linear map gives. A small `bend_size` makes a fit use them last."""
        self._mean, self._spread = facts.mean(dim=0), facts.std(dim=0, correction=0).clamp(min=1e-12)
        self._white = whitening(facts, FLOOR)
        self.straight = self._white.shape[1]
        columns = torch.arange(facts.shape[1])[:, None]
        # Half of the bends read one column each, which undoes a squashed or clamped value. The others read all.
        reads = (torch.arange(bends) % len(columns) == columns) | (torch.arange(bends) >= bends // 2)
        self._weights = torch.randn(reads.shape) * reads * self._white.any(dim=1)[:, None]
        self._weights /= self._weights.norm(dim=0).clamp(min=1e-6)
        self._biases = torch.randn(bends)
        straight, bent = self._both(facts)
        self._bent_mean, self._explained = bent.mean(dim=0), ridge(straight, bent, 1e-3)
        self._bent_white = bend_size * whitening(bent - straight @ self._explained, BENT_FLOOR)

    def _both(self, facts: Tensor) -> tuple[Tensor, Tensor]:
        standard = ((facts - self._mean) / self._spread).clamp(-FARTHEST, FARTHEST)
        return (facts - self._mean) @ self._white, silu(standard @ self._weights + self._biases)

    def __call__(self, facts: Tensor) -> Tensor:
        straight, bent = self._both(facts)
        return torch.cat([straight, (bent - self._bent_mean - straight @ self._explained) @ self._bent_white], dim=1)
