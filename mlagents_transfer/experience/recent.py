"""A small subsample of the most recent experience."""

from mlagents_transfer.experience.chunk import Chunk
from mlagents_transfer.experience.columns import Columns
from mlagents_transfer.spec import AgentSpec

MOST_ROWS, MOST_VALUES = 4096, 16_000_000
STEPS_PER_CHUNK = 3
THINNING = 8192  # chunks. After each so many, it passes over one more of them, which saves a long run time.


class RecentPlay(Columns):
    """Keeps a few steps of each chunk, so that a later transfer has states that random play never reaches."""

    def __init__(self, spec: AgentSpec, memory_size: int) -> None:
        rows = MOST_VALUES // sum(sensor.size for sensor in spec.sensors)
        super().__init__(spec, memory_size, max(min(rows, MOST_ROWS), 64))
        self._chunks = 0

    def observe(self, chunk: Chunk) -> None:
        self._chunks += 1
        if self._chunks % (every := 1 + self._chunks // THINNING):
            return
        first = self._chunks // every % max(len(chunk) - STEPS_PER_CHUNK + 1, 1)
        self.add(chunk.cut(first, first + STEPS_PER_CHUNK))
