"""An agent's sensors and actions, as plain data."""

from __future__ import annotations

import itertools
import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from mlagents_envs.base_env import ActionSpec, BehaviorSpec, DimensionProperty, ObservationSpec, ObservationType

from mlagents_transfer.errors import Refusal
from mlagents_transfer.layout import UNNAMED, Actuator, Names, Rays

TEACHER_PREFIX, COST_PREFIX = "Teacher/", "Cost/"
_MARKS = ' !"#$%&()*,./:;?@[\\]^_`{|}~+<=>'
_KINDS = {1: "vector", 2: "entities", 3: "camera"}
_DIMENSIONS = {
    "vector": (DimensionProperty.NONE,),
    "entities": (DimensionProperty.VARIABLE_SIZE, DimensionProperty.NONE),
    "camera": (DimensionProperty.NONE, *[DimensionProperty.TRANSLATIONAL_EQUIVARIANCE] * 2),
}


@dataclass(frozen=True)
class Sensor:
    name: str
    shape: tuple[int, ...]
    is_goal: bool = field(default=False, compare=False)  # Toggling it does not make this a different sensor.
    # These two come from the game's layout, if it sent one. `values` names the columns of one frame, if any has a name.
    values: Names = field(default=(), compare=False)
    rays: Rays | None = field(default=None, compare=False)

    def named(self, values: Sequence[str], rays: Rays | None = None) -> Sensor:
        """Leaves out what does not fit, as with a subclass of one of Unity's sensors that writes other values."""
        fits = len(values) == self.width and any(values)
        rays = rays if rays and self.kind == "vector" and rays.width == self.width else None
        return replace(self, values=tuple(map(str, values)) if fits else (), rays=rays)

    @property
    def is_named(self) -> bool:
        """Whether the game has said what each of its columns is."""
        return self.rays is not None or bool(self.values and all(self.values))

    @property
    def kind(self) -> str:
        """Returns "vector", "entities" (a variable-length sensor) or "camera" (which includes grid sensors)."""
        return _KINDS[len(self.shape)]

    @property
    def is_grid(self) -> bool:
        """A grid sensor has a camera's shape, but its channels are tags and its cells are not pixels."""
        return self.kind == "camera" and bool(re.search("OneHot|GridSensor", self.name))

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def column_axis(self) -> int:
        """Returns a batch's column axis. A column is a vector's element, a camera's channel or an entity's feature."""
        return 2 if self.kind == "entities" else 1

    @property
    def columns(self) -> int:
        return self.shape[self.column_axis - 1]

    @property
    def frames(self) -> int:
        """Returns the number of stacked frames."""
        stacking = re.match(r"StackingSensor_size(\d+)_", self.name)
        frames = int(stacking[1]) if stacking and self.kind != "entities" else 1
        return frames if frames > 0 and self.columns % frames == 0 else 1

    @property
    def width(self) -> int:
        """Returns the number of columns in one frame."""
        return self.columns // self.frames

    @staticmethod
    def from_json(data: dict[str, Any]) -> Sensor:
        sensor, rays = Sensor(data["name"], tuple(data["shape"]), data.get("is_goal", False)), data.get("rays")
        return (
            sensor.named(data.get("values", ()), rays and Rays.from_json(rays))
            if data.get("values") or rays
            else sensor
        )

    def to_host(self) -> ObservationSpec:
        purpose = ObservationType.GOAL_SIGNAL if self.is_goal else ObservationType.DEFAULT
        return ObservationSpec(self.shape, _DIMENSIONS[self.kind], purpose, self.name)

    @staticmethod
    def from_host(spec: ObservationSpec) -> Sensor:
        return Sensor(spec.name, tuple(map(int, spec.shape)), spec.observation_type == ObservationType.GOAL_SIGNAL)

    def __str__(self) -> str:
        return f"{self.name or '(unnamed)'} [{'x'.join(map(str, self.shape))}]"


def unity_order(name: str) -> tuple[list[int], list[bool]]:
    """Returns a sort key that matches Mono's invariant culture: punctuation, then digits, then letters. Case breaks
    ties, and hyphens are ignored."""
    letters = [each for each in name if each not in "-'"]
    ranks = [_MARKS.index(each) - len(_MARKS) if each in _MARKS else ord(each.lower()[0]) for each in letters]
    return ranks, [each.isupper() for each in letters]


def labels(sensors: Sequence[Sensor]) -> list[str]:
    """Returns each sensor's name in a config. Duplicates become Name#1, Name#2, in the order that the game sends."""
    names = [sensor.name for sensor in sensors]
    shared = {name for name, count in Counter(names).items() if count > 1}
    return [f"{name}#{names[: i + 1].count(name)}" if name in shared else name for i, name in enumerate(names)]


class EntityBranch(NamedTuple):
    """A branch whose first options are the rows of a Buffer Sensor."""

    branch: int
    sensor: int  # among the agent's own
    rows: int


