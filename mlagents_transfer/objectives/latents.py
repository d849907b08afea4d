"""Encodes a batch once, for all of an update's losses."""

from dataclasses import dataclass

import torch
from torch import Tensor

from mlagents_transfer.experience.batch import Batch
from mlagents_transfer.networks.graph import Graph


@dataclass(frozen=True)
class Latents:
    """Each tensor has a row for each of the batch's frames."""

    z: Tensor  # the policy's input, both in training and in the exported model
    sampled: Tensor  # the critic's and the world model's input: z, or a sample if the encoder is variational
    target: Tensor  # has no gradient: z detached under reuse_encoder, otherwise the target encoder's output
    gaussian: tuple[Tensor, Tensor] | None  # a variational encoder's mean and log σ, before the tanh


def encode(graph: Graph, batch: Batch, reuse_encoder: bool, last_frames_learn: bool) -> Latents:
    """`last_frames_learn` says whether any loss backpropagates into the final frame of each sequence."""
    if last_frames_learn:
        mean, log_sigma = graph.encoder.gaussian(batch.observations)
    else:  # encoding the final frames without gradients saves up to half of the backward pass
        mean, log_sigma = graph.encoder.gaussian([batch.now(frames) for frames in batch.observations])
        with torch.no_grad():
            last_mean, last_log_sigma = graph.encoder.gaussian([each[-batch.width :] for each in batch.observations])
        mean = torch.cat([mean, last_mean])
        if log_sigma is not None and last_log_sigma is not None:
            log_sigma = torch.cat([log_sigma, last_log_sigma])
    z = torch.tanh(mean)
    with torch.no_grad():
        target = z.detach() if reuse_encoder else graph.target_encoder(batch.observations)
    if log_sigma is None:
        return Latents(z, z, target, None)
    return Latents(z, torch.tanh(mean + log_sigma.exp() * torch.randn_like(mean)), target, (mean, log_sigma))
