"""ML-Agents trainers with which an agent keeps its skill when its sensors or actions change."""

import importlib
import sys

from mlagents_transfer.moved import MovedModules

# Each name is imported when it is first used, so that the player and `doctor` load no torch.
_PUBLIC = {
    "TransferOptimizer": "training.optimizer",
    "TransferPolicy": "training.policy",
    "TransferTrainer": "training.trainer",
}
__all__ = sorted(_PUBLIC)

sys.meta_path.append(MovedModules())


def __getattr__(name: str) -> type:
    if name not in _PUBLIC:
        raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
    return getattr(importlib.import_module(f"{__name__}.{_PUBLIC[name]}"), name)
