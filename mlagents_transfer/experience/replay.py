"""The replay buffer of an off-policy algorithm."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor

from mlagents_transfer.experience.batch import Batch
from mlagents_transfer.experience.chunk import LABEL, Chunk
from mlagents_transfer.experience.columns import NO_ROW, Columns


class Replay(Columns):
    _inherited = _remembered = 0  # The first rows written may be an earlier run's, of which some are still in use.

    def add(self, chunk: Chunk) -> np.ndarray:
        self.forget_inherited(len(chunk))
        return super().add(chunk)

    def inherit(self, rows: Mapping[str, Tensor]) -> None:
        """Puts an earlier run's rows before its own. Each new step then replaces one, since they may be out of date."""
        own, count = super().state(), len(rows["next"])
        own["next"] = torch.where(own["next"] == NO_ROW, NO_ROW, own["next"] + count)
        unlabelled = {LABEL: own[LABEL].new_zeros(count, self.label_size)} if LABEL in own else {}
        self.restore({name: torch.cat([{**rows, **unlabelled}[name], column]) for name, column in own.items()})
        self._inherited = self._remembered = max(self.rows - len(own["next"]), 0)

    def forget_inherited(self, rows: int | None = None) -> None:
        """The newest go first, since new play is most like those. The oldest hold the failures of a beginner."""
        stop, self._remembered = self._remembered, 0 if rows is None else max(self._remembered - rows, 0)
        if (first := max(self._remembered, self._written - self.capacity)) < stop:
            self._drop(np.arange(first, stop))

    def _drop(self, rows: np.ndarray) -> None:
        self.steps -= np.count_nonzero(self.data["next"][rows] != NO_ROW)
        self.data["next"][rows] = NO_ROW

    def state(self, most_rows: int | None = None) -> dict[str, Tensor]:
        own = self._written - self._inherited
        return super().state(own if most_rows is None else min(most_rows, own))

    def sample(
        self, rng: np.random.Generator, width: int, length: int = 1, extras: Mapping[str, np.ndarray] | None = None
    ) -> Batch:
        """Returns a batch of sequences that start at uniformly sampled steps."""
        starts = rng.integers(self.rows, size=width)
        while (stepless := self.data["next"][starts] == NO_ROW).any():  # Such a row holds only an episode's last frame.
            starts[stepless] = rng.integers(self.rows, size=np.count_nonzero(stepless))
        return self.batch(starts, length, extras)
