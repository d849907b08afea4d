"""Finds each of the source's sensors in the changed agent, as far as names, shapes and sensor_map can tell."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from mlagents_transfer.errors import Refusal, did_you_mean
from mlagents_transfer.spec import Sensor, labels
from mlagents_transfer.transfer.matching.map_lines import Entry, map_example
from mlagents_transfer.transfer.matching.match import Match, Unfit, Unplaced, are_kin, match_columns, plain_name
from mlagents_transfer.transfer.matching.teacher_sensors import unmarked


@dataclass
class SensorChanges:
    old: Sequence[Sensor]
    new: Sequence[Sensor]
    matches: list[Match] = field(default_factory=list)
    added: list[int] = field(default_factory=list)
    lost: dict[int, str] = field(default_factory=dict)  # old sensors that block loading the encoder, with the reason
    removed: list[int] = field(default_factory=list)  # old sensors that are gone, but do not block loading
    unplaced: list[tuple[int, int]] = field(default_factory=list)  # (old, new) pairs with an unknown column mapping
    rivals: list[tuple[int, int]] = field(default_factory=list)  # (old, new) pairs that may be a renamed sensor

    def distrusted(self) -> "SensorChanges":
        lost = dict.fromkeys(range(len(self.old)), "is not taken to mean what it did")
        return SensorChanges(self.old, self.new, added=list(range(len(self.new))), lost=lost)

    def without(self, dropped: Collection[int], why: str) -> "SensorChanges":
        """Returns the changes without the `dropped` new sensors. Their old ones count as lost, for the reason `why`."""
        places = {index: place for place, index in enumerate(i for i in range(len(self.new)) if i not in dropped)}
        return SensorChanges(
            self.old,
            [self.new[index] for index in places],
            [replace(match, new=places[match.new]) for match in self.matches if match.new in places],
            [places[index] for index in self.added if index in places],
            {**self.lost, **{match.old: why for match in self.matches if match.new in dropped}},
            self.removed,
        )


def _exactly(sensor: Sensor) -> Hashable:
    return sensor.name, sensor.shape


def _by_shape(sensor: Sensor) -> Hashable:
    return sensor.shape


# The rules are tried in order. Each gives a key, and pairs an old and a new sensor if no others share that key.
_RULES: list[Callable[[Sensor], Hashable]] = [
    _exactly,
    lambda sensor: (sensor.name, sensor.kind),
    lambda sensor: (plain_name(sensor), sensor.kind),
    lambda sensor: (re.sub(r"^ObservableAttribute:.*\.", ".", plain_name(sensor)), sensor.kind, sensor.width),
    lambda sensor: (sensor.rays, frozenset(sensor.values)) if sensor.is_named else object(),
]


def match_sensors(
    old: Sequence[Sensor],
    new: Sequence[Sensor],
    sensor_map: Mapping[str, Entry] | None = None,
    for_teacher: Collection[int] = (),
    left_over: Collection[int] = (),
) -> SensorChanges:
    """Privileged sensors (`for_teacher`) are matched first, except those `left_over` from the source's own teacher."""
    changes = SensorChanges(old, new)
    free_old, free_new = set(range(len(old))), set(range(len(new)))

    def pair(old_index: int, new_index: int, entry: Entry | None = None) -> None:
        free_old.remove(old_index)
        free_new.remove(new_index)
        try:
            changes.matches.append(match_columns(old, new, old_index, new_index, entry))
        except Unfit as reason:
            changes.lost[old_index] = f"became {new[new_index]}: {reason}"
            changes.added.append(new_index)
            if isinstance(reason, Unplaced):
                changes.unplaced.append((old_index, new_index))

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
    # A privileged sensor is an unchanged old sensor, so only the rules that require the same shape apply to it.
    same_shape: list[Callable[[Sensor], Hashable]] = [_exactly, _by_shape]

    def pair_by(rule: Callable[[Sensor], Hashable], candidates: set[int]) -> None:
        groups: dict[Hashable, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
        for side, (sensors, free) in enumerate([(old, free_old), (new, free_new & candidates)]):
            for index in sorted(free):
                groups[rule(unmarked(sensors[index]))][side].append(index)
        for olds, news in groups.values():
            # Sensors with the same name and shape are paired in the order in which the game sends them.
            if len(olds) == len(news) and (len(olds) == 1 or rule is _exactly):
                for old_index, new_index in zip(olds, news):
                    pair(old_index, new_index)

    def pair_lone(are_one: Callable[[Sensor, Sensor], bool]) -> None:
        pairs = [(was, now) for was in sorted(free_old) for now in free_new & kept if are_one(old[was], new[now])]
        for was, now in pairs:
            if sum(a == was or b == now for a, b in pairs) == 1:
                pair(was, now)

    for rule in same_shape:
        pair_by(rule, set(for_teacher).difference(left_over))
    for rule in _RULES:
        pair_by(rule, kept)
    pair_lone(are_kin)
    pair_lone(lambda was, now: was.shape == now.shape and not are_apart(was, now))
    for rule in same_shape:
        pair_by(rule, set(for_teacher))

    _account_for(changes, sorted(free_old), sorted(free_new), kept)
    changes.added = sorted([*changes.added, *free_new])
    changes.matches.sort(key=lambda match: match.new)
    return changes


def _account_for(changes: SensorChanges, gone: list[int], free: list[int], kept: Collection[int]) -> None:
    old, new = changes.old, changes.new
    for index in gone:
        possible = [each for each in free if not are_apart(old[index], new[each])]
        changes.rivals += [(index, each) for each in possible if each in kept and may_be(old[index], new[each])]
        if alike := [each for each in possible if new[each].shape == old[index].shape]:
            example = map_example(old, new, index, alike[0])
            doubt = (
                f"one of {len(alike)} of its shape. Say which" if len(alike) > 1 else f"{new[alike[0]]}. If so, say so"
            )
            changes.lost[index] = f"is gone, unless it is now {doubt}, as in {example}"
        elif len(gone) < len(old):
            changes.removed.append(index)
        else:
            changes.lost[index] = "is gone"


def are_apart(old: Sensor, new: Sensor) -> bool:
    """Whether the game's layouts show that they hold other values."""
    return old.is_named and new.is_named and not are_kin(old, new)


def may_be(old: Sensor, new: Sensor) -> bool:
    """Whether `new` could be `old` renamed. The sensor that CollectObservations fills cannot be renamed."""
    named_by_unity = any(plain_name(sensor) == "VectorSensor" for sensor in (old, new))
    return old.shape == new.shape or ((old.kind, old.is_grid) == (new.kind, new.is_grid) and not named_by_unity)


def sensor_index(label: str, sensors: Sequence[Sensor], owner: str) -> int:
    known = labels(sensors)
    if label not in known:
        raise Refusal(
            f"sensor_map names '{label}', which is no sensor of the {owner}.{did_you_mean(label, known)} "
            f"The {owner} has: {', '.join(known)}."
        )
    return known.index(label)
