"""The teacher: runs the source's policy on the changed game's observations, to label them for the student."""

import copy
import itertools
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from mlagents_transfer.experience.columns import to_tensor
from mlagents_transfer.experience.rollout import Rollout
from mlagents_transfer.networks.blueprint import Blueprint
from mlagents_transfer.networks.graph import Graph
from mlagents_transfer.objectives.imitation import Labels
from mlagents_transfer.storage.onnx.source import Answer, OnnxSource
from mlagents_transfer.transfer.decisions import Decisions
from mlagents_transfer.transfer.matching.actions import NEW_SPREAD, ActionChanges, match_actions
from mlagents_transfer.transfer.matching.feeds import Feed
from mlagents_transfer.transfer.matching.teacher_sensors import GameSensors


class GraphSource(nn.Module):
    """Wraps a checkpoint's encoder and policy so that they answer like an OnnxSource, and also expose the latent."""

    def __init__(self, graph: Graph) -> None:
        super().__init__()
        self.blueprint = graph.blueprint
        self.encoder, self.policy = graph.encoder, graph.policy
        self.memory_size = graph.blueprint.sizes.memory_size

    @staticmethod
    def restore(blueprint: dict[str, Any], tensors: dict[str, Tensor]) -> "GraphSource":
        source = GraphSource(Graph(Blueprint.from_json(blueprint)))
        source.load_state_dict(tensors)
        return source

    @torch.no_grad()
    def features(self, observations: list[np.ndarray]) -> Tensor:
        pairs = zip(self.encoder.fronts, observations)
        return self.encoder.features([front.normaliser.filled(to_tensor(frames)) for front, frames in pairs])

    @torch.no_grad()
    def latent(self, features: Tensor) -> Tensor:
        return self.encoder.squash(self.encoder.layers(features)[0])

    @torch.no_grad()
    def answer(
        self, z: Tensor, allowed: np.ndarray, memory: np.ndarray, observations: Sequence[np.ndarray] = ()
    ) -> Answer:
        frames = [to_tensor(each).nan_to_num() for each in observations] if self.policy.actions.entity_branches else ()
        distribution, remembered = self.policy(z, to_tensor(allowed), to_tensor(memory), 1, frames)
        action, spread, chances, _ = Labels.of(self.policy, distribution, z)
        return Answer(*(each.cpu().numpy() for each in (action, spread, chances, remembered)))


