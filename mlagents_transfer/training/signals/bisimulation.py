"""The bisimulation loss's state between updates: its own Adam optimizer, and the scale of its target."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from mlagents_transfer.experience.batch import Batch
from mlagents_transfer.networks.adam import NamedAdam, gradients_of
from mlagents_transfer.networks.graph import Graph
from mlagents_transfer.objectives.bisimulation import bisimulation_loss, reward_scale, shuffled_pairs
from mlagents_transfer.objectives.latents import Latents
from mlagents_transfer.objectives.masking import masked_mean

MEAN_DISTANCE = 0.4  # the target's mean per latent dimension. Uniformly spread latents would be 0.67 apart.
MOST_GAMMA = 0.9  # With a higher discount the target is almost all bootstrapped from the latent, and drifts.
MEANS_MEMORY = 50  # the horizon of the running means, in updates
BISIMULATION = "bisimulation"


class Bisimulation:
    def __init__(self, graph: Graph, gamma: float) -> None:
        self._graph, self._gamma = graph, min(gamma, MOST_GAMMA)
        # A separate Adam makes this loss move the encoder as much as the RL loss does, whatever their scales.
        self._adam = NamedAdam({"encoder": graph.encoder})
        self._means, self._updates = torch.zeros(2), torch.zeros(())  # mean reward and next-latent distances

    def findings(self, batch: Batch, latents: Latents) -> dict[Any, Tensor]:
        """Returns the loss, and the gradients and running means that `step` needs. It has no side effects."""
        pairs = shuffled_pairs(self._graph, batch, latents)
        seen = torch.stack([masked_mean(pairs.now, pairs.mask), masked_mean(pairs.later, pairs.mask)])
        means = self._means.lerp(seen, 1 / (self._updates + 1).clamp(max=MEANS_MEMORY))
        scale = reward_scale(means[0], means[1], self._gamma, MEAN_DISTANCE * latents.z.shape[1])
        loss = bisimulation_loss(pairs, scale, self._gamma)
        pulls = gradients_of(loss, self._adam.learning, retain_graph=True)
        return {
            "bisimulation_loss": loss,
            BISIMULATION: means,
            **{(BISIMULATION, key): each for key, each in pulls.items()},
        }

    def step(self, findings: Mapping[Any, Tensor], rates: Mapping[str, float]) -> None:
        pulls = {key[1]: each for key, each in findings.items() if isinstance(key, tuple)}
        self._adam.step(rates, pulls)
        if findings[BISIMULATION].isfinite().all():
            self._means.copy_(findings[BISIMULATION])
            self._updates += 1

    def state(self) -> dict[str, Tensor]:
        own = {f"{BISIMULATION}/means": self._means, f"{BISIMULATION}/updates": self._updates} if self._updates else {}
        return {**self._adam.state(BISIMULATION), **own}

    def restore(self, state: Mapping[str, Tensor]) -> None:
        self._adam.restore(BISIMULATION, state)
        for name, own in [("means", self._means), ("updates", self._updates)]:
            own.copy_(state.get(f"{BISIMULATION}/{name}", own))
