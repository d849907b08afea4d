"""Splits the observations of a large probe (saved random play) into blocks. A full block is only written once."""

import re
from collections.abc import Iterator, Mapping

from torch import Tensor

BLOCK_BYTES = 16_000_000
PROBES = ("probe", "source_probe")
BLOCK = re.compile(r"(\w+)_frames_(\d+)")


def _frames(play: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {name: column for name, column in play.items() if name.startswith("obs_")}


def _bytes_of_frames(play: Mapping[str, Tensor]) -> int:
    return sum(column.numel() * column.element_size() for column in _frames(play).values())


def needs_blocks(play: Mapping[str, Tensor]) -> bool:
    return _bytes_of_frames(play) > BLOCK_BYTES


def in_blocks(parts: Mapping[str, Mapping[str, Tensor]]) -> Iterator[tuple[str, Mapping[str, Tensor]]]:
    """Yields each part's name and tensors. A large probe's observations are split off as further parts, one a block."""
    for part, tensors in parts.items():
        if not (part in PROBES and needs_blocks(tensors)):
            yield part, tensors
            continue
        frames, rows = _frames(tensors), len(tensors["next"])
        yield part, {name: column for name, column in tensors.items() if name not in frames}
        rows_in_block = max(BLOCK_BYTES * rows // _bytes_of_frames(tensors), 1)
        for number, first in enumerate(range(0, rows, rows_in_block)):
            yield (
                f"{part}_frames_{number}",
                {name: each[first : first + rows_in_block] for name, each in frames.items()},
            )
