"""Prioritised experience replay, which samples steps with larger TD errors more often (Schaul et al., 2016)."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from torch import Tensor

from mlagents_transfer.experience.batch import Batch
from mlagents_transfer.experience.chunk import Chunk
from mlagents_transfer.experience.columns import NO_ROW, to_tensor
from mlagents_transfer.experience.replay import Replay
from mlagents_transfer.spec import AgentSpec, Sensor

EXPONENT = 0.6
LEAST_MISS, MOST_MISS = 0.01, 1.0  # bounds on the TD error, in units of the returns' scale. New steps get the most.
BLOCK = 256  # sampling picks a block of this many rows by its total priority, and then a row in it


class PrioritizedReplay(Replay):
    def __init__(self, spec: AgentSpec, memory_size: int, capacity: int, privileged: Sequence[Sensor] = ()) -> None:
        super().__init__(spec, memory_size, capacity, privileged)
        self._blocks = np.zeros((-(-capacity // BLOCK), BLOCK))
        self._sums = np.zeros(len(self._blocks))
        self.priorities = self._blocks.reshape(-1)  # by row, and 0 for one without a step

    def add(self, chunk: Chunk) -> np.ndarray:
        steps = super().add(chunk)
        self._set(steps, MOST_MISS**EXPONENT)
        self._set(self.data["next"][steps[-1:]], 0.0)
        return steps

    def update_priorities(self, rows: np.ndarray, misses: np.ndarray) -> None:
        self._set(rows, np.nan_to_num(misses).clip(LEAST_MISS, MOST_MISS) ** EXPONENT)

    def weighted_sample(self, rng: np.random.Generator, width: int, length: int, correction: float) -> Batch:
        """Samples by priority. The batch's mask holds importance weights with the exponent `correction` (β), so every
        loss applies them. `extras["row"]` holds the row at which each sequence starts."""
        blocks = _draw(np.cumsum(self._sums)[None], rng.random(width))
        rows = blocks * BLOCK + _draw(np.cumsum(self._blocks[blocks], axis=1), rng.random(width))
        weights = self.priorities[rows] ** -correction
        batch = self.batch(rows, length).with_extras({"row": to_tensor(rows)})
        return replace(batch, mask=batch.mask * to_tensor(np.tile(weights / weights.mean(), length).astype(np.float32)))

    def restore(self, state: Mapping[str, Tensor]) -> None:
        """Priorities are not saved, so every restored step gets the highest priority."""
        super().restore(state)
        self._set(np.arange(self.capacity), (self.data["next"] != NO_ROW) * MOST_MISS**EXPONENT)

    def _drop(self, rows: np.ndarray) -> None:
        super()._drop(rows)
        self._set(rows, 0.0)

    def _set(self, rows: np.ndarray, priorities: np.ndarray | float) -> None:
        self.priorities[rows] = priorities
        blocks = np.unique(rows // BLOCK)
        self._sums[blocks] = self._blocks[blocks].sum(axis=1)


def _draw(running_sums: np.ndarray, lots: np.ndarray) -> np.ndarray:
    return (running_sums < (1 - lots[:, None]) * running_sums[:, -1:]).sum(axis=1)
