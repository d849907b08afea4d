"""Makes a camera's or a grid's message hold the picture that Unity gives to a model in the game."""

import re

import numpy as np
from mlagents_envs.communicator_objects.observation_pb2 import NONE, ObservationProto

from mlagents_transfer.spec import Sensor

FIRST_WITH_CHANNELS_FIRST_SHAPES = (3, 0, 0)  # versions of com.unity.ml-agents
FIRST_WITH_CHANNELS_FIRST_VALUES = (4, 0, 1)  # since its pull request 6239


def is_older(package: str, than: tuple[int, int, int]) -> bool:
    """False for a player that is not Unity's, and gives no such version."""
    numbers = re.match(r"(\d+)\.(\d+)\.(\d+)", package)
    return numbers is not None and tuple(map(int, numbers.groups())) < than


def is_scrambled(picture: ObservationProto, channels_last: bool) -> bool:
    """`channels_last`: whether the game writes an uncompressed picture so, under a shape that says first."""
    return channels_last and picture.compression_type == NONE and picture.shape[0] > 1


def correct(picture: ObservationProto, channels_last: bool) -> None:
    """In place."""
    channels, height, width = picture.shape
    sensor = Sensor(picture.name, (channels, height, width))
    if is_scrambled(picture, channels_last) and len(picture.float_data.data) == sensor.size > 0:
        # As bytes, which is far faster than a value at a time. Packed floats stand at the message's end.
        packed = picture.float_data.SerializeToString()
        start = len(packed) - 4 * sensor.size
        values = np.frombuffer(packed, np.float32, offset=start).reshape(height, width, channels)
        picture.float_data.ParseFromString(packed[:start] + values.transpose(2, 0, 1).tobytes())
    elif picture.compression_type != NONE and sensor.is_grid and sensor.width == 1:
        # A lone tag is the PNG's red, which ML-Agents would average with an empty green and blue.
        picture.compressed_channel_mapping[:] = [each for frame in range(channels) for each in (frame, -1, -1)]
