"""Corrects camera and grid observations, so that training sees the same image as a model running in Unity."""

import math
import re

import numpy as np
from mlagents_envs.communicator_objects.observation_pb2 import NONE, ObservationProto
from mlagents_envs.rpc_utils import PNG_HEADER

from mlagents_transfer.spec import Sensor

FIRST_WITH_CHANNELS_FIRST_SHAPES = (3, 0, 0)  # versions of com.unity.ml-agents
FIRST_WITH_CHANNELS_FIRST_VALUES = (4, 0, 1)  # fixed by ML-Agents pull request 6239


def is_older(package: str, than: tuple[int, int, int]) -> bool:
    """Returns False if `package` is not a version number, as with a player that was not built with Unity."""
    numbers = re.match(r"(\d+)\.(\d+)\.(\d+)", package)
    return numbers is not None and tuple(map(int, numbers.groups())) < than


def has_layout(seen: ObservationProto) -> bool:
    """Whether it is a picture whose values can come in two orders."""
    return seen.compression_type == NONE and len(seen.shape) == 3 and 1 < seen.shape[0] < math.prod(seen.shape)


def is_scrambled(picture: ObservationProto, channels_last: bool) -> bool:
    """`channels_last` says that the game sends uncompressed images in HWC order, though their shape says CHW."""
    return channels_last and has_layout(picture)


def missing_pngs(picture: ObservationProto) -> int:
    """Before package 4.1.0, a stack's frames from before the episode began are one black PNG each, though a frame of
    over three channels needs more."""
    frames = Sensor(picture.name, tuple(picture.shape)).frames
    if (wanted := len(picture.compressed_channel_mapping) // 3) <= frames or frames == 1:
        return 0
    return max(wanted - picture.compressed_data.count(PNG_HEADER), 0)


def correct(picture: ObservationProto, channels_last: bool) -> None:
    """Fixes the channel order, a single-tag grid's channel mapping, or a stack's missing PNGs, in place."""
    channels, height, width = picture.shape
    sensor = Sensor(picture.name, (channels, height, width))
    if is_scrambled(picture, channels_last) and len(picture.float_data.data) == sensor.size > 0:
        # Working on bytes is far faster than one value at a time. The packed floats are at the end of the message.
        packed = picture.float_data.SerializeToString()
        start = len(packed) - 4 * sensor.size
        values = np.frombuffer(packed, np.float32, offset=start).reshape(height, width, channels)
        picture.float_data.ParseFromString(packed[:start] + values.transpose(2, 0, 1).tobytes())
    elif picture.compression_type != NONE and sensor.is_grid and sensor.width == 1:
        # A single tag is in the PNG's red channel, which ML-Agents would average with the empty green and blue.
        picture.compressed_channel_mapping[:] = [each for frame in range(channels) for each in (frame, -1, -1)]
    elif missing := missing_pngs(picture):
        pngs = picture.compressed_data  # The oldest frame comes first, so the first of these is black.
        picture.compressed_data = pngs[: pngs.index(PNG_HEADER, 1)] * missing + pngs
