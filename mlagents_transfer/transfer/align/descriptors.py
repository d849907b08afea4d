"""Descriptors: a sensor's frame as a short vector, computed by a fixed rule that needs no training."""

from collections.abc import Sequence

import torch
from torch import Tensor

from mlagents_transfer.experience.rollout import Rollout
from mlagents_transfer.spec import Sensor

PER_CHANNEL = 10  # descriptors of a camera
LEAST_VARIANCE = 1e-5  # about that of one of 255 shades


def descriptor_count(sensor: Sensor) -> int:
    return {"vector": sensor.size, "camera": PER_CHANNEL * sensor.shape[0], "entities": 3 * sensor.shape[-1]}[
        sensor.kind
    ]


def describe(sensors: Sequence[Sensor], observations: Sequence[Tensor]) -> Tensor:
    """Returns [rows, descriptors]. A NaN marks a removed value, and spreads to every descriptor that depends on it."""
    return torch.cat([_padded(_of(*pair), pair[0].frames) for pair in zip(sensors, observations)], dim=1)


def describe_play(sensors: Sequence[Sensor], play: Rollout) -> Tensor:
    return torch.cat([describe(sensors, frames) for frames in play.all_observations()])


def _of(sensor: Sensor, frames: Tensor) -> Tensor:
    if sensor.kind == "camera":
        return _of_pictures(frames, sensor.frames)
    return _of_entities(frames) if sensor.kind == "entities" else frames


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


def _of_pictures(pictures: Tensor, frames: int) -> Tensor:
    """For each channel: how much light it holds, where, and in what shape; then where it stands out, up and down.

    The first six are linear in the pixels. So a still background only shifts them, and a linear map can unmix colours.
    The others find a small thing of a rare colour, such as a far enemy, which moving walls would drown out.
    """
    y, x = torch.meshgrid([torch.linspace(-1, 1, side).to(pictures) for side in pictures.shape[2:]], indexing="ij")
    places = torch.stack([torch.ones_like(x), x, y, x * x, y * y, x * y], dim=2).flatten(0, 1) / x.numel()
    pixels = pictures.flatten(2)
    rarity = _whitened(pixels.unflatten(1, (frames, -1))).flatten(1, 2)
    sums = [each.relu().pow(3) @ places[:, :3] for each in (rarity, -rarity)]
    centres = [each[..., 1:] / (each[..., :1] + 1e-6) for each in sums]
    return torch.cat([pixels @ places, *centres], dim=2).flatten(1)


def _whitened(pixels: Tensor) -> Tensor:
    """Takes [..., channels, pixels]. Gives channels that are uncorrelated, and of spread 1, by the least change."""
    centred = pixels - pixels.mean(dim=-1, keepdim=True)
    variances, axes = torch.linalg.eigh((centred @ centred.mT).nan_to_num() / pixels.shape[-1])
    return (axes * (variances.relu() + LEAST_VARIANCE).rsqrt()[..., None, :]) @ axes.mT @ centred
