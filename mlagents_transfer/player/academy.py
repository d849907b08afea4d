"""Answers the trainer's commands, as Unity's Academy does."""

import itertools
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


class Academy:
    def __init__(self, world: World, seed: int, irregular: bool = False, first_id: int = 0) -> None:
        """With `irregular`, agents decide at different times, and each is replaced by a new one after its episode."""
        self.behavior_id = f"{world.game.behavior}?team=0"
        self._world = world
        self._parameters = Parameters(world.rules)
        self._irregular = irregular
        self._rng = np.random.default_rng([seed, 1])
        self._writer = RecordWriter(world.spec.sensors, world.uncompressed)
        self._new_ids = itertools.count(first_id)
        self._ids = [next(self._new_ids) for _ in world.everyone]
        self._rewards = np.zeros(len(self._ids))  # since each agent's last record
        self._absence = np.zeros(len(self._ids), int)
        self._asked = world.everyone[:0]
        self._introduced = False

    def answer(self, command: UnityRLInputProto) -> UnityOutputProto:
        self._parameters.read(command.side_channel)
        if command.command == RESET:
            self._world.reset(self._world.everyone)
            self._rewards[:] = self._absence[:] = 0
            ended = []
        else:
            ended = self._play(command)
        alone = bool(ended) and self._rng.random() < DONE_ALONE_CHANCE
        self._asked = self._world.everyone[:0] if alone else self._deciding()

        output = UnityOutputProto()
        records = output.rl_output.agentInfos[self.behavior_id].value
        records.extend(ended)
        allowed = self._world.allowed()
        records.extend(self._record(agent, None if allowed is None else allowed[agent]) for agent in self._asked)
        if not self._introduced:
            brain = brain_parameters(self.behavior_id, self._world.spec.actions)
            output.rl_initialization_output.brain_parameters.append(brain)
            self._introduced = True
        return output

    def _play(self, command: UnityRLInputProto) -> list[AgentInfoProto]:
        """Steps the agents that requested a decision, and returns `done` records for those whose episode ended."""
        if not len(self._asked):
            return []
        actions = command.agent_actions[self.behavior_id].value
        continuous = np.array([action.continuous_actions[:] for action in actions], float)
        discrete = np.array([action.discrete_actions[:] for action in actions], int)
        self._rewards[self._asked], over, timed_out = self._world.step(self._asked, continuous, discrete)
        finished = self._asked[over]
        records = [self._record(agent, None, True, bool(late)) for agent, late in zip(finished, timed_out[over])]
        self._world.reset(finished)
        if self._irregular:
            for agent in finished:
                self._ids[agent] = next(self._new_ids)
                self._absence[agent] = self._rng.integers(IRREGULAR_ABSENCE + 1)
        return records

    def _deciding(self) -> np.ndarray:
        if not self._irregular:
            return self._world.everyone
        while True:  # Unity sends no message until some agent requests a decision
            ready = (self._absence <= 0) & (self._rng.random(len(self._ids)) < IRREGULAR_DECISION_CHANCE)
            self._absence -= 1
            if ready.any():
                return np.flatnonzero(ready)

    def _record(
        self, agent: int, allowed: np.ndarray | None, done: bool = False, timed_out: bool = False
    ) -> AgentInfoProto:
        reward, self._rewards[agent] = self._rewards[agent], 0.0
        observations = [observation[agent] for observation in self._world.observations]
        record = self._writer.record(self._ids[agent], observations, reward, allowed, done, timed_out)
        if self._world.rules.group_reward:
            record.group_id, record.group_reward = 1, self._world.rules.group_reward
        return record


class Academies:
    """Several behaviours in one scene."""

    def __init__(self, worlds: Sequence[World], seed: int, irregular: bool = False) -> None:
        self._each = [Academy(world, seed + n, irregular, n * IDS_PER_BEHAVIOR) for n, world in enumerate(worlds)]

    def answer(self, command: UnityRLInputProto) -> UnityOutputProto:
        output, *others = (academy.answer(command) for academy in self._each)
        for other in others:
            output.MergeFrom(other)
        return output
