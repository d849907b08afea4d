"""Separates the sensors that the agent keeps from costs, and from privileged ones, which only the teacher reads."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace

from mlagents_transfer.errors import Refusal, did_you_mean
from mlagents_transfer.spec import COST_PREFIX, TEACHER_PREFIX, Sensor, labels, unity_order
from mlagents_transfer.storage.manifest import Manifest

_STACKING = r"^(?:StackingSensor_size\d+_)*"
_MARKED = re.compile(f"({_STACKING}){TEACHER_PREFIX}")


def unmarked(sensor: Sensor) -> Sensor:
    """Returns the sensor without the teacher prefix in its name."""
    return replace(sensor, name=_MARKED.sub(r"\1", sensor.name))


@dataclass(frozen=True)
class GameSensors:
    """All the sensors that the game sends, in its order. Its cost sensors are set apart, since no model reads them."""

    sensors: tuple[Sensor, ...]
    for_teacher: tuple[int, ...] = ()  # indices of the privileged sensors, starting with those in teacher_sensors
    channels_last: bool | None = False  # whether it sends uncompressed images as height, width, channels, if known
    costs: tuple[tuple[int, str], ...] = ()  # each cost sensor's place in the game's messages, and its name
    is_layout_stated: bool = False  # whether the config sets channels_last, which then holds for recordings too

    @staticmethod
    def of_saved(manifest: Manifest) -> "GameSensors":
        if not (data := manifest.transfer.get("wire")):
            return GameSensors(manifest.blueprint.spec.sensors)
        return GameSensors(tuple(map(Sensor.from_json, data["sensors"])), tuple(data["for_teacher"]))

    def with_layout(self, stated: bool | None, games: bool | None) -> "GameSensors":
        """Takes the config's channels_last, and the game's if one is connected."""
        return replace(self, channels_last=games if stated is None else stated, is_layout_stated=stated is not None)

    @property
    def kept(self) -> list[int]:
        return [index for index in range(len(self.sensors)) if index not in self.for_teacher]

    def places(self, indices: Iterable[int]) -> list[int]:
        """Returns where the game's messages hold these of the `sensors`."""
        free = [place for place in range(len(self.sensors) + len(self.costs)) if place not in dict(self.costs)]
        return [free[index] for index in indices]

    @property
    def cost_names(self) -> list[str]:
        return list(dict.fromkeys(name for _, name in self.costs))

    @property
    def kept_sensors(self) -> tuple[Sensor, ...]:
        return tuple(self.sensors[index] for index in self.kept)

    def in_old_order(self, indices: Iterable[int]) -> tuple[int, ...]:
        """Sorts sensors as the source saw them. Unity sorts by name, so adding the teacher prefix can move one."""
        as_sent = sorted(indices)
        if any(_MARKED.match(self.sensors[index].name) for index in as_sent):
            as_sent.sort(key=lambda index: unity_order(unmarked(self.sensors[index]).name))
        return tuple(as_sent)

    @property
    def teacher_sensors(self) -> list[Sensor]:
        return [self.sensors[index] for index in self.for_teacher]


def is_cost(sensor: Sensor, read: Collection[Sensor] = ()) -> bool:
    """A sensor that a saved model has `read` is an ordinary one, whatever its name."""
    return sensor.name.startswith(COST_PREFIX) and sensor not in read


def split_sensors(sent: Sequence[Sensor], named: Sequence[str] | None, read: Collection[Sensor] = ()) -> GameSensors:
    costs = tuple((place, sensor.name) for place, sensor in enumerate(sent) if is_cost(sensor, read))
    sensors = [sensor for sensor in sent if not is_cost(sensor, read)]
    if not sensors:
        raise Refusal("The agent has only cost sensors. Give it a Space Size in Behavior Parameters, or a sensor.")
    listed = [index for name in named or () for index in _find(name, sensors)]
    marked = [index for index, sensor in enumerate(sensors) if _MARKED.match(sensor.name)]
    for_teacher = dict.fromkeys([*listed, *GameSensors(tuple(sensors)).in_old_order(marked)])
    game_sensors = GameSensors(tuple(sensors), tuple(for_teacher), costs=costs)
    if not any(sensor.size for sensor in game_sensors.kept_sensors):
        raise Refusal(
            f"Every sensor ({', '.join(labels(sensors))}) is left to the teacher, so the agent has none of its own. "
            f"Add its new sensor. One that the agent keeps needs no {TEACHER_PREFIX} and no place in teacher_sensors."
        )
    return game_sensors


def _find(name: str, sensors: Sequence[Sensor]) -> list[int]:
    """Also accepts a name without the stacking prefix, since that is what Unity's Inspector shows."""
    known = labels(sensors)
    for names in (known, [sensor.name for sensor in sensors], [re.sub(_STACKING, "", label) for label in known]):
        found = [index for index, each in enumerate(names) if each == name]
        if len(found) == 1:
            return found
        if found:
            alike = ", ".join(known[index] for index in found)
            raise Refusal(f"teacher_sensors names '{name}', which could be any of: {alike}. Write those that you mean.")
    raise Refusal(
        f"teacher_sensors names '{name}', which is no sensor of the agent.{did_you_mean(name, known)} The agent has: "
        f"{', '.join(known)}. Leave the old sensor on the agent until it has taught, and then take it off the list."
    )
