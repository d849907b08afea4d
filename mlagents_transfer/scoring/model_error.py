"""Measures the forward model's prediction error on play that it has not been trained on."""

import numpy as np
import torch
from torch import nn

from mlagents_transfer.experience.batch import Batch
from mlagents_transfer.experience.chunk import Chunk
from mlagents_transfer.experience.columns import batch_of
from mlagents_transfer.networks.graph import Graph

HORIZON = 5
STEPS_BETWEEN_LOOKS, MOST_STEPS_BETWEEN_LOOKS = 200, 1000
CLOSE_LOOKS = 100  # after this many measurements the model changes slowly, so they are taken less often
MEMORY = 0.95  # the decay of the running sums at each measurement


class WorldModel(nn.Module):
    """A view of a graph's encoders and forward model. It shares their weights."""

    def __init__(self, graph: Graph) -> None:
        super().__init__()
        self.encoder, self.action_encoder = graph.encoder, graph.action_encoder
        self.transition = graph.forward

    @torch.no_grad()
    def misses(self, batch: Batch) -> np.ndarray:
        """Returns the summed squared errors of the unrolled model and of a baseline that predicts no change."""
        z, actions = self.encoder(batch.observations), self.action_encoder(batch.continuous, batch.discrete)
        first, *later = z.split(batch.width)
        foreseen, sums = first, z.new_zeros(2)
        for real, action, mask in zip(later, actions.split(batch.width), batch.mask.split(batch.width)):
            foreseen = self.transition(foreseen, action).mean
            sums += (torch.stack([foreseen, first]) - real).square().sum(dim=2) @ mask
        return sums.cpu().numpy()


class ModelErrorTracker:
    """Measures the error on an occasional chunk as it arrives, before any update has trained on it."""

    def __init__(self, graph: Graph) -> None:
        self._model, self._blueprint = WorldModel(graph), graph.blueprint
        self.sums = np.zeros(2)
        self._steps = self._looks = 0

    @property
    def error(self) -> float | None:
        """The relative error, which is 0 for a perfect model and 1 for one that predicts no change."""
        return float(self.sums[0] / self.sums[1]) if self.sums[1] > 0 else None

    def observe(self, chunk: Chunk) -> bool:
        """Returns whether this chunk was measured."""
        self._steps += len(chunk)
        if self._steps < (STEPS_BETWEEN_LOOKS if self._looks < CLOSE_LOOKS else MOST_STEPS_BETWEEN_LOOKS):
            return False
        self._steps, self._looks = 0, self._looks + 1
        batch = batch_of(chunk, self._blueprint.spec, self._blueprint.sizes.memory_size, HORIZON)
        self.sums = MEMORY * self.sums + self._model.misses(batch)
        return True
