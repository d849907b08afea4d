"""A command's result. This module imports nothing from ML-Agents, so that `doctor` can use it."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Report:
    data: dict[str, Any]  # for --json
    text: str
    status: int = 0
