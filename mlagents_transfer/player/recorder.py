"""Writes a game's expert play as a .demo file, as Unity's Demonstration Recorder does."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from mlagents.trainers.demo_loader import write_demo
from mlagents_envs.communicator_objects.agent_info_action_pair_pb2 import AgentInfoActionPairProto
from mlagents_envs.communicator_objects.demonstration_meta_pb2 import DemonstrationMetaProto

from mlagents_transfer.player.messages import RecordWriter, brain_parameters
from mlagents_transfer.player.world import World

Choice = tuple[np.ndarray, np.ndarray]


def record_demo(path: Path, world: World, episodes: int, expert: Callable[[], Choice] | None = None) -> None:
    """Records the first agent's episodes. Each ends with a `done` record, whose action is never taken.

    The `expert` gives its continuous and its discrete actions, each as one row. Without one, the game's own plays.
    """
    writer, who, pairs = RecordWriter(world.spec.sensors, world.uncompressed), world.everyone[:1], []
    for _ in range(episodes):
        world.reset(who)
        reward, over = np.zeros(1), np.zeros(1, bool)
        while True:
            continuous, discrete = expert() if expert else (np.zeros((1, 0)), world.game.expert(who))
            record = writer.record(0, [each[0] for each in world.observations], reward[0], None, bool(over[0]))
            pairs.append(AgentInfoActionPairProto(agent_info=record))
            pairs[-1].action_info.continuous_actions.extend(continuous[0].tolist())
            pairs[-1].action_info.discrete_actions.extend(discrete[0].tolist())
            if over[0]:
                break
            reward, over, _ = world.step(who, continuous, discrete)
    summary = DemonstrationMetaProto(api_version=1, number_steps=len(pairs), number_episodes=episodes)
    write_demo(str(path), summary, brain_parameters(world.game.behavior, world.spec.actions), pairs)
