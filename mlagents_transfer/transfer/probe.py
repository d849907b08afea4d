"""Random play, kept with every checkpoint: the same play in a changed game shows how two encoders relate."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from mlagents_transfer.experience.chunk import Actor, Chunk
from mlagents_transfer.experience.rollout import Rollout
from mlagents_transfer.networks.encoder import Encoder
from mlagents_transfer.networks.graph import Graph

DEFAULT_STEPS = 3000
TRICKLE_SHARE = 0.1  # of the steps of a run that starts skilled, until its probe is whole


def default_probe_steps(max_steps: int) -> int:
    return min(DEFAULT_STEPS, max_steps // 20)


class Probe:
    def __init__(self, graph: Graph, steps: int, trickle: bool) -> None:
        """With `trickle`, a few agents at a time play whole episodes at random, and the others show their skill."""
        self.experience = Rollout(graph.blueprint.spec, graph.blueprint.sizes.memory_size, capacity=steps + steps // 4)
        self._steps = steps
        self._trickle = trickle
        self._played = 0
        self._allowance = 0.0  # steps that the trickle may take by now
        self._probing: dict[str, bool] = {}  # for each agent that is in an episode

    @property
    def is_whole(self) -> bool:
        return self._played >= self._steps

    def choose(self, agents: Sequence[str]) -> np.ndarray:
        """The rows of the agents that act at random now."""
        rows = np.flatnonzero(self._trickling(agents)) if self._trickle else np.arange(len(agents))
        rows = rows[: max(self._steps - self._played, 0)]
        self._played += len(rows)
        if self._trickle:
            self._allowance += TRICKLE_SHARE * len(agents) - len(rows)
        return rows

    def _trickling(self, agents: Sequence[str]) -> list[bool]:
        free = max(1, len(self._probing) // 4) - sum(self._probing.values())
        # Where episodes are long or endless, waiting for one to start would leave the run without a probe.
        overdue = self._allowance > self._steps / 4
        for agent in agents:
            starting = agent not in self._probing
            if not self._probing.setdefault(agent, False) and free > 0 and self._allowance > 0 and (starting or overdue):
                self._probing[agent] = True
                free -= 1
        return [self._probing[agent] for agent in agents]

    def end_episode(self, agent: str) -> None:
        self._probing.pop(agent, None)

    def observe(self, chunk: Chunk) -> None:
        for stretch in chunk.played_by(Actor.PROBE):
            self.experience.add(stretch)

    @torch.no_grad()
    def state(self, encoder: Encoder) -> dict[str, Tensor]:
        """The frames are kept too, since each later checkpoint needs the latents of its own encoder."""
        latents = [encoder(observations) for observations in self.experience.all_observations()]
        return {**self.experience.state(), "latent": torch.cat(latents) if latents else torch.zeros(0, 0)}

    def restore(self, state: dict[str, Tensor]) -> None:
        self.experience.restore(state)
        self._played = self.experience.steps