class Teacher:
    def __init__(self, source: GraphSource | OnnxSource, feeds: Sequence[Feed], actions: ActionChanges) -> None:
        self.source, self.feeds, self.actions = source, feeds, actions
        self.latent_size = 0  # of the latent in its labels
        self.is_copy = False  # whether it is the agent itself as it once was, and so needs no sensor of its own
        self._memories: dict[str, np.ndarray] = {}

    @staticmethod
    def copy_of(graph: Graph, sensors: GameSensors) -> "Teacher":
        feeds, actions = [Feed((index,)) for index in sensors.kept], graph.policy.actions
        teacher = Teacher(copy.deepcopy(GraphSource(graph)), feeds, match_actions(actions, actions))
        teacher.is_copy = True
        return teacher

    def share_latent_with(self, student: Blueprint) -> None:
        """The latent is taught too if the student's is of the same kind."""
        if isinstance(self.source, GraphSource):
            was, now = ((each.sizes.feature_size, each.sizes.squash) for each in (self.source.blueprint, student))
            self.latent_size = now[0] if was == now else 0

    @property
    def label_size(self) -> int:
        return Labels.size(self.actions.new) + self.latent_size

    def inputs(self, observations: list[np.ndarray]) -> list[np.ndarray]:
        """Makes the source's own observations from all that the game sends."""
        return [feed.read(observations) for feed in self.feeds]

    def label(self, agents: Sequence[str], observations: list[np.ndarray], allowed: np.ndarray) -> np.ndarray:
        """Returns a row of `objectives.imitation.Labels` for each agent, in the student's action space."""
        inputs = self.inputs(observations)
        blank = np.zeros(self.source.memory_size, np.float32)
        memory = np.stack([self._memories.get(agent, blank) for agent in agents])
        latent = np.zeros((len(agents), 0))
        if isinstance(self.source, GraphSource):
            z = self.source.latent(self.source.features(inputs))
            latent = z.cpu().numpy()[:, : self.latent_size]
            answer = self.source.answer(z, self.actions.allowed_of_old(allowed), memory, inputs)
        else:
            inputs = self.source.metadata.filled(inputs) if self.source.metadata else inputs
            answer = self.source.answer(inputs, self.actions.allowed_of_old(allowed), memory)
        if self.source.memory_size:
            self._memories.update(zip(agents, answer.memory))
        return self._columns(latent, answer, allowed)

    def play(self, decisions: Decisions, rows: np.ndarray, graph: Graph, rng: np.random.Generator) -> None:
        """Decides for the agents where `rows` is true, and is not asked about the others."""
        if rows.any():
            agents, labels = (
                list(itertools.compress(decisions.agents, rows)),
                np.zeros((len(rows), self.label_size), np.float32),
            )
            labels[rows] = self.label(agents, [each[rows] for each in decisions.observations], decisions.allowed[rows])
            decisions.play_by(labels, rows, graph, rng)

    def label_play(self, z: Tensor, play: Rollout) -> np.ndarray:
        """Like `label`, for every row of stored play. `z` holds the source's latent for each row."""
        assert isinstance(self.source, GraphSource)
        allowed, memory = play["allowed"], np.zeros((play.rows + 1, self.source.memory_size), np.float32)
        if self.source.memory_size:
            positions = play.positions()
            for rows in (np.flatnonzero(positions == position) for position in range(positions.max())):
                answer = self.source.answer(z[rows], self.actions.allowed_of_old(allowed[rows]), memory[rows])
                memory[play["next"][rows]] = answer.memory  # a row with no successor writes to the spare last row
        answer = self.source.answer(z, self.actions.allowed_of_old(allowed), memory[:-1])
        return self._columns(z.cpu().numpy()[:, : self.latent_size], answer, allowed)

    def _columns(self, latent: np.ndarray, answer: Answer, allowed: np.ndarray) -> np.ndarray:
        action = _moved(answer.action, self.actions.continuous, 0.0).clip(-1, 1) * self.actions.signs
        spread = _moved(answer.spread, self.actions.continuous, NEW_SPREAD).clip(0, 1)
        return np.hstack([action, spread, self._chances(answer.chances, allowed), latent]).astype(np.float32)

    def end_episode(self, agent: str) -> None:
        self._memories.pop(agent, None)

    def _chances(self, old: np.ndarray, allowed: np.ndarray) -> np.ndarray:
        chances = _moved(old, self.actions.options, 0.0) * allowed
        split = self.actions.new.split
        for branch, odds, open_options in zip(self.actions.branches, split(chances), split(allowed)):
            likeliest = odds.max(axis=1, keepdims=True) + 1e-9
            odds += (likeliest * branch.start_odds + 1e-15) * open_options + 1e-30
            odds /= odds.sum(axis=1, keepdims=True)
        return chances

    def state(self) -> dict[str, Any]:
        blueprint = self.source.blueprint.to_json() if isinstance(self.source, GraphSource) else None
        return {"feeds": [asdict(feed) for feed in self.feeds], "blueprint": blueprint}

    def tensors(self) -> dict[str, Tensor]:
        if isinstance(self.source, GraphSource):
            return self.source.state_dict()
        return {"onnx": torch.from_numpy(np.frombuffer(self.source.content, np.uint8).copy())}

    def load(self, tensors: dict[str, Tensor]) -> None:
        assert isinstance(self.source, GraphSource)
        self.source.load_state_dict(tensors)

    @staticmethod
    def restore(state: dict[str, Any], tensors: dict[str, Tensor], actions: ActionChanges) -> "Teacher":
        source: GraphSource | OnnxSource
        if state["blueprint"] is None:
            source = OnnxSource(Path("teacher.safetensors"), tensors["onnx"].numpy().tobytes())
        else:
            source = GraphSource.restore(state["blueprint"], tensors)
        return Teacher(source, [Feed.from_json(feed) for feed in state["feeds"]], actions)


def _moved(old: np.ndarray, origins: Sequence[int | None], filler: float) -> np.ndarray:
    padded = np.column_stack([np.nan_to_num(old), np.full(len(old), filler)])
    return padded[:, [-1 if was is None else was for was in origins]]
