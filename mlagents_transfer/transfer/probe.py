"""Random play, kept with every checkpoint: the same play in a changed game shows how two encoders relate."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from mlagents_transfer.experience.chunk import Actor, Chunk
from mlagents_transfer.experience.rollout import Rollout
from mlagents_transfer.networks.encoder import Encoder
from mlagents_transfer.networks.graph import Graph
from mlagents_transfer.storage.frame_blocks import needs_blocks
from mlagents_transfer.transfer.evaluation.budgets import PROBING_AGENTS
from mlagents_transfer.transfer.evaluation.evaluator import Evaluator

DEFAULT_STEPS = 3000
TRICKLE_SHARE = 0.05  # of the steps of a run that starts skilled, until its probe is whole
OVERDUE_STEPS = 50


def default_probe_steps(max_steps: int) -> int:
    return min(DEFAULT_STEPS, max_steps // 20)


def probe_steps(asked: int | None, max_steps: int) -> int:
    return default_probe_steps(max_steps) if asked is None else asked


class Probe:
    def __init__(self, graph: Graph, steps: int, trickle: bool, is_set: bool = False) -> None:
        """With `trickle`, a few agents at a time play whole episodes at random, and the others show their skill.

        `is_set`: the config asks for these `steps`.
        """
        self.least_steps = steps if is_set else 0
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
        rows = np.flatnonzero(self._trickling(agents) if self._trickle else self._first_comers(agents))
        rows = rows[: max(self._steps - self._played, 0)]
        self._played += len(rows)
        if self._trickle:
            self._allowance += TRICKLE_SHARE * len(agents) - len(rows)
        return rows

    def choose_all(self, agents: Sequence[str]) -> np.ndarray:
        """For a method that needs random play now, even if the probe is whole."""
        self._played += len(agents)
        return np.arange(len(agents))

    def choose_episodes(self, agents: Sequence[str], evaluator: Evaluator) -> np.ndarray:
        """For a score of random play. An episode that a skilled player began would flatter it."""
        steps = evaluator.steps  # the source goes on playing too, or its own score would get no surer
        most = PROBING_AGENTS if 2 * steps[Actor.PROBE] <= steps.total() else 0
        rows = np.flatnonzero(self._first_comers(agents, most, may_interrupt=evaluator.is_endless))
        self._played = max(self._played, min(self._played + len(rows), DEFAULT_STEPS))
        return rows

    def note_playing(self, agents: Sequence[str]) -> None:
        """Where none of them is to be chosen."""
        self._probing.update(dict.fromkeys(agents, False))

    def _first_comers(
        self, agents: Sequence[str], most: int = PROBING_AGENTS, may_interrupt: bool = False
    ) -> list[bool]:
        free = most - sum(self._probing.values())
        for agent in agents:
            if agent not in self._probing or (may_interrupt and not self._probing[agent]):
                self._probing[agent], free = free > 0, free - 1
        return [self._probing[agent] for agent in agents]

    def _trickling(self, agents: Sequence[str]) -> list[bool]:
        starting = [agent for agent in agents if agent not in self._probing]
        self._probing.update(dict.fromkeys(starting, False))
        if self._allowance > 0:
            idle = [agent for agent, probing in self._probing.items() if not probing]
            busy = len(self._probing) - len(idle)
            # Where episodes are long or endless, none may start for ages. The youngest is then the least loss.
            overdue = idle[-1:] if self._allowance > OVERDUE_STEPS * (1 + busy) else []
            free = min(max(1, len(self._probing) // 4), PROBING_AGENTS) - busy
            if free > 0:
                self._probing.update(dict.fromkeys(starting[:free] or overdue, True))
        return [self._probing[agent] for agent in agents]

    def end_episode(self, agent: str) -> None:
        self._probing.pop(agent, None)

    def observe(self, chunk: Chunk) -> None:
        for stretch in chunk.played_by(Actor.PROBE):
            if self.experience.steps < self._played:
                self.experience.add(stretch)
        for stretch in chunk.played_by(Actor.SURVEY):
            if not self.is_whole:
                self.experience.add(stretch)
                self._played += len(stretch)

    @torch.no_grad()
    def state(self, encoder: Encoder) -> dict[str, Tensor]:
        """With the latents of its frames, unless those are so many that the game would have to wait for them."""
        if needs_blocks(state := self.experience.state()):
            return state
        latents = [encoder(observations) for observations in self.experience.all_observations()]
        return {**state, "latent": torch.cat(latents) if latents else torch.zeros(0, 0)}

    def restore(self, state: dict[str, Tensor]) -> None:
        self.experience.restore(state)
        self._played = self.experience.steps
