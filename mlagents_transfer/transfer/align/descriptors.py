"""Descriptors: a sensor's frame as a short vector, computed by a fixed rule that needs no training."""

from collections.abc import Sequence

import torch
from torch import Tensor

from mlagents_transfer.experience.rollout import Rollout
from mlagents_transfer.spec import Sensor

MOMENTS = 8  # of each of a camera's channels


def descriptor_count(sensor: Sensor) -> int:
    return {"vector": sensor.size, "camera": MOMENTS * sensor.shape[0], "entities": 3 * sensor.shape[-1]}[sensor.kind]


def describe(sensors: Sequence[Sensor], observations: Sequence[Tensor]) -> Tensor:
    """Returns [rows, descriptors]. A NaN marks a removed value, and spreads to every descriptor that depends on it."""
    readers = {"vector": lambda vector: vector, "entities": _of_entities, "camera": _of_pictures}
    descriptors = [
        _padded(readers[sensor.kind](frames), sensor.frames) for sensor, frames in zip(sensors, observations)
    ]
    return torch.cat(descriptors, dim=1)


def describe_play(sensors: Sequence[Sensor], play: Rollout) -> Tensor:
    return torch.cat([describe(sensors, frames) for frames in play.all_observations()])


def _padded(stack: Tensor, frames: int) -> Tensor:
    """Unity starts a stack with zeros, which would look like a jump, so the episode's first frame replaces them."""
    filled = list(stack.tensor_split(frames, dim=1))
    for index in reversed(range(frames - 1)):
        is_blank = ~stack[:, : (index + 1) * filled[index].shape[1]].any(dim=1, keepdim=True)
        filled[index] = torch.where(is_blank, filled[index + 1], filled[index])
    return torch.cat(filled, dim=1)


def _of_entities(lists: Tensor) -> Tensor:
    """The first entity, the sum of all, and their mean."""
    count = lists.any(dim=2).sum(dim=1, keepdim=True).clamp(min=1)
    return torch.cat([lists[:, 0], lists.sum(dim=1), lists.sum(dim=1) / count], dim=1)


def _of_pictures(pictures: Tensor) -> Tensor:
    """For each channel: how much light it holds, where, and in what shape; then the centre of its brightest parts.

    The first six are linear in the pixels. So a still background only shifts them, and a linear map can unmix colours.
    """
    y, x = torch.meshgrid([torch.linspace(-1, 1, side).to(pictures) for side in pictures.shape[2:]], indexing="ij")
    places = torch.stack([torch.ones_like(x), x, y, x * x, y * y, x * y], dim=2).flatten(0, 1) / x.numel()
    pixels = pictures.flatten(2)
    bright = (pixels - pixels.mean(dim=2, keepdim=True)).relu().square() @ places[:, :3]
    return torch.cat([pixels @ places, bright[..., 1:] / (bright[..., :1] + 1e-6)], dim=2).flatten(1)
