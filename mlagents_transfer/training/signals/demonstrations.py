"""Reads the .demo files that a config names, and keeps what the agent can learn from."""

import functools
import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias, TypeVar

import numpy as np
from google.protobuf.message import DecodeError
from mlagents.trainers.buffer import AgentBuffer
from mlagents.trainers.demo_loader import load_demonstration, make_demo_buffer
from mlagents_envs.base_env import BehaviorSpec
from mlagents_envs.communicator_objects.agent_info_action_pair_pb2 import AgentInfoActionPairProto
from mlagents_envs.exception import UnityObservationException
from mlagents_envs.logging_util import get_logger
from mlagents_envs.rpc_utils import steps_from_proto

from mlagents_transfer.errors import Refusal, did_you_mean
from mlagents_transfer.paths import find_path, tidied
from mlagents_transfer.spec import Actions, AgentSpec, Sensor
from mlagents_transfer.training.host import pictures
from mlagents_transfer.transfer.matching.teacher_sensors import GameSensors, is_cost

logger = get_logger(__name__)

Record: TypeAlias = AgentInfoActionPairProto
Dated = tuple[tuple[Path, int], ...]  # files with the times of their last change, so that a cache notices one
_Found = TypeVar("_Found")
_WITHOUT_THEM = ", or remove `gail` and `behavioral_cloning`: a transfer keeps the skill without them"


class _Unusable(Exception):
    """Says why a .demo file cannot be used, as a phrase to print after its name."""


@dataclass(frozen=True)
class Take:
    file: Path
    spec: BehaviorSpec  # as recorded
    records: list[Record]  # without the teacher's privileged sensors


def demo_files(typed: str, label: str) -> list[Path]:
    """`label` is how messages name what was `typed`."""
    if (path := find_path(typed)) is None:
        near = did_you_mean(tidied(typed).name, (each.name for each in tidied(typed).parent.glob("*.demo")))
        raise Refusal(f"{label} does not exist.{near} Name a .demo file, or a folder of them.")
    # The pattern skips the ._ files that macOS adds when it copies to another kind of file system.
    files = sorted(path.glob("[!.]*.demo")) if path.is_dir() else [path] * (path.suffix == ".demo")
    if not files:
        raise Refusal(
            f"{label} cannot be read, as it holds no .demo file. Name one that Unity's Demonstration "
            "Recorder wrote, or a folder of them."
        )
    return files


@dataclass(frozen=True)
class Demonstrations:
    spec: BehaviorSpec  # the agent's
    takes: list[Take]

    @staticmethod
    def find(typed: str, game_sensors: GameSensors, actions: Actions, is_in_config: bool = True) -> "Demonstrations":
        """Loads the demonstrations, which may have been recorded with or without the teacher's privileged sensors."""
        label = f"`demo_path: {typed}`" if is_in_config else f"'{typed}'"
        files = _dated(demo_files(typed, label))
        return _read(label, _WITHOUT_THEM if is_in_config else "", files, game_sensors, actions)

    def steps(self, sequence_length: int = 1) -> AgentBuffer:
        steps = AgentBuffer()
        for take in self.takes:
            own = make_demo_buffer(take.records, self.spec, sequence_length)
            own.resequence_and_append(steps, training_length=sequence_length)
        return steps


def _dated(files: list[Path]) -> Dated:
    return tuple((file, file.stat().st_mtime_ns) for file in files)


def _of_usable(label: str, way_out: str, files: Dated, read: Callable[[Path], _Found]) -> list[_Found]:
    """Reads each file. It warns of those that cannot be used, and refuses if that leaves none."""
    found, skipped = [], []
    for file, _ in files:
        try:
            found.append(read(file))
        except _Unusable as fault:
            skipped.append(f"\n  - {file} {fault}")
    if not found:
        raise Refusal(f"{label} holds nothing to learn from:{''.join(skipped)}\nRecord it again{way_out}.")
    if skipped:
        logger.warning(f"These demonstrations are skipped. Record them again, or delete them:{''.join(skipped)}")
    return found


@functools.lru_cache(maxsize=2)  # The preflight check, GAIL and behavioural cloning all read the same files.
def _read(label: str, way_out: str, files: Dated, game_sensors: GameSensors, actions: Actions) -> Demonstrations:
    spec = AgentSpec(game_sensors.kept_sensors, actions).to_host()
    found = _of_usable(label, way_out, files, lambda file: _take(file, spec, game_sensors, actions))
    left_out = [f"\n  - {take.file}: {fault}" for take, faults in found for fault in faults]
    if left_out:
        logger.warning(
            "These steps of the demonstrations are left out. Check what the agent's Heuristic writes: each branch "
            f"takes a number from 0 to its size less one.{''.join(left_out)}"
        )
    return Demonstrations(spec, [take for take, _ in found])


def _load(file: Path) -> tuple[BehaviorSpec, list[Record]]:
    try:
        recorded, records, _ = load_demonstration(str(file))
    except OSError as error:
        raise _Unusable(f"cannot be read ({error.strerror})") from None
    except (ValueError, RuntimeError, IndexError, DecodeError):
        raise _Unusable("is empty, or cannot be read: its recording may have been cut off") from None
    if len(records) < 2:
        raise _Unusable("is empty: it holds no whole step")
    return recorded, records


