"""Writes the episodes that count as a .demo file, as Unity's Demonstration Recorder would."""

from collections import defaultdict
from collections.abc import Hashable
from pathlib import Path

import numpy as np
from mlagents.trainers.demo_loader import write_demo
from mlagents_envs.base_env import ActionTuple, DecisionStep, TerminalStep
from mlagents_envs.communicator_objects.agent_info_action_pair_pb2 import AgentInfoActionPairProto
from mlagents_envs.communicator_objects.demonstration_meta_pb2 import DemonstrationMetaProto

from mlagents_transfer.experience.columns import are_shades
from mlagents_transfer.player.messages import RecordWriter, brain_parameters
from mlagents_transfer.spec import AgentSpec
from mlagents_transfer.training.host.environment import GameSpec


class DemoRecorder:
    def __init__(self) -> None:
        self._running: dict[Hashable, list[AgentInfoActionPairProto]] = defaultdict(list)
        self._ended: list[AgentInfoActionPairProto] = []
        self._spec: AgentSpec | None = None

    def note(
        self, agent: Hashable, game: GameSpec, step: DecisionStep | TerminalStep, action: ActionTuple, row: int
    ) -> None:
        """`action` is the team's, in which `row` is this agent's."""
        spec = self._spec = self._spec or AgentSpec.from_host(game)
        frames = list(step.obs)
        floats = [index for index, each in enumerate(frames) if each.ndim == 3 and not are_shades(each)]
        for index in () if game.channels_last else floats:  # The writer is about to move the channels to the end.
            channels, *sides = frames[index].shape
            frames[index] = frames[index].reshape(*sides, channels).transpose(2, 0, 1)
        ends, blocked = isinstance(step, TerminalStep), getattr(step, "action_mask", None)
        allowed, timed_out = ~np.hstack(blocked) if blocked else None, bool(getattr(step, "interrupted", False))
        info = RecordWriter(spec.sensors, floats).record(0, frames, step.reward, allowed, ends, timed_out)
        pair = AgentInfoActionPairProto(agent_info=info)
        pair.action_info.continuous_actions.extend(action.continuous[row].tolist())
        pair.action_info.discrete_actions.extend(action.discrete[row].tolist())
        self._running[agent].append(pair)
        if ends:
            self._ended += self._running.pop(agent)

    def save(self, path: Path, behavior: str, mean_score: float) -> None:
        for unfinished in self._running.values():
            unfinished[-1].agent_info.done = unfinished[-1].agent_info.max_step_reached = True
        pairs = self._ended + [pair for episode in self._running.values() for pair in episode]
        episodes = sum(pair.agent_info.done for pair in pairs)
        summary = DemonstrationMetaProto(
            api_version=1, number_steps=len(pairs), number_episodes=episodes, mean_reward=mean_score
        )
        assert self._spec is not None
        write_demo(str(path), summary, brain_parameters(behavior, self._spec.actions), pairs)
