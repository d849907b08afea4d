"""Encodes a batch once, for all of an update's losses."""

from dataclasses import dataclass
from enum import Enum

import torch
from torch import Tensor

from mlagents_transfer.experience.batch import Batch
from mlagents_transfer.networks.graph import Graph


@dataclass(frozen=True)
class Latents:
    """Each tensor has a row for each of the batch's frames."""

    raw: Tensor  # z before its squash
    z: Tensor  # the policy's input, both in training and in the exported model
    sampled: Tensor  # the world model's input: z, or a sample if the encoder is variational
    target: Tensor  # has no gradient: z detached under reuse_encoder, otherwise the target encoder's output
    gaussian: tuple[Tensor, Tensor] | None  # a variational encoder's mean and log σ, before the squash


class LastFrames(Enum):
    """What an update needs of the frames that end its sequences. They are up to half of a batch."""

    UNREAD, READ, LEARNT_FROM = range(3)


def encode(graph: Graph, batch: Batch, reuse_encoder: bool, last_frames: LastFrames) -> Latents:
    """The latents of last frames that are unread are 0."""
    if last_frames is LastFrames.LEARNT_FROM:
        mean, log_sigma = graph.encoder.gaussian(batch.observations)
    else:
        mean, log_sigma = graph.encoder.gaussian(batch.observations_now)
        last_mean = last_log_sigma = mean.new_zeros(batch.width, mean.shape[1])
        if last_frames is LastFrames.READ:
            with torch.no_grad():
                last_mean, spread = graph.encoder.gaussian([each[-batch.width :] for each in batch.observations])
            last_log_sigma = last_log_sigma if spread is None else spread
        mean = torch.cat([mean, last_mean])
        if log_sigma is not None:
            log_sigma = torch.cat([log_sigma, last_log_sigma])
    z = graph.encoder.squash(mean)
    with torch.no_grad():
        target = z.detach() if reuse_encoder else graph.target_encoder(batch.observations)
    if log_sigma is None:
        return Latents(mean, z, z, target, None)
    sampled = graph.encoder.squash(mean + log_sigma.exp() * torch.randn_like(mean))
    return Latents(mean, z, sampled, target, (mean, log_sigma))
