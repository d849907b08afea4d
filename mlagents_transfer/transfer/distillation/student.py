"""Fits the agent's encoder and policy to the teacher's labels."""

import numpy as np
import torch
from torch import Tensor

from mlagents_transfer.experience.chunk import Chunk
from mlagents_transfer.experience.columns import NO_ROW, to_tensor
from mlagents_transfer.experience.replay import Replay
from mlagents_transfer.networks.graph import Graph
from mlagents_transfer.objectives.imitation import Labels, blind_errors, imitation_errors, imitation_loss
from mlagents_transfer.transfer.fitter import Fitter

MOST_ROWS, MOST_VALUES = 50_000, 500_000_000  # limits of the replay buffer: steps, and observation values
BATCH = 64
RATE = 3e-3
# Adam's first steps move every weight by the whole rate, however faint its gradient. Behind a magnified picture, that
# sets the student back for thousands of steps, so its rate rises over these. Other students gain nothing by it.
RAMP_UPDATES = 100
UPDATES_PER_STEP = 0.5
EAGER_STEPS = 2000  # after these, the learning rate and the updates per step decay as 1/√steps
MOST_UPDATES_AT_ONCE = 32  # limited because the game is blocked during updates


class Student:
    def __init__(self, graph: Graph, parts: frozenset[str], label_size: int, sequence_length: int, seed: int) -> None:
        self._graph, self._parts, self._length = graph, parts, sequence_length
        spec = graph.blueprint.spec
        capacity = int(np.clip(MOST_VALUES // sum(sensor.size for sensor in spec.sensors), 1000, MOST_ROWS))
        self._replay = Replay(spec, graph.blueprint.sizes.memory_size, capacity)
        self._labels = np.zeros((capacity, label_size), np.float32)
        self._unseen: list[np.ndarray] = []  # the rows of each chunk that no update has seen
        self._rng = np.random.default_rng([seed, 4])
        self._blind: dict[str, float] = {}
        self._due = 0.0
        self._fewest_steps = BATCH
        self._steps = 0
        self._ramp_updates = RAMP_UPDATES if any(sensor.kind == "camera" for sensor in spec.sensors) else 1
        self._fitter = Fitter(graph, parts)

    def add(self, chunk: Chunk) -> None:
        rows = self._replay.add(chunk)
        self._labels[rows] = chunk.steps["label"]
        self._unseen.append(rows)

    @torch.no_grad()
    def held_out_error(self) -> tuple[float, int]:
        """Returns the imitation error on the steps that arrived since the last call, and their number.

        The error is 0 for a perfect copy of the teacher's actions, and 1 for the best constant prediction.
        """
        if not self._unseen:
            return 0.0, 0
        unseen, self._unseen = self._unseen, []
        rows = np.flatnonzero(self._replay.data["next"][: self._replay.rows] != NO_ROW)
        some = rows if len(rows) <= 1024 else self._rng.choice(rows, 1024)
        self._blind = blind_errors(Labels.cut(to_tensor(self._labels[some]), self._graph.policy.actions))
        starts = np.array([each[0] for each in unseen])
        found = imitation_errors(
            self._graph, self._replay.batch(starts, max(map(len, unseen)), {"label": self._labels})
        )
        shares = [found[name].item() / self._blind[name] for name in ("action", "choice") if name in found]
        return min(sum(shares) / len(shares), 1.0), sum(map(len, unseen))

    def train(self, decisions: int) -> None:
        self._steps += decisions
        if self._replay.steps < self._fewest_steps or not self._parts:
            return
        ease = min(1.0, (EAGER_STEPS / self._steps) ** 0.5)
        self._due = min(self._due + decisions * UPDATES_PER_STEP * ease, MOST_UPDATES_AT_ONCE)
        if self._due < 1:
            return
        if "encoder" in self._parts:
            self._graph.encoder.refresh()
        while self._due >= 1:
            self._due -= 1
            ramp = min(1.0, (self._fitter.adam.steps + 1) / self._ramp_updates)
            self._fitter.update(self._learn, dict.fromkeys(self._parts, RATE * ease * ramp))
        self._fitter.finish()

    def _learn(self) -> None:
        batch = self._replay.sample(self._rng, max(BATCH // self._length, 4), self._length, {"label": self._labels})
        advantages = self._graph.policy.logits_are_advantages
        imitation_loss(imitation_errors(self._graph, batch), self._blind, advantages).backward()

    def state(self) -> dict[str, Tensor]:
        return self._fitter.adam.state("imitation")

    def restore(self, state: dict[str, Tensor], steps: int) -> None:
        """The replay buffer is not saved, so updates wait until it has refilled enough to avoid overfitting."""
        self._fitter.adam.restore("imitation", state)
        self._steps, self._fewest_steps = steps, min(max(steps, BATCH), EAGER_STEPS, self._replay.capacity // 2)
