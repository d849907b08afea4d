"""ML-Agents trainers with which an agent keeps its skill when its sensors or actions change."""

import importlib
from typing import TYPE_CHECKING

# Each name is imported when it is first used, so that the player and `doctor` load no torch.
_PUBLIC = {
    "GameOptions": "cli.connection",
    "PlayOptions": "cli.evaluate.evaluation",
    "Refusal": "errors",
    "TransferOptimizer": "training.optimizer",
    "TransferPolicy": "training.policy",
    "TransferTrainer": "training.trainer",
    "compare": "cli.compare.runs",
    "evaluate": "cli.evaluate.evaluation",
    "imitate": "cli.imitate.imitation",
    "inspect": "cli.inspect.inspection",
    "load_model": "training.shipped.model",
    "make_levels": "cli.evaluate.levels",
    "rank": "cli.evaluate.evaluation",
}
__all__ = list(_PUBLIC)

if TYPE_CHECKING:
    from mlagents_transfer.cli.compare.runs import compare as compare
    from mlagents_transfer.cli.connection import GameOptions as GameOptions
    from mlagents_transfer.cli.evaluate.evaluation import PlayOptions as PlayOptions
    from mlagents_transfer.cli.evaluate.evaluation import evaluate as evaluate
    from mlagents_transfer.cli.evaluate.evaluation import rank as rank
    from mlagents_transfer.cli.evaluate.levels import make_levels as make_levels
    from mlagents_transfer.cli.imitate.imitation import imitate as imitate
    from mlagents_transfer.cli.inspect.inspection import inspect as inspect
    from mlagents_transfer.errors import Refusal as Refusal
    from mlagents_transfer.training.optimizer import TransferOptimizer as TransferOptimizer
    from mlagents_transfer.training.policy import TransferPolicy as TransferPolicy
    from mlagents_transfer.training.shipped.model import load_model as load_model
    from mlagents_transfer.training.trainer import TransferTrainer as TransferTrainer
else:

    def __getattr__(name: str) -> object:
        if name not in _PUBLIC:
            raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
        return getattr(importlib.import_module(f"{__name__}.{_PUBLIC[name]}"), name)
