"""Writes play as a .demo file, as Unity's Demonstration Recorder does."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
from mlagents.trainers.demo_loader import write_demo
from mlagents_envs.communicator_objects.agent_info_action_pair_pb2 import AgentInfoActionPairProto
from mlagents_envs.communicator_objects.agent_info_pb2 import AgentInfoProto
from mlagents_envs.communicator_objects.demonstration_meta_pb2 import DemonstrationMetaProto

from mlagents_transfer.player.messages import RecordWriter, brain_parameters
from mlagents_transfer.player.world import World
from mlagents_transfer.spec import Actions

Choice = tuple[np.ndarray, np.ndarray]
Step = tuple[AgentInfoProto, np.ndarray, np.ndarray]  # a record, and the continuous and discrete actions chosen on it


def write_take(path: Path, behavior: str, actions: Actions, steps: Sequence[Step]) -> None:
    """Unity writes a record before the agent decides, so each holds the action that was chosen on the record before it,
    and an episode's first record holds zeros."""
    late, idle = [], (np.zeros(actions.continuous), np.zeros(len(actions.branches), int))
    previous = idle
    for record, continuous, discrete in steps:
        late.append((record, *previous))
        previous = idle if record.done else (continuous, discrete)
    write_records(path, behavior, actions, late)


def write_records(path: Path, behavior: str, actions: Actions, steps: Sequence[Step]) -> None:
    """Writes each record with the action that stands beside it."""
    pairs = []
    for record, continuous, discrete in steps:
        pairs.append(AgentInfoActionPairProto(agent_info=record))
        pairs[-1].action_info.continuous_actions.extend(continuous.tolist())
        pairs[-1].action_info.discrete_actions.extend(discrete.tolist())
    episodes = sum(each.agent_info.done for each in pairs)
    score = sum(each.agent_info.reward for each in pairs) / max(episodes, 1)
    summary = DemonstrationMetaProto(
        api_version=1, number_steps=len(pairs), number_episodes=episodes, mean_reward=score
    )
    write_demo(str(path), summary, brain_parameters(behavior, actions), pairs)


def expert_steps(world: World, episodes: int, expert: Callable[[], Choice] | None = None) -> Iterator[Step]:
    """Plays the first agent's episodes. Each ends with a `done` record, whose action is never taken.

    The `expert` gives its continuous and its discrete actions, each as one row. Without one, the game's own plays.
    """
    writer, who = RecordWriter(world.spec.sensors, world.uncompressed), world.everyone[:1]
    for _ in range(episodes):
        world.reset(who)
        reward, (over, timed_out) = np.zeros(1), np.zeros((2, 1), bool)
        while True:
            continuous, discrete = expert() if expert else (np.zeros((1, 0)), world.game.expert(who))
            seen = [each[0] for each in world.observations]
            yield writer.record(0, seen, reward[0], None, bool(over[0]), bool(timed_out[0])), continuous[0], discrete[0]
            if over[0]:
                break
            reward, over, timed_out = world.step(who, continuous, discrete)


def record_demo(path: Path, world: World, episodes: int, expert: Callable[[], Choice] | None = None) -> None:
    write_take(path, world.game.behavior, world.spec.actions, list(expert_steps(world, episodes, expert)))
