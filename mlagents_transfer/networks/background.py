"""Centres a camera's pictures, so that small things that move stand out from what stays still."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

FRAMES = 128  # These fix the background for good, since convolutions could not make up for a later change of it.
LEAST_CONTRAST = 0.125  # keeps a nearly still picture from being magnified without bound


class Background(nn.Module):
    """Subtracts each pixel's median, and scales what is left. One mean for all pixels would leave the scenery in."""

    median: Tensor
    scale: Tensor
    is_fixed: Tensor

    def __init__(self, shape: tuple[int, ...]) -> None:
        super().__init__()
        self.register_buffer("median", torch.zeros(shape))
        self.register_buffer("scale", torch.ones(1))
        self.register_buffer("is_fixed", torch.zeros(1, dtype=torch.bool))
        self._first_frames: list[np.ndarray] = []

    def forward(self, frames: Tensor) -> Tensor:
        return (frames - self.median).mul_(self.scale)

    def record(self, frames: np.ndarray) -> None:
        if self.is_fixed:
            return
        self._first_frames.extend(frames[:: max(1, len(frames) // FRAMES)])
        if len(self._first_frames) >= FRAMES:
            seen, self._first_frames = np.stack(self._first_frames), []
            median = np.median(seen, axis=0)
            self.median.copy_(torch.from_numpy(median))
            self.scale.fill_((float(np.square(seen - median).mean()) + LEAST_CONTRAST**2) ** -0.5)
            self.is_fixed.fill_(True)

    def take_over(self, old: "Background", links: list[tuple[int, int]]) -> None:
        """Is for a camera that gets `old`'s convolutions. Each link is an old channel and a new one that it feeds."""
        resized = nn.functional.adaptive_avg_pool2d(old.median, (self.median.shape[1], self.median.shape[2]))
        for channel, median in enumerate(self.median):
            median.copy_(resized[[was for was, now in links if now == channel] or slice(None)].mean(dim=0))
        self.scale.copy_(old.scale)
        self.is_fixed.fill_(True)

    def _load_from_state_dict(self, state: dict[str, Any], prefix: str, *others: Any) -> None:
        """Weights in formats 1 and 2 were trained on plain pictures, and go on getting them."""
        state.setdefault(f"{prefix}median", torch.zeros_like(self.median))
        state.setdefault(f"{prefix}scale", torch.ones_like(self.scale))
        state.setdefault(f"{prefix}is_fixed", torch.ones_like(self.is_fixed))
        super()._load_from_state_dict(state, prefix, *others)
