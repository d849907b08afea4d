"""The sensors that any game can be given, named as Unity names them, and the edits that each takes."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mlagents_transfer.errors import Refusal, did_you_mean, known_choice
from mlagents_transfer.layout import Rays
from mlagents_transfer.player.games.game import DISTRACTORS, Game
from mlagents_transfer.player.games.lists import Targets
from mlagents_transfer.player.games.perception import (
    EVERY_TAG,
    MAX_RAY_DEGREES,
    MIXED_VALUES,
    RAYS_PER_DIRECTION,
    TAG_NAMES,
    cast_rays,
    from_the_eye,
    list_entities,
    mark_cells,
    mix,
    over_waves,
    paint,
    render,
    shrink,
    shuffle,
)
from mlagents_transfer.spec import COST_PREFIX, TEACHER_PREFIX

STACKED_POSES = 9
_FIRST = np.arange(1)  # of the agents


@dataclass(frozen=True)
class SensorSet:
    name: str  # {size} stands for the size of one frame
    read: Callable[..., np.ndarray]  # takes the game, the agents and its own `options`
    frames: int = 1
    options: tuple[str, ...] = ()
    is_goal: bool = False
    is_compressed: bool = True  # whether an image is sent as PNG
    shows_change: bool = False  # gives the increases since the last frame, then the decreases, as pixels cannot be < 0
    values: Callable[[Game], Sequence[str]] = lambda game: ()  # the names in its layout
    rays: Rays | None = None

    def full_name(self, size: int) -> str:
        stacking = f"StackingSensor_size{self.frames}_" if self.frames > 1 else ""
        return stacking + self.name.replace("{size}", str(size))


def _more_state(game: Game, who: np.ndarray) -> np.ndarray:
    return np.hstack([game.state(who), game.extra(who)])


def _state_names(game: Game) -> list[str]:
    return list(game.state_names) or _numbered("state", game.state(_FIRST))


def _extra_names(game: Game) -> list[str]:
    return list(game.extra_names) or _numbered("extra", game.extra(_FIRST))


def _pose_names(game: Game) -> list[str]:
    """A pose is the state's first values in most games."""
    pose, state = game.pose(_FIRST), game.state(_FIRST)
    return _state_names(game)[: pose.size] if np.array_equal(pose, state[:, : pose.size]) else _numbered("pose", pose)


def _numbered(name: str, values: np.ndarray) -> list[str]:
    return [f"{name}[{index}]" for index in range(values.shape[1])]


def _shuffled(read: Callable[[Game, np.ndarray], np.ndarray]) -> SensorSet:
    return SensorSet("ShuffledSensor", lambda game, who: shuffle(np.hstack([read(game, who), game.distractors(who)])))


def _busy_view(game: Game, who: np.ndarray, **given: int) -> np.ndarray:
    return over_waves(game.scene(who), game.distractors(who), **given)


def _excess(game: Game, who: np.ndarray, value: list[int] | None = None, above: float = 0.5) -> np.ndarray:
    """Costs 1 for each decision after which any of these values of the state is farther from 0 than `above`."""
    return (np.abs(game.state(who)[:, value or [0]]) > above).any(axis=1, keepdims=True).astype(float)


def _things(game: Game, who: np.ndarray) -> np.ndarray:
    """Lists what the game's branches choose among, or in a game without such a list, what is near."""
    return game.listed(who) if isinstance(game, Targets) else list_entities(game.scene(who))


def _of_scene(name: str, see: Callable[..., np.ndarray], *options: str) -> SensorSet:
    return SensorSet(name, lambda game, who, **given: see(game.scene(who), **given), options=options)


_VECTOR = "VectorSensor_size{size}"
_MEMBER = "ObservableAttribute:Agent."
SENSOR_SETS = {
    "state": SensorSet(_VECTOR, lambda game, who: game.state(who)),
    "more_state": SensorSet(_VECTOR, _more_state),
    "shifted_state": SensorSet(_VECTOR, lambda game, who: np.hstack([game.extra(who), game.state(who)])),
    "extra_before": SensorSet("AddedSensor", lambda game, who: game.extra(who)),
    "extra_after": SensorSet("WorldSensor", lambda game, who: game.extra(who)),
    "poses": SensorSet(_VECTOR, lambda game, who: game.pose(who), STACKED_POSES),
    "more_poses": SensorSet(_VECTOR, lambda game, who: np.hstack([game.pose(who), game.extra(who)]), STACKED_POSES),
    "pose_start": SensorSet(f"{_MEMBER}Rotation", lambda game, who: game.pose(who)[:, :2], STACKED_POSES),
    "pose_rest": SensorSet(f"{_MEMBER}Position", lambda game, who: game.pose(who)[:, 2:], STACKED_POSES),
    "mixed": SensorSet("MixedSensor", lambda game, who: mix(_more_state(game, who))),
    "noise": SensorSet("NoiseSensor", lambda game, who: game.distractors(who)),
    "shuffled": _shuffled(_more_state),
    "shuffled_state": _shuffled(lambda game, who: game.state(who)),
    "shuffled_rays": _shuffled(lambda game, who: cast_rays(game.scene(who))),
    "rays": _of_scene("RayPerceptionSensor", cast_rays, "tags", "per_direction", "degrees", "alternating"),
    "wide_rays": _of_scene("WideRaySensor", lambda scene: cast_rays(scene, 8, 100)),
    "camera": _of_scene("CameraSensor", render, "side"),
    "painted_camera": _of_scene("PaintedCameraSensor", paint, "side", "grey"),
    "busy_camera": SensorSet("BusyCameraSensor", _busy_view, options=("side",)),
    "agent_camera": _of_scene("AgentCameraSensor", lambda scene: render(from_the_eye(scene))),
    "screen": SensorSet(
        "ScreenSensor",
        lambda game, who, **given: shrink(game.screens(who), **given),
        options=("side", "grey", "band", "follow", "change"),
    ),
    "cells": _of_scene("GridSensor-OneHot", mark_cells, "tags"),
    "entities": _of_scene("BufferSensor", list_entities),
    "things": SensorSet("Things", _things),
    "cost": SensorSet(f"{COST_PREFIX}Excess", _excess, options=("value", "above")),
}

