"""The mean that every loss ends in."""

from torch import Tensor


def masked_mean(values: Tensor, mask: Tensor) -> Tensor:
    """Both are [rows]. A dot product refuses any other shape, where a product would broadcast it in silence."""
    return values.dot(mask) / mask.sum().clamp(min=1)
