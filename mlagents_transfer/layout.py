"""What a game can tell beyond Unity's protocol: the names of its values and actions, and the settings of its rays."""

import uuid
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

CHANNEL = uuid.UUID("7c1d6f0e-52b4-4a39-9d57-3e8a41c0b6f2")  # the side channel, as in unity_envs/Runtime/Layouts
UNNAMED = ""
UNITY_DEGREES = 70.0  # the ray component's default, like the alternating order

Names = tuple[str, ...]


@dataclass(frozen=True)
class Rays:
    """Each ray has one column for each tag, then a miss flag and a distance."""

    tags: tuple[str | int, ...]  # their names, or their indices if only the count is known
    per_direction: int
    degrees: float = UNITY_DEGREES
    alternating: bool = True

    @staticmethod
    def from_json(data: Mapping[str, Any]) -> "Rays":
        return Rays(tuple(data["tags"]), int(data["per_direction"]), float(data["degrees"]), bool(data["alternating"]))

    @property
    def turns(self) -> np.ndarray:
        """Each ray's signed offset from the centre ray, counted in rays."""
        outwards = [0] + [side * n for n in range(1, self.per_direction + 1) for side in (-1, 1)]
        return np.array(outwards if self.alternating else sorted(outwards))

    @property
    def angles(self) -> np.ndarray:
        return self.turns * self.degrees / max(self.per_direction, 1)

    @property
    def period(self) -> int:
        return len(self.tags) + 2

    @property
    def width(self) -> int:
        return self.period * (2 * self.per_direction + 1)


@dataclass(frozen=True)
class NamedBranch:
    name: str
    options: Names


@dataclass(frozen=True)
class Actuator:
    name: str
    continuous: Names = ()
    branches: tuple[NamedBranch, ...] = ()

    @staticmethod
    def from_json(data: Mapping[str, Any]) -> "Actuator":
        branches = (NamedBranch(str(each["name"]), tuple(map(str, each["options"]))) for each in data["branches"])
        return Actuator(str(data["name"]), tuple(map(str, data["continuous"])), tuple(branches))

    @property
    def sizes(self) -> tuple[int, tuple[int, ...]]:
        return len(self.continuous), tuple(len(branch.options) for branch in self.branches)
