"""Turns recorded demonstrations into chunks, one for each episode."""

from collections.abc import Iterator

import numpy as np
from mlagents_envs.base_env import BehaviorSpec
from mlagents_envs.rpc_utils import steps_from_proto

from mlagents_transfer.experience.chunk import Actor, Chunk
from mlagents_transfer.experience.columns import step_columns
from mlagents_transfer.spec import AgentSpec
from mlagents_transfer.training.signals.demonstrations import Demonstrations, Record, recorded_action


def episodes_of(demonstrations: Demonstrations, memory_size: int) -> Iterator[Chunk]:
    number = 0
    for take in demonstrations.takes:
        ends = [index + 1 for index, record in enumerate(take.records) if record.agent_info.done]
        for first, stop in zip([0, *ends], [*ends, len(take.records)]):
            if stop - first > 1:  # An episode's last record only shows what followed its last action.
                yield _chunk(take.records[first:stop], demonstrations.spec, memory_size, number := number + 1)


def _chunk(records: list[Record], behavior: BehaviorSpec, memory_size: int, number: int) -> Chunk:
    spec, count = AgentSpec.from_host(behavior), len(records) - 1
    asking, ended = steps_from_proto([record.agent_info for record in records], behavior)
    columns = step_columns(spec, memory_size).items()
    steps: dict[str, np.ndarray] = {name: np.zeros((count, *shape), kind) for name, (shape, kind) in columns}
    continuous, discrete = zip(*(recorded_action(record, spec.actions) for record in records[:-1]))
    steps["continuous"][:], steps["discrete"][:] = np.clip(np.array(continuous, float), -1, 1), discrete
    steps["allowed"][:] = ~np.hstack(asking.action_mask)[:count] if asking.action_mask else True
    for branch, allowed in enumerate(spec.actions.split(steps["allowed"])):  # A Heuristic may ignore the mask.
        allowed[np.arange(count), steps["discrete"][:, branch]] = True
    steps["reward"][:] = np.concatenate([asking.reward, ended.reward])[1:]
    steps["terminal"][-1] = len(ended) and not ended.interrupted[0]
    frames = [np.concatenate(each) for each in zip(asking.obs, ended.obs)]
    return Chunk("recording", number, 0, frames, {**steps, "actor": np.full(count, Actor.TEACHER)}, ended=True)
