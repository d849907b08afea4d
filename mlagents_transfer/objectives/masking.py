"""The masked mean that reduces each loss to a scalar."""

from torch import Tensor


def masked_mean(values: Tensor, mask: Tensor) -> Tensor:
    """Both arguments are [rows]. A dot product raises on any other shape, where `*` would broadcast silently."""
    return values.dot(mask) / mask.sum().clamp(min=1)
