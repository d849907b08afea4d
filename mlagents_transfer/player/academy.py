"""Answers the trainer's commands, as Unity's Academy does."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Protocol

import numpy as np
from mlagents_envs.communicator_objects.agent_info_pb2 import AgentInfoProto
from mlagents_envs.communicator_objects.command_pb2 import RESET
from mlagents_envs.communicator_objects.unity_output_pb2 import UnityOutputProto
from mlagents_envs.communicator_objects.unity_rl_input_pb2 import UnityRLInputProto

from mlagents_transfer.player.channels.parameters import Parameters
from mlagents_transfer.player.messages import RecordWriter, brain_parameters
from mlagents_transfer.player.world import World

DONE_ALONE_CHANCE = 0.25  # Unity reports an episode that ends between two decisions in a separate message
IRREGULAR_DECISION_CHANCE = 0.6
IRREGULAR_ABSENCE = 10  # the most messages before a new agent replaces one that left
IDS_PER_BEHAVIOR = 10**8


class Player(Protocol):
    def answer(self, command: UnityRLInputProto) -> UnityOutputProto: ...


class Messenger(ABC):
    """Reads a command and writes its answer. A subclass decides which agents report in it."""

    def __init__(self, world: World, seed: int, rival: str | None = None, teams: int = 1) -> None:
        """`rival` gives a second team its own behaviour name, so that the game is trained as an asymmetric one."""
        self.teams = [f"{name or world.game.behavior}?team={n}" for n, name in enumerate([None, rival][:teams])]
        self._world, self._parameters, self._rng = world, Parameters(world.rules), np.random.default_rng([seed, 1])
        self._writer = RecordWriter(world.spec.sensors, world.uncompressed)
        self._is_introduced = False

    def answer(self, command: UnityRLInputProto) -> UnityOutputProto:
        self._parameters.read(command.side_channel)
        self._output = UnityOutputProto()
        self._respond(command)
        if not self._is_introduced:
            brains = (brain_parameters(team, self._world.spec.actions) for team in self.teams)
            self._output.rl_initialization_output.brain_parameters.extend(brains)
            self._is_introduced = True
        return self._output

    @abstractmethod
    def _respond(self, command: UnityRLInputProto) -> None: ...

    def _sends_endings_alone(self) -> bool:
        """Draws whether the endings that this answer holds go without any request for a decision."""
        return bool(self._output.rl_output.agentInfos) and self._rng.random() < DONE_ALONE_CHANCE

    def _step(self, who: np.ndarray, command: UnityRLInputProto) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """`who` is in the order of the teams."""
        actions = [action for team in self.teams for action in command.agent_actions[team].value]
        continuous = np.array([action.continuous_actions[:] for action in actions], float)
        return self._world.step(who, continuous, np.array([action.discrete_actions[:] for action in actions], int))

    def _send(
        self, team: int, agent_id: int, row: int, reward: float, allowed: np.ndarray | None, timed_out: bool | None
    ) -> AgentInfoProto:
        """`row` is the agent's among the world's and in `allowed`. `timed_out` is None unless its episode has ended."""
        seen, mask = [each[row] for each in self._world.observations], None if allowed is None else allowed[row]
        records = self._output.rl_output.agentInfos[self.teams[team]].value
        records.append(self._writer.record(agent_id, seen, reward, mask, timed_out is not None, bool(timed_out)))
        return records[-1]


class Academy(Messenger):
    def __init__(self, world: World, seed: int, irregular: bool = False, first_id: int = 0) -> None:
        """With `irregular`, agents decide at different times, and each is replaced by a new one after its episode."""
        super().__init__(world, seed)
        self._irregular, self._new_ids = irregular, itertools.count(first_id)
        self._ids = [next(self._new_ids) for _ in world.everyone]
        self._rewards = np.zeros(len(self._ids))  # since each agent's last record
        self._absence = np.zeros(len(self._ids), int)
        self._asked = world.everyone[:0]

    def _respond(self, command: UnityRLInputProto) -> None:
        if command.command == RESET:
            self._world.reset(self._world.everyone)
            self._rewards[:] = self._absence[:] = 0
        elif len(self._asked):
            self._play(command)
        self._asked = self._world.everyone[:0] if self._sends_endings_alone() else self._deciding()
        allowed = self._world.allowed()
        for agent in self._asked:
            self._report(agent, allowed, None)

    def _play(self, command: UnityRLInputProto) -> None:
        self._rewards[self._asked], over, timed_out = self._step(self._asked, command)
        for agent, is_late in zip(finished := self._asked[over], timed_out[over]):
            self._report(agent, None, is_late)
        self._world.reset(finished)
        for agent in finished if self._irregular else ():
            self._ids[agent], self._absence[agent] = next(self._new_ids), self._rng.integers(IRREGULAR_ABSENCE + 1)

    def _deciding(self) -> np.ndarray:
        if not self._irregular:
            return self._world.everyone
        while True:  # Unity sends no message until some agent requests a decision
            ready = (self._absence <= 0) & (self._rng.random(len(self._ids)) < IRREGULAR_DECISION_CHANCE)
            self._absence -= 1
            if ready.any():
                return np.flatnonzero(ready)

    def _report(self, agent: int, allowed: np.ndarray | None, timed_out: bool | None) -> None:
        record = self._send(0, self._ids[agent], agent, self._rewards[agent], allowed, timed_out)
        self._rewards[agent] = 0.0
        if self._world.rules.group_reward:
            record.group_id, record.group_reward = 1, self._world.rules.group_reward


class Academies:
    """Several behaviours in one scene."""

    def __init__(self, worlds: Sequence[World], seed: int, irregular: bool = False) -> None:
        self._each = [Academy(world, seed + n, irregular, n * IDS_PER_BEHAVIOR) for n, world in enumerate(worlds)]

    def answer(self, command: UnityRLInputProto) -> UnityOutputProto:
        output, *others = (academy.answer(command) for academy in self._each)
        for other in others:
            output.MergeFrom(other)
        return output