def _take(file: Path, spec: BehaviorSpec, game_sensors: GameSensors, actions: Actions) -> tuple[Take, list[str]]:
    """Reads one file, and also returns a line of text for each kind of invalid step that was dropped."""
    recorded, records = _load(file)
    kept, sound, faults, ended = _own_sensors(recorded, game_sensors, actions), [], Counter[str](), False
    shapes = [tuple(each.shape) for each in recorded.observation_specs]
    for record in records:
        ended |= record.agent_info.done  # a record that is left out may be the one that ends an episode
        is_step = record is not records[-1]  # The last record is only a next observation, and may have no action.
        if fault := _sensor_fault(record, shapes) or (is_step and _action_fault(record, actions)):
            faults[fault] += 1
        else:
            sound.append(_as_the_agent_sees(record, kept, game_sensors.channels_last))
            sound[-1].agent_info.done, ended = ended, False
    lines = [f"{count:,} of {len(records) - 1:,} steps have {fault}" for fault, count in faults.most_common()]
    if len(sound) < 2:
        raise _Unusable(f"has no sound step: {'; '.join(lines)}")
    try:
        make_demo_buffer(sound[:2], spec, 1)
    except (OSError, UnityObservationException) as error:
        raise _Unusable(f"holds a picture that cannot be read ({error})") from None
    return Take(file, recorded, sound), lines


def _own_sensors(recorded: BehaviorSpec, game_sensors: GameSensors, actions: Actions | None) -> list[int]:
    """Returns the indices of the agent's own sensors among the recorded ones. Without `actions`, any will do."""
    sensors, had = list(map(Sensor.from_host, recorded.observation_specs)), Actions.from_host(recorded.action_spec)
    places = [place for place, each in enumerate(sensors) if not is_cost(each, game_sensors.sensors)]
    for now, kept in [
        (game_sensors.kept_sensors, range(len(game_sensors.kept))),
        (game_sensors.sensors, game_sensors.kept),
    ]:
        if actions in (had, None) and [sensors[place].shape for place in places] == [each.shape for each in now]:
            return [places[index] for index in kept]
    was, now_has = (f"; actions: {each}" if actions else "" for each in (had, actions))
    raise _Unusable(
        "was recorded with another agent:"
        f"\n      recorded: {', '.join(map(str, sensors))}{was}"
        f"\n      now: {', '.join(map(str, game_sensors.kept_sensors))}{now_has}"
    )


def recorded_action(record: Record, actions: Actions) -> tuple[Sequence[float], Sequence[float]]:
    """Returns the continuous and the discrete actions."""
    continuous, discrete = record.action_info.continuous_actions, record.action_info.discrete_actions
    if not (continuous or discrete):  # The deprecated field holds either continuous or discrete actions.
        older = record.action_info.vector_actions_deprecated
        return (older, ()) if actions.continuous else ((), older)
    return continuous, discrete


def _action_fault(record: Record, actions: Actions) -> str | None:
    continuous, discrete = recorded_action(record, actions)
    if (len(continuous), len(discrete)) != (actions.continuous, len(actions.branches)):
        return "another number of actions"
    for branch, (option, size) in enumerate(zip(discrete, actions.branches)):
        if not 0 <= option < size:
            return f"the value {option:g} in branch {branch}, whose size is {size}"
    return None if all(map(math.isfinite, continuous)) else "a continuous action that is not a number"


def _sensor_fault(record: Record, shapes: list[tuple[int, ...]]) -> str | None:
    seen = record.agent_info.observations
    if [tuple(each.shape) for each in seen] != shapes:
        return "other sensors"
    total = sum(sum(each.float_data.data) for each in seen) + record.agent_info.reward
    return None if math.isfinite(total) else "an observation or a reward that is not a number"


def _as_the_agent_sees(record: Record, kept: list[int], channels_last: bool) -> Record:
    """Drops privileged sensors and corrects images. A .demo has no package version, so the game's is assumed."""
    seen = record.agent_info.observations
    for index in reversed(range(len(seen))):
        if index not in kept:
            del seen[index]
        elif len(seen[index].shape) == 3:
            pictures.correct(seen[index], channels_last)
    return record


def last_frames(typed: str, game_sensors: GameSensors) -> list[np.ndarray]:
    """Returns the last frame of each finished episode that `success_examples` names, as an array for each sensor.

    A file in which no episode ends gives its own last frame.
    """
    label = f"`success_examples: {typed}`"
    return _read_last_frames(label, _dated(demo_files(typed, label)), game_sensors)


@functools.lru_cache(maxsize=1)
def _read_last_frames(label: str, files: Dated, game_sensors: GameSensors) -> list[np.ndarray]:
    by_file = _of_usable(label, "", files, lambda file: _last_frames(file, game_sensors))
    return [np.concatenate(frames) for frames in zip(*by_file)]


def _last_frames(file: Path, game_sensors: GameSensors) -> list[np.ndarray]:
    recorded, records = _load(file)
    kept, shapes = (
        _own_sensors(recorded, game_sensors, None),
        [tuple(each.shape) for each in recorded.observation_specs],
    )
    ends = [each for each in records if each.agent_info.done] or records[-1:]
    if not (ends := [each for each in ends if not _sensor_fault(each, shapes)]):
        raise _Unusable("has an observation that is not a number in each last frame")
    ends[-1].agent_info.done = True
    seen = [_as_the_agent_sees(each, kept, game_sensors.channels_last).agent_info for each in ends]
    try:
        return steps_from_proto(seen, AgentSpec(game_sensors.kept_sensors, Actions()).to_host())[1].obs
    except (OSError, UnityObservationException) as error:
        raise _Unusable(f"holds a picture that cannot be read ({error})") from None
