"""Finds each of the source's sensors, and each of their columns, in the changed agent."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from mlagents_transfer.errors import Refusal, did_you_mean
from mlagents_transfer.spec import Sensor, labels
from mlagents_transfer.transfer.teacher_sensors import unmarked


@dataclass(frozen=True)
class Match:
    new: int  # indices among the agent's and the source's sensors
    old: int
    columns: tuple[int | None, ...] | None  # for each column of a vector, the source's; None for other sensors
    change: str  # in words; empty when there is none
    guessed: bool


@dataclass
class SensorChanges:
    old: Sequence[Sensor]
    new: Sequence[Sensor]
    matches: list[Match] = field(default_factory=list)
    added: list[int] = field(default_factory=list)
    lost: dict[int, str] = field(default_factory=dict)  # an old sensor that has no usable match: why

    def without(self, dropped: Collection[int], why: str) -> "SensorChanges":
        """The changes for an agent that lacks some of the new sensors."""
        places = {index: place for place, index in enumerate(i for i in range(len(self.new)) if i not in dropped)}
        return SensorChanges(
            self.old,
            [self.new[index] for index in places],
            [replace(match, new=places[match.new]) for match in self.matches if match.new in places],
            [places[index] for index in self.added if index in places],
            {**self.lost, **{match.old: why for match in self.matches if match.new in dropped}},
        )


def frames_of(sensor: Sensor) -> int:
    stacking = re.match(r"StackingSensor_size(\d+)_", sensor.name)
    frames = int(stacking[1]) if stacking else 1
    return frames if frames > 0 and sensor.shape[0] % frames == 0 else 1


# In order. Each pairs the sensors that are alone with their key on both sides.
_RULES: list[Callable[[Sensor], Hashable]] = [
    lambda sensor: (sensor.name, sensor.shape),
    lambda sensor: (sensor.name, sensor.kind),
    lambda sensor: (re.sub(r"_size\d+", "", sensor.name), sensor.kind),
    lambda sensor: sensor.shape,
]


def match_sensors(
    old: Sequence[Sensor],
    new: Sequence[Sensor],
    sensor_map: Mapping[str, Mapping[str, Any]] | None = None,
    for_teacher: Collection[int] = (),
    left_over: Collection[int] = (),
) -> SensorChanges:
    """The sensors `for_teacher` get first pick, but for those that are `left_over` from the source's own teacher."""
    changes = SensorChanges(old, new)
    free_old, free_new = set(range(len(old))), set(range(len(new)))

    def pair(old_index: int, new_index: int, entry: Mapping[str, Any] | None = None) -> None:
        free_old.remove(old_index)
        free_new.remove(new_index)
        try:
            changes.matches.append(_match(old, new, old_index, new_index, entry))
        except _Unfit as reason:
            changes.lost[old_index] = f"became {new[new_index]}: {reason}"
            changes.added.append(new_index)

    for name, entry in (sensor_map or {}).items():
        new_index = sensor_index(name, new, "agent")
        if entry["from"] is None:
            free_new.remove(new_index)
            changes.added.append(new_index)
        elif (old_index := sensor_index(entry["from"], old, "source")) in free_old:
            pair(old_index, new_index, entry)
        else:
            raise Refusal(f"sensor_map takes two sensors from '{entry['from']}'. Keep one of the two entries.")

    kept = set(range(len(new))).difference(for_teacher)
    # A teacher's sensor is an old one as it was, so only the rules that keep the shape apply to it.
    same_shape = [_RULES[0], _RULES[-1]]
    rounds = [(set(for_teacher).difference(left_over), same_shape), (kept, _RULES), (set(for_teacher), same_shape)]
    for candidates, rule in ((candidates, rule) for candidates, rules in rounds for rule in rules):
        groups: dict[Hashable, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
        for side, (sensors, free) in enumerate([(old, free_old), (new, free_new & candidates)]):
            for index in sorted(free):
                groups[rule(unmarked(sensors[index]))][side].append(index)
        for olds, news in groups.values():
            # Twins of one name and shape keep their order on the wire.
            if len(olds) == len(news) and (len(olds) == 1 or rule is _RULES[0]):
                for old_index, new_index in zip(olds, news):
                    pair(old_index, new_index)

    for index in sorted(free_old):
        alike = [each for each in sorted(free_new) if new[each].shape == old[index].shape]
        changes.lost[index] = "is gone"
        if alike:
            example = map_example(old, new, index, alike[0])
            changes.lost[index] += f", unless it is now one of {len(alike)} of its shape. Say which, as in {example}"
    changes.added = sorted([*changes.added, *free_new])
    changes.matches.sort(key=lambda match: match.new)
    return changes


class _Unfit(Exception):
    """The old weights have no place in the new sensor."""


def sensor_index(label: str, sensors: Sequence[Sensor], owner: str) -> int:
    known = labels(sensors)
    if label not in known:
        raise Refusal(
            f"sensor_map names '{label}', which is no sensor of the {owner}.{did_you_mean(label, known)} "
            f"The {owner} has: {', '.join(known)}."
        )
    return known.index(label)


def stated_match(
    olds: Sequence[Sensor], news: Sequence[Sensor], old_index: int, new_index: int, entry: Mapping[str, Any]
) -> Match:
    """For an ONNX file's input, whose name tells nothing of stacking: it is taken to be stacked like the sensor."""
    old, new = olds[old_index], news[new_index]
    stacked = Sensor(f"StackingSensor_size{frames_of(new)}_{old.name}", old.shape) if frames_of(new) > 1 else old
    try:
        return _match([stacked], news, 0, new_index, entry)
    except _Unfit as reason:
        raise Refusal(
            f"sensor_map gives {new} to the source's input {old}, which it does not fit. Name another sensor."
        ) from reason


def _match(
    olds: Sequence[Sensor], news: Sequence[Sensor], old_index: int, new_index: int, entry: Mapping[str, Any] | None
) -> Match:
    old, new = olds[old_index], news[new_index]
    inserted, removed = (entry["inserted"], entry["removed"]) if entry else ([], [])
    if old.kind != "vector" and (inserted or removed):
        raise Refusal(f"sensor_map gives positions for {new}, but only a vector has them. Remove them.")
    if old.shape == new.shape and not (inserted or removed) and (entry or frames_of(old) == frames_of(new)):
        same = tuple(range(new.size)) if new.kind == "vector" else None
        renamed = old.name != unmarked(new).name
        return Match(new_index, old_index, same, f"was {old}" if renamed else "", guessed=renamed and not entry)
    if old.kind != "vector" or new.kind != "vector":
        raise _Unfit("only a vector can change its shape")
    frames = frames_of(new)
    if frames != frames_of(old):
        raise _Unfit("the number of stacked frames cannot change yet")

    old_width, new_width = old.size // frames, new.size // frames
    guessed = not (inserted or removed)
    if guessed:
        if new_width < old_width:
            raise _Unfit(f"values were removed. Say which, as in {map_example(olds, news, old_index, new_index)}")
        if "RayPerception" in new.name:
            raise _Unfit("a ray sensor does not grow at its end. If it only gained columns, list them in sensor_map")
        inserted = list(range(old_width, new_width))
    _check_positions(old, new, old_width, new_width, inserted, removed)

    kept = iter(sorted(set(range(old_width)).difference(removed)))
    frame = [None if position in inserted else next(kept) for position in range(new_width)]
    columns = tuple(None if column is None else n * old_width + column for n in range(frames) for column in frame)
    words = [f"new values at {spans(inserted)}"] if inserted else []
    words += [f"old values {spans(removed)} removed, and held at their mean"] if removed else []
    where = " in each frame" if frames > 1 else ""
    return Match(new_index, old_index, columns, f"was {old}; {'; '.join(words)}{where}", guessed)


def _check_positions(
    old: Sensor, new: Sensor, old_width: int, new_width: int, inserted: list[int], removed: list[int]
) -> None:
    for key, positions, sensor, width in [("inserted", inserted, new, new_width), ("removed", removed, old, old_width)]:
        if positions and positions[-1] >= width:
            raise Refusal(f"sensor_map has {key} position {positions[-1]}, but {sensor} has only 0 to {width - 1}.")
    if old_width - len(removed) + len(inserted) != new_width:
        raise Refusal(
            f"sensor_map does not add up for {new}: {old_width} old values, less {len(removed)} removed, plus "
            f"{len(inserted)} inserted, are not {new_width}. List every position that was inserted or removed."
        )


def map_example(olds: Sequence[Sensor], news: Sequence[Sensor], old_index: int, new_index: int) -> str:
    """A sensor_map line to paste, which puts any difference in length at the vector's end."""
    old_width, new_width = (sensor.size // frames_of(news[new_index]) for sensor in (olds[old_index], news[new_index]))
    entry = json.dumps(labels(olds)[old_index], ensure_ascii=False)
    if old_width != new_width:
        key = "inserted" if new_width > old_width else "removed"
        entry = f'{{from: {entry}, {key}: ["{spans(range(*sorted([old_width, new_width])))}"]}}'
    return f"`sensor_map: {{{json.dumps(labels(news)[new_index], ensure_ascii=False)}: {entry}}}`"


def spans(positions: Sequence[int]) -> str:
    """[0, 1, 2, 5] as '0-2, 5'."""
    firsts = [position for position in positions if position - 1 not in positions]
    lasts = [position for position in positions if position + 1 not in positions]
    return ", ".join(str(first) if first == last else f"{first}-{last}" for first, last in zip(firsts, lasts))
