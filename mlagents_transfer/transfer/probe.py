"""Collects the random play that is saved with every checkpoint, as a baseline for scores and for aligning encoders."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from mlagents_transfer.experience.chunk import Actor, Chunk
from mlagents_transfer.experience.rollout import Rollout
from mlagents_transfer.networks.encoder import Encoder
from mlagents_transfer.networks.graph import Graph
from mlagents_transfer.scoring.budgets import PROBING_AGENTS
from mlagents_transfer.scoring.evaluator import Evaluator
from mlagents_transfer.storage.frame_blocks import needs_blocks

DEFAULT_STEPS = 3000
TRICKLE_SHARE = 0.05  # the share of steps that a skilled agent plays at random, until enough are collected
OVERDUE_STEPS = 50


def default_probe_steps(max_steps: int) -> int:
    return min(DEFAULT_STEPS, max_steps // 20)


def probe_steps(asked: int | None, max_steps: int) -> int:
    return default_probe_steps(max_steps) if asked is None else asked


class Probe:
    def __init__(self, graph: Graph, steps: int, trickle: bool, is_set: bool = False) -> None:
        """With `trickle`, only a few agents at a time play episodes at random, while the rest follow the policy.

        `is_set` says that `steps` comes from the config, and is not the default.
        """
        self.least_steps = steps if is_set else 0
        self.experience = Rollout(graph.blueprint.spec, graph.blueprint.sizes.memory_size, capacity=steps + steps // 4)
        self.inherited: Rollout | None = None  # the source's, where the sensors and actions are still the same
        self._steps = steps
        self._trickle = trickle
        self._played = 0
        self._allowance = 0.0  # random steps that TRICKLE_SHARE allows so far, less those already taken
        self._probing: dict[str, bool] = {}  # by agent, or by squad: whether it plays its current episode at random

    @property
    def is_whole(self) -> bool:
        return self._played >= self._steps

    def choose(self, agents: Sequence[str]) -> np.ndarray:
        """Returns the rows of the agents that act at random at this step."""
        rows = np.flatnonzero(self._trickling(agents) if self._trickle else self._first_comers(agents))
        rows = rows[: max(self._steps - self._played, 0)]
        self._played += len(rows)
        if self._trickle:
            self._allowance += TRICKLE_SHARE * len(agents) - len(rows)
        return rows

    def choose_all(self, agents: Sequence[str]) -> np.ndarray:
        """Chooses every agent, for a method that needs random play now, even if enough has been collected."""
        self._played += len(agents)
        return np.arange(len(agents))

    def choose_episodes(self, agents: Sequence[str], evaluator: Evaluator) -> np.ndarray:
        """Chooses agents for whole random episodes, since one that a skilled player began would inflate the score."""
        steps = evaluator.steps  # random play gets at most half, so that the source's score also gains precision
        most = PROBING_AGENTS if 2 * steps[Actor.PROBE] <= steps.total() else 0
        rows = np.flatnonzero(self._first_comers(agents, most, may_interrupt=evaluator.is_endless))
        self._played = max(self._played, min(self._played + len(rows), DEFAULT_STEPS))
        return rows

    def note_playing(self, agents: Sequence[str]) -> None:
        """Marks these agents as being in a non-random episode, so that none is chosen midway through it."""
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
        starting = [agent for agent in dict.fromkeys(agents) if agent not in self._probing]
        self._probing.update(dict.fromkeys(starting, False))
        if self._allowance > 0:
            idle = [agent for agent, probing in self._probing.items() if not probing]
            busy = len(self._probing) - len(idle)
            # If episodes are long or endless, none may start soon. The newest is then interrupted, which loses least.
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
        self._let_go_of_inherited()

    def _let_go_of_inherited(self) -> None:
        """A camera's can take hundreds of megabytes, so it is kept only for as long as a save would need it."""
        if self.inherited is not None and 2 * self.experience.steps >= self.inherited.steps:
            self.inherited = None

    @torch.no_grad()
    def state(self, encoder: Encoder) -> dict[str, Tensor]:
        """Returns the play with its latents. Those are left out if encoding so many frames would stall the game.

        A run that has gathered far less than its source hands the source's on, or a later `align` would lack it.
        """
        self._let_go_of_inherited()
        play = self.experience if self.inherited is None else self.inherited
        if needs_blocks(state := play.state()):
            return state
        latents = [encoder(observations) for observations in play.all_observations()]
        return {**state, "latent": torch.cat(latents) if latents else torch.zeros(0, 0)}

    def restore(self, state: dict[str, Tensor]) -> None:
        self.experience.restore(state)
        self._played = self.experience.steps
