"""What a transfer method is: the parts that it loads, the stages that it goes through, and hooks of its own."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from mlagents_transfer.experience.chunk import Chunk
from mlagents_transfer.networks.graph import Graph
from mlagents_transfer.objectives.imitation import Labels
from mlagents_transfer.transfer.matching.column_check import ColumnCheck
from mlagents_transfer.transfer.probe import Probe


@dataclass
class Decisions:
    """The policy's answer to the agents that asked. A stage may overwrite rows, and marks them in `actor`."""

    agents: Sequence[str]
    observations: list[np.ndarray]  # all that the game sent, a teacher's sensors included
    allowed: np.ndarray
    continuous: np.ndarray  # as the game gets it
    discrete: np.ndarray
    actor: np.ndarray
    label: np.ndarray  # `label_size` numbers for each agent, which come back with the step in a chunk
    squads: Sequence[str] = ()  # Team-mates share a key, and should get the same actor. A lone agent's is its own id.

    def __post_init__(self) -> None:
        self.squads = self.squads or self.agents
        self.entrant = np.zeros(len(self.agents))

    def play_at_random(self, rows: np.ndarray, graph: Graph, rng: np.random.Generator) -> None:
        self.continuous[rows] = rng.uniform(-1, 1, self.continuous[rows].shape)
        self.discrete[rows] = graph.blueprint.spec.actions.random_choices(self.allowed[rows], rng)

    def play_by(self, labels: np.ndarray, rows: np.ndarray, graph: Graph, rng: np.random.Generator) -> None:
        """Samples the actions of these rows from a teacher's labels, which have a row for every agent."""
        actions = graph.blueprint.spec.actions
        wanted = Labels.cut(torch.from_numpy(labels[rows]), actions)
        self.continuous[rows] = rng.normal(wanted.action.numpy(), wanted.spread.numpy()).clip(-1, 1)
        lots = wanted.chances.numpy() / rng.exponential(size=wanted.chances.shape)
        self.discrete[rows] = actions.highest(lots, self.allowed[rows])


class Method:
    """As it stands, this is a fresh start. The methods that ship only set the class attributes.

    The hooks are for what has to go on through all of the stages. Each is called after the stage's own.
    """

    summary: ClassVar[str] = "a fresh start"  # for the plan, in a game developer's words
    stages: ClassVar[tuple[str, ...]] = ("training",)  # by their names in stages/table.py
    automatic: ClassVar[bool] = False  # whether `auto` may pick it
    needs: ClassVar[tuple[str, ...]] = ()  # the parts without which it is pointless
    loads: ClassVar[tuple[str, ...]] = ()  # groups of parts, where load_* is unset
    freezes: ClassVar[tuple[str, ...]] = ()  # groups of parts, where train_* is unset
    attaches_model: ClassVar[bool] = False  # whether the forward and reward losses train the encoder
    teaches: ClassVar[bool] = False  # whether the source plays, so that its sensors are needed and its parts are not
    fits: ClassVar[bool] = False  # whether it finds the source's latent without the source's sensors

    behavior = ""
    label_size = 0

    def __init__(
        self, graph: Graph, trainable: frozenset[str], probe: Probe, check: ColumnCheck | None, seed: int
    ) -> None:
        self.graph, self.trainable, self.probe = graph, trainable, probe
        self.check = check  # until the first observations have been held against the source's
        self.steps = 0
        self.curves: dict[str, float] = {}  # metrics, until the trainer takes them
        self._rng = np.random.default_rng([seed, 2])

    def act(self, decisions: Decisions) -> None:
        """May overwrite the actions that go to the game."""

    def end_episode(self, agent: str) -> None:
        """Is called at the moment when it ends, which is before its last chunk arrives."""

    def observe(self, chunk: Chunk) -> None:
        self.steps += len(chunk)

    def update(self, final: bool = False) -> None:
        """Is called between two of the game's steps. With `final`, no more experience will come."""

    def may_train(self) -> frozenset[str]:
        """The parts that the algorithm may change now. The stage may hold back more."""
        return self.trainable if self.check is None else frozenset()

    def state(self) -> dict[str, Any]:
        """What resuming needs, as JSON."""
        return {"steps": self.steps}

    def parts(self) -> dict[str, dict[str, Tensor]]:
        """What resuming needs, as tensors."""
        return {}

    def restore(self, state: dict[str, Any]) -> None:
        self.steps = state["steps"]
