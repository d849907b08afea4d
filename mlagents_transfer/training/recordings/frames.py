"""Reads the observations of a .demo file's records, as the agent would see them in the game."""

from collections.abc import Sequence

import numpy as np
from mlagents_envs.communicator_objects.observation_pb2 import NONE, ObservationProto
from mlagents_envs.exception import UnityObservationException
from mlagents_envs.rpc_utils import process_pixels

from mlagents_transfer.errors import Refusal
from mlagents_transfer.experience.columns import SHADES, are_shades
from mlagents_transfer.spec import Actions
from mlagents_transfer.storage.demo_file import DemoFile, Record, Recording, Unusable
from mlagents_transfer.training.host import pictures
from mlagents_transfer.training.recordings.layout import has_channels_last
from mlagents_transfer.transfer.matching.teacher_sensors import GameSensors, is_cost

SAMPLED_RECORDS = 64  # from which a layout is found


class FrameReader:
    def __init__(self, file: DemoFile, game_sensors: GameSensors, actions: Actions | None) -> None:
        """Without `actions`, the file may have been recorded with any."""
        self._file, self._shapes = file, [each.shape for each in file.header.sensors]
        self._kept = _own_sensors(file.header, game_sensors, actions)
        self.sensors = [file.header.sensors[place] for place in self._kept]
        self._channels_last, self.layout_note = self._layout(game_sensors)

    def _layout(self, game_sensors: GameSensors) -> tuple[bool, str | None]:
        """Returns whether uncompressed pictures have their channels last, and a phrase on that if there are any."""
        (first,) = self._file.records([0])
        raw = [place for place in self._kept if pictures.has_layout(first.agent_info.observations[place])]
        if not raw:
            return False, None
        found, how = game_sensors.channels_last, "as channels_last says"
        if not game_sensors.is_layout_stated:
            found, how = has_channels_last(self._sample(raw)), "as their pixels show"
        if found is None:
            found, how = game_sensors.channels_last, "if they are like the game's. Their pixels do not show it"
        if found is None:
            raise Refusal(
                f"{self._file.path} holds uncompressed pictures, and their pixels do not show in which order they "
                "were written. Name a --config that says it under `hyperparameters`: `channels_last: true` if they "
                "were recorded with com.unity.ml-agents 4.0.0 or earlier, and `channels_last: false` if with a later."
            )
        return found, f"the uncompressed pictures have their channels {'last' if found else 'first'}, {how}"

    def _sample(self, places: list[int]) -> list[np.ndarray]:
        numbers = np.unique(np.linspace(0, len(self._file) - 1, SAMPLED_RECORDS).astype(int))
        seen = [each.agent_info.observations for each in self._file.records(numbers) if self._has_the_sensors(each)]
        return [np.array([_values(each[place]) for each in seen]) for place in places]

    def _has_the_sensors(self, record: Record) -> bool:
        return [tuple(each.shape) for each in record.agent_info.observations] == self._shapes

    def frames(self, numbers: Sequence[int]) -> tuple[list[np.ndarray], dict[int, str]]:
        """Returns an array for each sensor, with pictures as bytes where they fit, and the fault of each unsound row.

        Such a row repeats the one before it.
        """
        kinds = [np.uint8 if each.kind == "camera" else np.float32 for each in self.sensors]
        stored = [np.zeros((len(numbers), *each.shape), kind) for each, kind in zip(self.sensors, kinds)]
        faults = {}
        for row, record in enumerate(self._file.records(numbers)):
            frames = self._frames_of(record) if self._has_the_sensors(record) else None
            if frames is None or not all(np.isfinite(each).all() for each in (*frames, record.agent_info.reward)):
                faults[row] = "other sensors" if frames is None else "an observation or a reward that is not a number"
                frames = [as_floats(each[max(row - 1, 0)]) for each in stored]
            for index, frame in enumerate(frames):
                if stored[index].dtype == np.uint8 and not are_shades(frame):
                    stored[index] = as_floats(stored[index])
                stored[index][row] = np.rint(frame * SHADES) if stored[index].dtype == np.uint8 else frame
        return stored, faults

    def _frames_of(self, record: Record) -> list[np.ndarray]:
        seen = [record.agent_info.observations[place] for place in self._kept]
        for picture in (each for each in seen if len(each.shape) == 3):
            pictures.correct(picture, self._channels_last)
        return list(map(_values, seen))


def as_floats(stored: np.ndarray) -> np.ndarray:
    return stored / np.float32(SHADES) if stored.dtype == np.uint8 else stored


def _values(seen: ObservationProto) -> np.ndarray:
    try:
        if seen.compression_type == NONE:
            return np.array(seen.float_data.data, np.float32).reshape(seen.shape)
        mapping = list(seen.compressed_channel_mapping)
        return process_pixels(seen.compressed_data, seen.shape[0], mapping).reshape(seen.shape)
    except (OSError, ValueError, UnityObservationException) as error:
        raise Unusable(f"holds an observation that cannot be read ({error})") from None


def _own_sensors(recorded: Recording, game_sensors: GameSensors, actions: Actions | None) -> list[int]:
    """Returns the indices of the agent's own sensors among the recorded ones, which may include a teacher's."""
    sensors, had = recorded.sensors, recorded.actions
    places = [place for place, each in enumerate(sensors) if not is_cost(each, game_sensors.sensors)]
    for now, kept in [
        (game_sensors.kept_sensors, range(len(game_sensors.kept))),
        (game_sensors.sensors, game_sensors.kept),
    ]:
        if actions in (had, None) and [sensors[place].shape for place in places] == [each.shape for each in now]:
            return [places[index] for index in kept]
    was, now_has = (f"; actions: {each}" if actions else "" for each in (had, actions))
    raise Unusable(
        "was recorded with another agent:"
        f"\n      recorded: {', '.join(map(str, sensors))}{was}"
        f"\n      now: {', '.join(map(str, game_sensors.kept_sensors))}{now_has}"
    )
