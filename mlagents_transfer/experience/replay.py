"""The replay buffer of an off-policy algorithm."""

from collections.abc import Mapping

import numpy as np

from mlagents_transfer.experience.batch import Batch
from mlagents_transfer.experience.columns import NO_ROW, Columns


class Replay(Columns):
    def sample(
        self, rng: np.random.Generator, width: int, length: int = 1, extras: Mapping[str, np.ndarray] | None = None
    ) -> Batch:
        """Returns a batch of sequences that start at uniformly sampled steps."""
        starts = rng.integers(self.rows, size=width)
        # Rows that hold a frame but no step are resampled. At most about half of the rows are like that.
        while (stepless := self.data["next"][starts] == NO_ROW).any():
            starts[stepless] = rng.integers(self.rows, size=np.count_nonzero(stepless))
        return self.batch(starts, length, extras)
