"""Every way to shape an agent's play."""

from typing import Any

from mlagents_transfer.training.shaping.cost_limit import CostLimit
from mlagents_transfer.training.shaping.shaper import Shaper
from mlagents_transfer.training.shaping.smoothing import ActionSmoothing
from mlagents_transfer.training.shaping.soft_q import SoftQ
from mlagents_transfer.training.shaping.success import SuccessExamples

SHAPERS: list[type[Shaper]] = [ActionSmoothing, CostLimit, SuccessExamples, SoftQ]


def asked_for(hyperparameters: Any) -> dict[type[Shaper], Any]:
    """Returns the shapers that a config switches on, each with its key's value."""
    return {kind: getattr(hyperparameters, kind.key) for kind in SHAPERS if kind.is_asked(hyperparameters)}