# The names of a set's values. In the others, and for a buffer sensor as in Unity, they have none.
_NAMES: dict[str, Callable[[Game], Sequence[str]]] = {
    "state": _state_names,
    "more_state": lambda game: _state_names(game) + _extra_names(game),
    "shifted_state": lambda game: _extra_names(game) + _state_names(game),
    "extra_before": _extra_names,
    "extra_after": _extra_names,
    "poses": _pose_names,
    "more_poses": lambda game: _pose_names(game) + _extra_names(game),
    "pose_start": lambda game: _pose_names(game)[:2],
    "pose_rest": lambda game: _pose_names(game)[2:],
    "mixed": lambda game: [f"mixed[{index}]" for index in range(MIXED_VALUES)],
    "noise": lambda game: [f"noise[{index}]" for index in range(DISTRACTORS)],
}
_RAYS = {"rays": Rays(TAG_NAMES, RAYS_PER_DIRECTION, MAX_RAY_DEGREES), "wide_rays": Rays(TAG_NAMES, 8, 100)}


def _positions(text: str) -> list[int]:
    spans = [[int(end) for end in piece.split("-")] for piece in text.split("+")]
    return [position for span in spans for position in range(span[0], span[-1] + 1)]


def _counted(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


_FLAG = (lambda text: bool(["false", "true"].index(text.lower())), "true or false")
_COUNT = (_counted, "a whole number of 1 or more")
_POSITIONS = (_positions, "positions such as 0-2+5")
_OPTIONS: dict[str, tuple[Callable[[str], Any], str]] = {
    "name": (str, "a name"),
    "stack": _COUNT,
    "keep": _POSITIONS,
    "tags": _POSITIONS,
    "per_direction": _COUNT,
    "degrees": (float, "a number"),
    "value": _POSITIONS,
    "above": (float, "a number"),
    "alternating": _FLAG,
    "side": _COUNT,
    "grey": _FLAG,
    "band": (_positions, "two percentages, as in 40-80"),
    "follow": _COUNT,
    "change": _FLAG,
    "goal": _FLAG,
    "compressed": _FLAG,
}


def sensor_set(text: str) -> SensorSet:
    """Parses `teacher/<set>:<option>=<value>:…`, in which everything but the set is optional."""
    named, *settings = re.split(r":(?=\w+=)", text)
    plain = named.lower().removeprefix(TEACHER_PREFIX.lower())
    chosen = SENSOR_SETS[known_choice(plain, list(SENSOR_SETS), "sensor set")]
    given = dict(
        _option(setting, ("name", "stack", "keep", "goal", "compressed", *chosen.options)) for setting in settings
    )
    name, frames, keep = given.pop("name", chosen.name), given.pop("stack", chosen.frames), given.pop("keep", None)
    flags = {"is_goal": given.pop("goal", False), "shows_change": given.pop("change", False)}
    flags["is_compressed"] = given.pop("compressed", True)

    def read(game: Game, who: np.ndarray) -> np.ndarray:
        try:
            frame = chosen.read(game, who, **given)
            return frame if keep is None else frame.take(keep, axis=1 if frame.ndim == 4 else -1)
        except IndexError:
            raise Refusal(f"'{text}' names a position or a tag that the sensor lacks. Count from 0.") from None

    tags = tuple(TAG_NAMES[tag % len(TAG_NAMES)] for tag in given.get("tags", EVERY_TAG))  # `read` refuses others.

    def values(game: Game) -> Sequence[str]:
        names = tags if plain == "cells" else _NAMES[plain](game) if plain in _NAMES else ()
        return [names[place] for place in keep] if keep and names else names

    rays = replace(_RAYS[plain], **{**given, "tags": tags}) if plain in _RAYS and keep is None else None
    name = name if plain == named.lower() else TEACHER_PREFIX + name
    return replace(chosen, name=name, read=read, frames=frames, values=values, rays=rays, **flags)


def _option(setting: str, allowed: tuple[str, ...]) -> tuple[str, Any]:
    key, _, value = setting.partition("=")
    if key not in allowed:
        raise Refusal(f"This sensor has no option '{key}'.{did_you_mean(key, allowed)} It takes: {', '.join(allowed)}.")
    convert, wanted = _OPTIONS[key]
    try:
        return key, convert(value)
    except ValueError:
        raise Refusal(f"The sensor option {key} is '{value}'. Give {wanted}.") from None
