"""Finds from its pixels how an uncompressed picture is laid out. No .demo file states its package's version."""

from collections.abc import Sequence

import numpy as np

# The factors by which two differences must lie apart. Less will do where both directions have to agree.
IN_ONE_DIRECTION, IN_BOTH = 1.2, 1.1


def has_channels_last(pictures: Sequence[np.ndarray]) -> bool | None:
    """Takes [frames, channels, height, width] for each sensor, as declared. Returns None if the pixels do not tell.

    Neighbouring pixels are more alike than distant ones. With the channels first, a pixel's neighbours lie 1 and
    `width` values on, and with the channels last they lie `channels` times as far.
    """
    if not (ratios := np.array([ratio for each in pictures for ratio in _near_to_far(each)])).size:
        return None
    if (ratios > IN_ONE_DIRECTION).any():
        return True
    # One direction is not enough here, since the channels of a grey pixel are alike too.
    return False if (ratios < 1 / IN_BOTH).all(axis=1).any() else None


def _near_to_far(pictures: np.ndarray) -> list[list[float]]:
    """Compares the two strides across and down, in the pictures and in what moves in them, which a horizon hides."""
    count, channels, _, width = pictures.shape
    values = np.nan_to_num(pictures.reshape(count, -1), posinf=0, neginf=0)

    def difference(values: np.ndarray, stride: int) -> float:
        return float(np.abs(values - np.roll(values, stride, axis=1)).mean()) + 1e-6

    return [
        [difference(each, stride) / difference(each, stride * channels) for stride in (1, width)]
        for each in (values, values - np.median(values, axis=0))
    ]
