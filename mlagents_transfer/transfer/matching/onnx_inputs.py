"""Matches the inputs of an ONNX file to the agent's sensors. The file records only shapes, not sensor names."""

import itertools
import json
from collections.abc import Mapping, Sequence
from typing import Any

from mlagents_transfer.errors import Refusal
from mlagents_transfer.spec import Sensor, labels
from mlagents_transfer.storage.onnx.source import JOINED_VECTORS
from mlagents_transfer.transfer.matching.feeds import MISSING, Feed
from mlagents_transfer.transfer.matching.map_lines import Entry, at_the_end, entry_for, map_line
from mlagents_transfer.transfer.matching.match import Unfit, match_columns
from mlagents_transfer.transfer.matching.sensors import sensor_index
from mlagents_transfer.transfer.matching.teacher_sensors import GameSensors

MOST_VECTORS_TRIED = 16  # up to this many vector sensors, every subset is tried


def match_inputs(
    inputs: Sequence[Sensor], game_sensors: GameSensors, sensor_map: Mapping[str, Mapping[str, Any]] | None = None
) -> list[Feed]:
    feeds, free = _stated(inputs, game_sensors, sensor_map or {})
    for candidates in (game_sensors.for_teacher, game_sensors.kept):
        for index, wanted in enumerate(inputs):
            if index in feeds:
                continue
            pool = [each for each in candidates if each in free]
            twins = [each for each, sensor in enumerate(inputs) if sensor.shape == wanted.shape and each not in feeds]
            found = _candidates(wanted, game_sensors, pool, free)
            # Inputs of the same shape are matched in order, which is ambiguous if only some sensors are privileged.
            undecided = any(
                game_sensors.sensors[each].shape == wanted.shape
                for each in free.intersection(game_sensors.for_teacher) - set(pool)
            )
            if len(found) == len(twins) and not undecided:
                feeds.update(zip(twins, map(Feed, found)))
                free.difference_update(*found)
    for index in range(len(inputs)):
        if index not in feeds:
            raise Refusal(_advice(inputs, index, game_sensors, free))
    return [feeds[index] for index in range(len(inputs))]


def _stated(
    inputs: Sequence[Sensor], game_sensors: GameSensors, sensor_map: Mapping[str, Mapping[str, Any]]
) -> tuple[dict[int, Feed], set[int]]:
    free = set(range(len(game_sensors.sensors)))
    givers: dict[int, list[tuple[int, Mapping[str, Any]]]] = {}
    for name, entry in sensor_map.items():
        sensor = sensor_index(name, game_sensors.sensors, "agent")
        free.remove(sensor)
        if entry["from"] is not None:
            givers.setdefault(sensor_index(entry["from"], inputs, "source"), []).append((sensor, entry))
    feeds = {}
    for index, entries in givers.items():
        wanted, sensors = inputs[index], game_sensors.in_old_order(sensor for sensor, _ in entries)
        if any(entry["removed"] for _, entry in entries):
            raise _incomplete(wanted)
        if len(entries) == 1:
            feeds[index] = _stated_feed(wanted, game_sensors, *entries[0])
        elif wanted.name == JOINED_VECTORS and _fills(wanted, game_sensors, sensors):
            feeds[index] = Feed(sensors)
        else:
            named = " and ".join(str(game_sensors.sensors[sensor]) for sensor in sensors)
            raise Refusal(f"sensor_map gives {named} to the old model's input {wanted}, which they do not make up.")
    return feeds, free


def _stacked_like(wanted: Sensor, sensor: Sensor) -> Sensor:
    """Guesses an input's stacking, which ONNX does not record: whole frames of `sensor`, or else its stack size."""
    frames = wanted.columns // sensor.width if wanted.columns % sensor.width == 0 else sensor.frames
    return Sensor(f"StackingSensor_size{frames}_{wanted.name}", wanted.shape) if sensor.frames > 1 else wanted


