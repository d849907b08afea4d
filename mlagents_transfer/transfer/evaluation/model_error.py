"""How well the forward model foresees play that it has not learnt from."""

import numpy as np
import torch
from torch import Tensor, nn

from mlagents_transfer.experience.batch import Batch
from mlagents_transfer.experience.chunk import Chunk
from mlagents_transfer.experience.columns import batch_of
from mlagents_transfer.networks.graph import Graph

HORIZON = 5
STEPS_BETWEEN_LOOKS, MOST_STEPS_BETWEEN_LOOKS = 200, 1000
CLOSE_LOOKS = 100  # after which the model changes slowly
MEMORY = 0.95  # for each look


class WorldModel(nn.Module):
    """The parts of a graph that foresee, themselves and not copies."""

    def __init__(self, graph: Graph) -> None:
        super().__init__()
        self.encoder, self.action_encoder = graph.encoder, graph.action_encoder
        self.transition, self.reward = graph.forward, graph.reward

    @torch.no_grad()
    def misses(self, batch: Batch) -> np.ndarray:
        """The summed squared error of the model, unrolled from each sequence's first frame; and of standing still."""
        z, actions = self.encoder(batch.observations), self.action_encoder(batch.continuous, batch.discrete)
        first, *later = z.split(batch.width)
        foreseen, sums = first, z.new_zeros(2)
        for real, action, mask in zip(later, actions.split(batch.width), batch.mask.split(batch.width)):
            foreseen = self.transition(foreseen, action).mean
            sums += (torch.stack([foreseen, first]) - real).square().sum(dim=2) @ mask
        return sums.cpu().numpy()

    @torch.no_grad()
    def rewards(self, batch: Batch) -> Tensor | None:
        if self.reward is None:
            return None
        z = self.encoder([batch.now(frames) for frames in batch.observations])
        return self.reward(z, self.action_encoder(batch.continuous, batch.discrete))[0]


class ModelErrorTracker:
    """Looks at a chunk now and then, as it arrives and so before any update has seen it."""

    def __init__(self, graph: Graph) -> None:
        self._model, self._blueprint = WorldModel(graph), graph.blueprint
        self.sums = np.zeros(2)
        self._steps = self._looks = 0

    @property
    def error(self) -> float | None:
        """0 for a perfect model, and 1 for one that expects nothing to move."""
        return float(self.sums[0] / self.sums[1]) if self.sums[1] > 0 else None

    def observe(self, chunk: Chunk) -> bool:
        """Whether it looked."""
        self._steps += len(chunk)
        if self._steps < (STEPS_BETWEEN_LOOKS if self._looks < CLOSE_LOOKS else MOST_STEPS_BETWEEN_LOOKS):
            return False
        self._steps, self._looks = 0, self._looks + 1
        batch = batch_of(chunk, self._blueprint.spec, self._blueprint.sizes.memory_size, HORIZON)
        self.sums = MEMORY * self.sums + self._model.misses(batch)
        return True
