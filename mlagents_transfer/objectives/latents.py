"""Encodes a batch once, for all of an update's losses."""

from dataclasses import dataclass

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

    def narrowed(self, batch: Batch, width: int) -> "Latents":
        """Returns those of `batch.narrowed(width)`, with no gradient."""
        z, sampled, target = (batch.leading(each.detach(), width) for each in (self.z, self.sampled, self.target))
        return Latents(z, z, sampled, target, None)


def encode(
    graph: Graph, batch: Batch, reuse_encoder: bool, last_frames_learn: bool, read: int | None = None
) -> Latents:
    """`last_frames_learn` says whether any loss backpropagates into the final frame of each sequence. If none does,
    only the first `read` sequences' final frames are encoded, and the others' latents are 0."""
    if last_frames_learn:
        mean, log_sigma = graph.encoder.gaussian(batch.observations)
    else:  # encoding the final frames without gradients saves up to half of the backward pass
        mean, log_sigma = graph.encoder.gaussian([batch.now(frames) for frames in batch.observations])
        with torch.no_grad():
            last_frames = [each[-batch.width :][:read] for each in batch.observations]
            last_mean, last_log_sigma = graph.encoder.gaussian(last_frames)
        unread = mean.new_zeros(batch.width - len(last_mean), mean.shape[1])
        mean = torch.cat([mean, last_mean, unread])
        if log_sigma is not None and last_log_sigma is not None:
            log_sigma = torch.cat([log_sigma, last_log_sigma, unread])
    z = graph.encoder.squash(mean)
    with torch.no_grad():
        target = z.detach() if reuse_encoder else graph.target_encoder(batch.observations)
    if log_sigma is None:
        return Latents(mean, z, z, target, None)
    sampled = graph.encoder.squash(mean + log_sigma.exp() * torch.randn_like(mean))
    return Latents(mean, z, sampled, target, (mean, log_sigma))