def _stated_feed(wanted: Sensor, game_sensors: GameSensors, index: int, entry: Entry) -> Feed:
    sensor = game_sensors.sensors[index]
    old = _stacked_like(wanted, sensor)
    if sensor.frames > 1 and (entry["inserted"] or "rays" in entry):
        old = Sensor(f"StackingSensor_size{sensor.frames}_{wanted.name}", wanted.shape)
    try:
        feed = Feed.of(match_columns([old], game_sensors.sensors, 0, index, entry), old, sensor)
    except Unfit as reason:
        raise Refusal(
            f"sensor_map gives {sensor} to the old model's input {wanted}, which it does not fit. Name another sensor."
        ) from reason
    if MISSING in (feed.columns or ()):
        raise _incomplete(wanted)
    return feed


def _incomplete(wanted: Sensor) -> Refusal:
    return Refusal(
        f"sensor_map removes values from {wanted.name}, but an ONNX file needs all of its inputs. Keep the old "
        "values on the agent in a sensor of their own, and name that in teacher_sensors."
    )


def _fills(joined: Sensor, game_sensors: GameSensors, sensors: Sequence[int]) -> bool:
    chosen = [game_sensors.sensors[index] for index in sensors]
    return all(sensor.kind == "vector" for sensor in chosen) and sum(sensor.size for sensor in chosen) == joined.size


def _candidates(
    wanted: Sensor, game_sensors: GameSensors, pool: Sequence[int], free: set[int]
) -> list[tuple[int, ...]]:
    """Returns same-shape sensors or, for a joined input, sets of vectors (with all privileged ones) that fill it."""
    if wanted.name != JOINED_VECTORS:
        return [(index,) for index in pool if game_sensors.sensors[index].shape == wanted.shape]
    needed = [
        index for index in game_sensors.for_teacher if index in free and game_sensors.sensors[index].kind == "vector"
    ]
    others = [index for index in pool if game_sensors.sensors[index].kind == "vector" and index not in needed]
    counts = range(len(others) + 1) if len(others) <= MOST_VECTORS_TRIED else [0, len(others)]
    sets = (
        game_sensors.in_old_order([*needed, *some]) if some else tuple(needed)
        for count in counts
        for some in itertools.combinations(others, count)
    )
    return [each for each in sets if _fills(wanted, game_sensors, each)]


def _advice(inputs: Sequence[Sensor], index: int, game_sensors: GameSensors, free: set[int]) -> str:
    wanted, names = inputs[index], labels(game_sensors.sensors)
    candidates = _candidates(wanted, game_sensors, sorted(free), free)
    if len(candidates) > 1:
        listed = ", ".join(" + ".join(names[each] for each in candidate) for candidate in candidates)
        quoted = [json.dumps(names[each], ensure_ascii=False) for each in candidates[0]]
        return (
            f"The old model's input {wanted} could be any of: {listed}. Say which under hyperparameters, as in "
            f"`sensor_map: {{{', '.join(f'{name}: {wanted.name}' for name in quoted)}}}`. If the agent is to do "
            f"without that sensor, write `teacher_sensors: [{', '.join(quoted)}]` instead."
        )
    unused = [str(game_sensors.sensors[each]) for each in game_sensors.for_teacher if each in free]
    advice = (f"The teacher sensor {unused[0]} has the wrong shape. " if unused else "") + (
        f"No sensor of the agent is left for the old model's input {wanted}. The old model takes "
        f"{', '.join(map(str, inputs))}; the agent has {', '.join(map(str, game_sensors.sensors))}. "
        "Put the old sensor back as "
        "it was, and name it in teacher_sensors."
    )
    for each in sorted(free):
        sensor = game_sensors.sensors[each]
        if wanted.kind == sensor.kind == "camera":
            return f"{advice} If a camera only changed, say so, as in {map_line({names[each]: entry_for(wanted.name)})}"
        if wanted.kind == sensor.kind and sensor.size > wanted.size:
            old = _stacked_like(wanted, sensor)
            entry = entry_for(wanted.name, at_the_end(old.width, sensor.width), old.width)
            return f"{advice} If a vector only grew, say so, as in {map_line({names[each]: entry})}"
    return advice
