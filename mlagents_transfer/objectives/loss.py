"""What an algorithm's objective returns."""

from typing import NamedTuple

from torch import Tensor


class Loss(NamedTuple):
    total: Tensor
    metrics: dict[str, Tensor]  # such as "value_loss", or "Curiosity.value_estimate" for one reward signal's critic
