"""Keeps the import paths of the first release working, for what its manual named."""

from __future__ import annotations  # `doctor` imports the package on Python 3.9

import importlib
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

MOVED = {
    "networks.routine": "accelerate.routine",
    "training.dqn": "training.trainers",
    "training.ppo": "training.trainers",
    "training.sac": "training.trainers",
    "transfer.feeds": "transfer.matching.feeds",
    "transfer.graft": "transfer.weights.graft",
    "transfer.match": "transfer.matching.match",
    "transfer.model": "transfer.methods",
    "transfer.refit": "transfer.weights.refit",
    "transfer.surgery": "transfer.methods",
}


class MovedModules:
    """An import hook. Python asks it last, for a module that has no file."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        package, _, old = name.partition(".")
        return ModuleSpec(name, self) if package == __package__ and old in MOVED else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        new = MOVED[module.__name__.partition(".")[2]]
        sys.modules[module.__name__] = importlib.import_module(f"{__package__}.{new}")
