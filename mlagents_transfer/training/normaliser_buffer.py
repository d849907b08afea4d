"""Batches observations for the normalisers, since a large update costs about as much as a small one."""

import numpy as np

from mlagents_transfer.experience.chunk import Chunk
from mlagents_transfer.networks.encoder import Encoder

MOST_SHARE = 1 / 16  # of all the steps so far, so that the earliest observations are recorded without delay
MOST_STEPS, MOST_VALUES = 512, 100_000


class NormaliserBuffer:
    def __init__(self, encoder: Encoder) -> None:
        self._encoder = encoder
        self._held: list[list[np.ndarray]] = []
        self._steps = self._held_steps = self._held_values = 0

    def add(self, chunk: Chunk) -> None:
        self._held.append([frames[:-1] for frames in chunk.observations])
        self._steps += len(chunk)
        self._held_steps += len(chunk)
        self._held_values += sum(frames.size for frames in chunk.observations)
        if self._held_steps >= min(MOST_SHARE * self._steps, MOST_STEPS) or self._held_values >= MOST_VALUES:
            self.flush()

    def flush(self) -> None:
        if self._held:
            self._encoder.record([np.concatenate(frames) for frames in zip(*self._held)])
        self._held, self._held_steps, self._held_values = [], 0, 0
