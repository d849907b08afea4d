"""One answer to the game, which each player of a transfer may change in its own rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from mlagents_transfer.networks.graph import Graph
from mlagents_transfer.objectives.imitation import Labels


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
