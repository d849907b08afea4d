"""The running mean and spread by which sensors, pixels, rewards and returns are all normalised."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor, nn

# Each window holds this share of all rows so far, so the newer ones cover about 60% of a run. The oldest has the rest.
WINDOWS, WINDOW_SHARE, LONGEST_WINDOW = 8, 1 / 8, 65_536
RETURNS_WINDOW = 1  # Returns grow as the agent learns, so only their last few blocks count.
# The oldest is forgotten if it lies this many of the newer ones' standard deviations away. A skilled agent sees less
# variety than it did, and forgetting that too would blow up its inputs and clip the states that it has to recover from.
WRONG_START = 50
# Rows are taken in blocks, since a large block costs little more than a small one. The first ones come promptly.
BLOCK_SHARE, SHORTEST_BLOCK, LONGEST_BLOCK = 1 / 16, 16, 2048
MOST_VALUES = 500_000  # in a block. Of large pictures, only some are looked at.
# A value is an outlier if it lies REACH times as far out as all but the RARE share of those off the median.
REACH, RARE = 10, 0.1


@contextmanager
def as_arrays(*buffers: Tensor) -> Iterator[list[np.ndarray]]:
    """Yields the buffers as arrays to edit in place. On so few values, numpy is several times faster than torch."""
    arrays = [each.numpy(force=True) for each in buffers]
    yield arrays
    for buffer, array in zip(buffers, arrays) if not buffers[0].is_cpu else ():
        buffer.copy_(torch.from_numpy(array))


class _Block:
    """Gathers rows until there are enough to be worth a look."""

    def __init__(self, seen: float, columns: int) -> None:
        self.wanted = int(min(max(BLOCK_SHARE * seen, SHORTEST_BLOCK), LONGEST_BLOCK))
        self._stride = max(min(self.wanted * columns // MOST_VALUES, self.wanted // SHORTEST_BLOCK), 1)
        self.kept: list[np.ndarray] = []
        self.rows = 0

    def add(self, rows: np.ndarray) -> None:
        self.kept.append(rows[-self.rows % self._stride :: self._stride].copy())
        self.rows += len(rows)


class RunningStatistics(nn.Module):
    """It forgets a wrong start at once, and all else slowly. No single value moves it far.

    Each column has its own count and windows, so one that is added late in a long run is known at once.
    """

    count: Tensor  # of all rows, also the forgotten ones
    rows: Tensor  # These three are [columns, WINDOWS], oldest first. The last window is still being filled.
    means: Tensor
    spreads: Tensor

    def __init__(self, columns: int, longest_window: int = LONGEST_WINDOW) -> None:
        super().__init__()
        self.register_buffer("count", torch.zeros(columns))
        for name in ("rows", "means", "spreads"):
            self.register_buffer(name, torch.zeros(columns, WINDOWS))
        self._longest_window = longest_window
        self._block = _Block(0, columns)

    def record(self, rows: np.ndarray) -> np.ndarray | None:
        """Takes [rows, columns]. Returns the block that they complete, if they do, and so change the statistics."""
        self._block.add(rows)
        if self._block.rows < self._block.wanted:
            return None
        self.add_block(block := np.concatenate(self._block.kept), self._block.rows)
        self._block = _Block(self.count.numpy(force=True).min(initial=np.inf), block.shape[1])
        return block

    def add_block(self, block: np.ndarray, stands_for: int) -> None:
        mean, spread = _without_outliers(block, *self.moments())
        with as_arrays(self.count, self.rows, self.means, self.spreads) as (count, rows, means, spreads):
            is_full = rows[:, -1] >= self._window(count)
            if is_full.any():
                windows = self._moved_on(rows[is_full], means[is_full], spreads[is_full])
                rows[is_full], means[is_full], spreads[is_full] = windows
            both = (rows[:, -1], np.full(len(rows), stands_for)), (means[:, -1], mean), (spreads[:, -1], spread)
            means[:, -1], spreads[:, -1] = _pooled(*(np.stack(pair, axis=1) for pair in both))
            rows[:, -1] += stands_for
            count += stands_for

    def moments(self) -> tuple[np.ndarray, np.ndarray]:
        """Returns each column's mean and standard deviation. Both are 0 before the first block."""
        return _pooled(*(each.numpy(force=True) for each in (self.rows, self.means, self.spreads)))

    def start_at(self, mean: Tensor, spread: Tensor, count: Tensor) -> None:
        """Makes it as if `count` rows had all had these moments."""
        self.count.copy_(count)
        self.rows.copy_((self.count / WINDOWS).clamp(max=max(self._longest_window, LONGEST_BLOCK))[:, None])
        self.means.copy_(mean.reshape(-1, 1))
        self.spreads.copy_(spread.reshape(-1, 1))

    def _moved_on(self, rows: np.ndarray, means: np.ndarray, spreads: np.ndarray) -> list[np.ndarray]:
        """Merges the oldest two windows, and opens an empty one."""
        mean, spread = (each[:, None] for each in _pooled(rows[:, 2:], means[:, 2:], spreads[:, 2:]))
        is_wrong = (np.hypot(means[:, :2] - mean, spreads[:, :2]) > WRONG_START * spread) & (spread > 0)
        rows[:, :2] *= ~is_wrong
        means[:, 1], spreads[:, 1] = _pooled(rows[:, :2], means[:, :2], spreads[:, :2])
        rows[:, 1] = rows[:, :2].sum(axis=1).clip(max=WINDOWS * self._longest_window)
        rows[:, 0] = 0
        return [np.roll(each, -1, axis=1) for each in (rows, means, spreads)]

    def _window(self, count: np.ndarray) -> np.ndarray:
        return (WINDOW_SHARE * count).clip(1, self._longest_window)


def _pooled(weights: np.ndarray, means: np.ndarray, spreads: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Pools along each row. It works from the last mean, so that a constant's spread is exactly 0."""
    shares, origin = (
        weights / np.maximum(weights.sum(axis=1, keepdims=True, dtype=float), 1e-9),
        means[:, -1].astype(float),
    )
    offsets = means - origin[:, None]
    offset = (shares * offsets).sum(axis=1)
    squares = np.square(spreads, dtype=float) + np.square(offsets - offset[:, None])
    return origin + offset, np.sqrt((shares * squares).sum(axis=1))


def _without_outliers(block: np.ndarray, mean: np.ndarray, spread: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the block's own mean and spread. What lies within reach of the earlier `mean` always counts."""
    counts = np.abs(block - mean) <= REACH * spread
    doubted = ~counts.all(axis=0)
    if doubted.any():
        counts[:, doubted] |= _within_reach(np.ascontiguousarray(block[:, doubted].T)).T
    origin = block[counts.argmax(axis=0), np.arange(block.shape[1])].astype(float)
    offsets, count = (block - origin) * counts, counts.sum(axis=0)
    offset = offsets.sum(axis=0) / count
    return origin + offset, np.sqrt(np.maximum(np.square(offsets).sum(axis=0) / count - offset**2, 0))


def _within_reach(columns: np.ndarray) -> np.ndarray:
    middle = columns.shape[1] // 2
    distances = np.abs(columns - np.partition(columns, middle, axis=1)[:, middle, None])
    # Only values off the median set the reach, or else a flag that is seldom raised would never count.
    rare = np.ceil(RARE * np.count_nonzero(distances, axis=1)).astype(int)
    reach = REACH * np.sort(distances, axis=1)[np.arange(len(columns)), -1 - rare]
    return distances <= reach[:, None]
