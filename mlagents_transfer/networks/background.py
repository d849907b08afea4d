"""Centres a camera's pictures, so that small things that move stand out from what stays still."""

import math

import numpy as np
import torch
from torch import Tensor, nn

from mlagents_transfer.networks.statistics import RunningStatistics

LEAST_CONTRAST = 0.125  # keeps a nearly still picture from being magnified without bound


class Background(nn.Module):
    """Subtracts each pixel's mean, and scales what is left. One mean for all pixels would leave the scenery in."""

    mean: Tensor
    scale: Tensor
    follows: Tensor  # False for convolutions that have learnt on plain pictures, and go on getting them

    def __init__(self, shape: tuple[int, ...]) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(shape))
        self.register_buffer("scale", torch.ones(1))
        self.register_buffer("follows", torch.ones(1, dtype=torch.bool))
        self.pixels = RunningStatistics(math.prod(shape))
        self._has_news = False

    def forward(self, frames: Tensor) -> Tensor:
        return (frames - self.mean).mul_(self.scale)

    def record(self, frames: np.ndarray) -> None:
        if self.pixels.record(frames.reshape(len(frames), math.prod(frames.shape[1:]))) is not None:
            self._has_news = True

    def refresh(self) -> None:
        if self._has_news and self.follows:
            mean, spread = self.pixels.moments()
            self.mean.copy_(torch.from_numpy(mean.reshape(self.mean.shape)))
            self.scale.fill_((np.square(spread).mean() + LEAST_CONTRAST**2) ** -0.5)
        self._has_news = False

    def start_at(self, mean: Tensor, scale: Tensor, frames: Tensor) -> None:
        """Makes it as if so many `frames` had given this background."""
        self.mean.copy_(mean)
        self.scale.copy_(scale)
        self.pixels.start_at(mean, (scale**-2 - LEAST_CONTRAST**2).clamp(min=0).sqrt(), frames)

    def take_over(self, old: "Background", links: list[tuple[int, int]]) -> None:
        """Is for a camera that gets `old`'s convolutions. Each link is an old channel and a new one that it feeds."""
        resized = nn.functional.adaptive_avg_pool2d(old.mean, (self.mean.shape[1], self.mean.shape[2]))
        givers = ([was for was, now in links if now == channel] or slice(None) for channel in range(len(self.mean)))
        self.start_at(torch.stack([resized[each].mean(dim=0) for each in givers]), old.scale, old.pixels.count[0])
        self.follows.copy_(old.follows)
