"""The demonstrations that a config names, in the forms that GAIL, cloning and `success_examples` need."""

import functools
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from mlagents.trainers.buffer import AgentBuffer, BufferKey
from mlagents.trainers.trajectory import ObsUtil
from mlagents_envs.logging_util import get_logger

from mlagents_transfer.spec import Actions
from mlagents_transfer.storage.demo_file import DemoFile, DemoFolder, Unusable, demo_files
from mlagents_transfer.training.checks.memory_check import FLOAT, Need, hold
from mlagents_transfer.training.checks.memory_limits import tightest_limit
from mlagents_transfer.training.recordings.frames import FrameReader, as_floats
from mlagents_transfer.training.recordings.take import Take, frame_bytes, read_takes
from mlagents_transfer.transfer.matching.teacher_sensors import GameSensors

logger = get_logger(__name__)

Dated = tuple[tuple[Path, int], ...]  # files with the times of their last change, so that a cache notices one
FEWER_RECORDINGS = "Move some of the recordings away, or record with smaller sensors."
_WITHOUT_THEM = ", or remove `gail` and `behavioral_cloning`: a transfer keeps the skill without them"


@dataclass(frozen=True)
class Demonstrations:
    takes: list[Take]

    @staticmethod
    def find(typed: str, game_sensors: GameSensors, actions: Actions) -> "Demonstrations":
        """Loads the demonstrations, which may have been recorded with or without the teacher's privileged sensors."""
        label = f"`demo_path: {typed}`"
        return _read(label, _dated(typed, label), game_sensors, actions)

    def steps(self, sequence_length: int = 1, with_guesses: bool = False) -> AgentBuffer:
        """GAIL needs the guesses, or the end of an episode would tell the agent's play from the expert's."""
        steps = AgentBuffer()
        for take in self.takes:
            is_wanted = take.is_known | (take.is_guessed & with_guesses)
            columns = {
                BufferKey.CONTINUOUS_ACTION: take.steps["continuous"],
                BufferKey.DISCRETE_ACTION: take.steps["discrete"],
                BufferKey.DONE: take.steps["terminal"],
                **{ObsUtil.get_name_at(index): frames for index, frames in enumerate(take.frames)},
            }
            for episode in take.episodes:
                own, rows = AgentBuffer(), np.array(episode)[is_wanted[episode]]
                for key, column in columns.items():
                    if column[:1].size or not isinstance(key, BufferKey):
                        own[key].extend(as_floats(column[rows]))
                own.resequence_and_append(steps, training_length=sequence_length)
        return steps


def _dated(typed: str, label: str) -> Dated:
    return tuple((file, file.stat().st_mtime_ns) for file in demo_files(typed, label))


@functools.lru_cache(maxsize=2)  # The preflight check, GAIL and behavioural cloning all read the same files.
def _read(label: str, files: Dated, game_sensors: GameSensors, actions: Actions) -> Demonstrations:
    folder = DemoFolder((file for file, _ in files), label, _WITHOUT_THEM)
    records, values = sum(map(len, folder.files)), sum(each.size for each in game_sensors.kept_sensors)
    needs = [
        Need(f"its {records:,} recorded steps", sum(frame_bytes(each, game_sensors) for each in folder.files)),
        Need("ML-Agents' copy of them", FLOAT * records * values),
    ]
    hold(label, needs, tightest_limit(), FEWER_RECORDINGS)
    return Demonstrations(list(read_takes(folder, game_sensors, actions)))


def last_frames(typed: str, game_sensors: GameSensors) -> list[np.ndarray]:
    """Returns the last frame of each finished episode that `success_examples` names, as an array for each sensor.

    A file in which no episode ends gives its own last frame.
    """
    label = f"`success_examples: {typed}`"
    return _read_last_frames(label, _dated(typed, label), game_sensors)


@functools.lru_cache(maxsize=1)
def _read_last_frames(label: str, files: Dated, game_sensors: GameSensors) -> list[np.ndarray]:
    by_file = DemoFolder((file for file, _ in files), label).read_each(lambda file: _last_frames(file, game_sensors))
    return [np.concatenate(frames) for frames in zip(*by_file)]


def _last_frames(file: DemoFile, game_sensors: GameSensors) -> list[np.ndarray]:
    reader, every = FrameReader(file, game_sensors, None), range(len(file))
    ends = [number for number, record in zip(every, file.records(every)) if record.agent_info.done] or every[-1:]
    frames, faults = reader.frames(ends)
    if len(faults) == len(ends):
        raise Unusable("has an observation that is not a number in each last frame")
    if reader.layout_note:
        logger.info(f"In {file.path}, {reader.layout_note}.")
    return [as_floats(np.delete(each, list(faults), axis=0)) for each in frames]
