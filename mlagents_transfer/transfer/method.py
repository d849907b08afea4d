"""What a transfer method is. It knows nothing of the algorithm that trains beside it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from mlagents_transfer.experience.chunk import Actor, Chunk
from mlagents_transfer.networks.graph import Graph
from mlagents_transfer.transfer.column_check import OBSERVATIONS, ColumnCheck
from mlagents_transfer.transfer.probe import Probe


@dataclass
class Decisions:
    """The policy's answer to the agents that asked. A method may overwrite rows, and marks them in `actor`."""

    agents: Sequence[str]
    observations: list[np.ndarray]
    allowed: np.ndarray
    continuous: np.ndarray  # as the game gets it
    discrete: np.ndarray
    actor: np.ndarray


class Method:
    """As it stands, a fresh start. The class attributes shape the plan; the hooks run beside training."""

    summary: ClassVar[str] = "a fresh start"
    automatic: ClassVar[bool] = False  # whether `auto` may pick it
    needs: ClassVar[tuple[str, ...]] = ()  # parts without which it is pointless
    loads: ClassVar[tuple[str, ...]] = ()  # groups, where load_* is unset
    freezes: ClassVar[tuple[str, ...]] = ()  # groups, where train_* is unset
    attaches_model: ClassVar[bool] = False  # whether the forward and reward losses move the encoder

    def __init__(
        self, graph: Graph, trainable: frozenset[str], probe: Probe, check: ColumnCheck | None, seed: int
    ) -> None:
        self.graph = graph
        self.trainable = trainable
        self.probe = probe
        self.steps = 0
        self._check = check
        self._rng = np.random.default_rng([seed, 2])

    @property
    def is_checked(self) -> bool:
        """Until then, nothing is trained or saved."""
        return self._check is None

    def act(self, decisions: Decisions) -> None:
        if self.probe.is_whole:
            return
        rows = self.probe.choose(decisions.agents)
        decisions.actor[rows] = Actor.PROBE
        decisions.continuous[rows] = self._rng.uniform(-1, 1, decisions.continuous[rows].shape)
        lots = self._rng.random(decisions.allowed[rows].shape) + decisions.allowed[rows]
        first = 0
        for branch, size in enumerate(self.graph.blueprint.spec.actions.branches):
            decisions.discrete[rows, branch] = lots[:, first : first + size].argmax(axis=1)
            first += size

    def end_episode(self, agent: str) -> None:
        self.probe.end_episode(agent)

    def observe(self, chunk: Chunk) -> None:
        self.steps += len(chunk)
        self.probe.observe(chunk)
        if self._check is not None:
            self._check.observe([frames[:-1] for frames in chunk.observations])

    def update(self, final: bool = False) -> None:
        """The method's own work, between two of the game's steps. `final`: no more experience will come."""
        if self._check is not None and (final or self._check.seen >= OBSERVATIONS):
            self._check.conclude()
            self._check = None

    def may_train(self) -> frozenset[str]:
        """The parts that the algorithm may change now."""
        return self.trainable if self.is_checked else frozenset()

    def state(self) -> dict[str, Any]:
        """What resuming needs, as JSON."""
        return {"steps": self.steps}

    def restore(self, state: dict[str, Any]) -> None:
        self.steps = state["steps"]
