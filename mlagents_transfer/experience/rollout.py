"""A buffer that grows instead of overwriting rows. It holds on-policy rollouts, and the probe's random play."""

import copy
import math
from collections.abc import Iterator

import numpy as np
import torch
from mlagents.torch_utils import default_device
from torch import Tensor

from mlagents_transfer.experience.chunk import Chunk
from mlagents_transfer.experience.columns import NO_ROW, Columns, to_tensor, unpacked

ROWS_PER_PASS, VALUES_PER_PASS = 1024, 16_000_000  # these bound the memory that frames take as floats
MOST_BYTES_ON_CARD = 500_000_000


class Rollout(Columns):
    """Rows stay in the order of their arrival, so every link points forwards."""

    _frames_on_card: list[Tensor] | None = None

    def keep_on_card(self) -> None:
        """Copies a finished rollout's frames to the graphics card once, instead of in every epoch."""
        device, frames = default_device(), [self[name] for name in self._frames]
        if device.type != "cpu" and sum(each.nbytes for each in frames) <= MOST_BYTES_ON_CARD:
            self._frames_on_card = [torch.from_numpy(each).to(device) for each in frames]

    def observations(self, rows: np.ndarray) -> list[Tensor]:
        if self._frames_on_card is None:
            return super().observations(rows)
        rows_on_card = to_tensor(rows)
        return [unpacked(frames[rows_on_card]) for frames in self._frames_on_card]

    def add(self, chunk: Chunk) -> np.ndarray:
        needed = self.rows + len(chunk) + 1
        if needed > self.capacity:  # many agents can overshoot a buffer between two updates
            self._grow(2 * needed)
        return super().add(chunk)

    def keep_newest(self, rows: int) -> None:
        dropped = self.rows - rows
        if dropped > 0:
            for column in self.data.values():
                column[:rows] = column[dropped : self.rows]
            links = self.data["next"]
            links[:rows], links[rows:] = np.maximum(links[:rows] - dropped, NO_ROW), NO_ROW
            self._written, self.steps = rows, int(np.count_nonzero(links != NO_ROW))
            waiting = self._waiting.items()
            self._waiting = {
                agent: (episode, step, row - dropped) for agent, (episode, step, row) in waiting if row >= dropped
            }

    def restore(self, state: dict[str, Tensor]) -> None:  # type: ignore[override]
        self._grow(max(self.capacity, len(state["next"])))
        super().restore(state)

    def snapshot(self) -> "Rollout":
        return copy.deepcopy(self)

    def _grow(self, capacity: int) -> None:
        for name, column in self.data.items():
            self.data[name] = np.zeros((capacity, *column.shape[1:]), column.dtype)
            self.data[name][: self.rows] = column[: self.rows]
        self.data["next"][self.rows :] = NO_ROW
        self.capacity = capacity

    def __getitem__(self, name: str) -> np.ndarray:
        return self.data[name][: self.rows]

    @property
    def rewards(self) -> np.ndarray:
        return self["reward"][self["next"] != NO_ROW]

    @property
    def rows_per_pass(self) -> int:
        """The number of rows to pass through the networks at once, which bounds their memory use."""
        values = sum(math.prod(self.data[name].shape[1:]) for name in self._frames)
        return int(np.clip(VALUES_PER_PASS // values, 1, ROWS_PER_PASS))

    def all_observations(self) -> Iterator[list[Tensor]]:
        for first in range(0, self.rows, self.rows_per_pass):
            yield self.observations(np.arange(first, min(first + self.rows_per_pass, self.rows)))

    def positions(self) -> np.ndarray:
        """Returns each row's index within its chain of consecutive steps."""
        positions = [0] * self.rows
        for row, following in enumerate(self["next"].tolist()):
            if following != NO_ROW:
                positions[following] = positions[row] + 1
        return np.array(positions)