@dataclass(frozen=True)
class Actions:
    continuous: int = 0
    branches: tuple[int, ...] = ()
    actuators: tuple[Actuator, ...] = field(default=(), compare=False)  # from the game's layout, in Unity's order
    entity_branches: tuple[EntityBranch, ...] = field(default=(), compare=False)  # from the config

    def rows_of(self, branch: int) -> int:
        return next((each.rows for each in self.entity_branches if each.branch == branch), 0)

    def slate_before(self, branch: int) -> list[int]:
        """Returns the earlier branches that choose among the same rows, and whose choices this one must not repeat."""
        sensors = {each.branch: each.sensor for each in self.entity_branches}
        return [earlier for earlier, sensor in sensors.items() if earlier < branch and sensor == sensors.get(branch)]

    @property
    def fits_actuators(self) -> bool:
        return self == Actions(len(self.continuous_names), tuple(map(len, self.branch_names[1])))

    @property
    def is_named(self) -> bool:
        return all(self.continuous_names) and all(map(all, self.branch_names[1]))

    @property
    def continuous_names(self) -> Names:
        if not self.actuators:
            return (UNNAMED,) * self.continuous
        return tuple(name for each in self.actuators for name in each.continuous)

    @property
    def branch_names(self) -> tuple[Names, tuple[Names, ...]]:
        """Those of the branches, and those of each one's options."""
        if not self.actuators:
            return (UNNAMED,) * len(self.branches), tuple((UNNAMED,) * size for size in self.branches)
        branches = [branch for each in self.actuators for branch in each.branches]
        return tuple(each.name for each in branches), tuple(each.options for each in branches)

    @property
    def options(self) -> int:
        return sum(self.branches)

    def split(self, options: np.ndarray) -> list[np.ndarray]:
        """Splits a [rows, options] array into one view per branch."""
        return [options[:, a:b] for a, b in itertools.pairwise(itertools.accumulate(self.branches, initial=0))]

    def random_choices(self, allowed: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Samples each branch uniformly among its allowed options, and returns a [rows, branches] array."""
        return self.highest(rng.random(allowed.shape), allowed)

    def highest(self, lots: np.ndarray, allowed: np.ndarray) -> np.ndarray:
        """Returns each branch's allowed option with the highest lot. A slate repeats a row only if none is left."""
        choices = np.zeros((len(lots), len(self.branches)), np.int64)
        for branch, (own, is_allowed) in enumerate(zip(self.split(lots), self.split(allowed))):
            options = np.arange(own.shape[1])
            is_repeat = (choices[:, self.slate_before(branch), None] == options).any(axis=1)
            choices[:, branch] = np.lexsort((own, ~is_repeat | (options >= self.rows_of(branch)), is_allowed))[:, -1]
        return choices

    @staticmethod
    def from_json(data: dict[str, Any]) -> Actions:
        actuators = tuple(map(Actuator.from_json, data.get("actuators", ())))
        entity_branches = tuple(EntityBranch(*each) for each in data.get("entity_branches", ()))
        return Actions(data["continuous"], tuple(data["branches"]), actuators, entity_branches)

    @staticmethod
    def from_host(spec: ActionSpec) -> Actions:
        return Actions(int(spec.continuous_size), tuple(map(int, spec.discrete_branches)))

    def __str__(self) -> str:
        continuous = [f"{self.continuous} continuous"] if self.continuous else []
        discrete = [f"discrete branches {list(self.branches)}"] if self.branches else []
        return " and ".join(continuous + discrete) or "none"


class Layout(NamedTuple):
    """An agent's sensors and actions, with the names that the game gave them."""

    sensors: tuple[Sensor, ...]
    actions: Actions


@dataclass(frozen=True)
class AgentSpec:
    sensors: tuple[Sensor, ...]  # in the order that the game sends them
    actions: Actions

    @staticmethod
    def from_host(behavior: BehaviorSpec) -> AgentSpec:
        sensors = tuple(map(Sensor.from_host, behavior.observation_specs))
        sensors, actions = getattr(behavior, "layout", None) or (sensors, Actions.from_host(behavior.action_spec))
        if not any(sensor.size for sensor in sensors):
            raise Refusal("The agent has no sensors. Give it a Space Size in Behavior Parameters, or a sensor.")
        if not actions.continuous and not actions.branches:
            raise Refusal("The agent has no actions. Give it some in Behavior Parameters.")
        for sensor in sensors:
            if len(sensor.shape) not in _KINDS:
                raise Refusal(f"The sensor {sensor} has {len(sensor.shape)} dimensions. Give it one, two or three.")
            if not sensor.size and sensor.kind != "vector":
                raise Refusal(
                    f"The sensor {sensor} is empty. Give it a size (a grid sensor needs a tag), or remove it."
                )
        if 0 in actions.branches:
            raise Refusal(
                f"Branch {actions.branches.index(0)} of the actions has size 0. Give it a size, or remove it."
            )
        return AgentSpec(sensors, actions)

    @staticmethod
    def from_json(data: dict[str, Any]) -> AgentSpec:
        return AgentSpec(tuple(map(Sensor.from_json, data["sensors"])), Actions.from_json(data["actions"]))

    def with_names_of(self, other: AgentSpec) -> AgentSpec:
        sensors = (own.named(each.values, each.rays) for own, each in zip(self.sensors, other.sensors))
        return AgentSpec(tuple(sensors), other.actions)

    def to_host(self) -> BehaviorSpec:
        actions = ActionSpec(self.actions.continuous, self.actions.branches)
        return BehaviorSpec([sensor.to_host() for sensor in self.sensors], actions)
