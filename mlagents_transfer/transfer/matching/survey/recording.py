"""A stretch of play, reduced to the columns that two agents' sensors are compared by."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from mlagents_transfer.experience.columns import NO_ROW
from mlagents_transfer.experience.rollout import Rollout
from mlagents_transfer.networks.normaliser import columns_of
from mlagents_transfer.scoring.budgets import Budget
from mlagents_transfer.spec import Actions, AgentSpec, Sensor


@dataclass(frozen=True)
class Play:
    """One row a frame. An episode's rows follow one another."""

    values: list[np.ndarray]  # for each sensor, its newest frame's columns; those of a list's entities added up
    actions: np.ndarray  # the continuous ones, and then 1 for each option that was taken
    ages: np.ndarray  # the rows of its episode that came before

    def __len__(self) -> int:
        return len(self.ages)

    @property
    def steps(self) -> np.ndarray:
        """The rows that have a next one."""
        return np.flatnonzero(self.ages[1:] > 0)

    def up_to_age(self, age: int) -> "Play":
        rows = self.ages <= age
        return Play([values[rows] for values in self.values], self.actions[rows], self.ages[rows])

    @staticmethod
    def of_saved(spec: AgentSpec, saved: Rollout) -> "Play":
        recording = Recording(spec)
        for observations in saved.all_observations():
            recording.observe([frames.cpu().numpy() for frames in observations])
        actions = _flat(spec.actions, saved["continuous"], saved["discrete"])
        return recording.in_episodes(actions, saved["next"].tolist())


class Recording:
    """Is told of each decision as it is made, so it waits for no trajectory."""

    def __init__(self, spec: AgentSpec, under_way: Collection[str] = ()) -> None:
        """`under_way` are the agents whose episodes another player has begun."""
        self.spec, self._under_way = spec, set(under_way)
        self._lengths, self._left_out = Counter[str](), 0
        self._taken_over: list[int] = []  # the last row of each of those episodes that has ended
        self.seen = 0
        self._columns: list[list[np.ndarray]] = [[np.zeros((0, sensor.columns))] for sensor in spec.sensors]
        self._actions = [np.zeros((0, spec.actions.continuous + spec.actions.options))]
        self._links: list[int] = []
        self._newest: dict[str, int] = {}  # each agent's row
        self._agents = 1  # the most that have played at one time

    def holds(self, budget: Budget) -> bool:
        return self.seen - self._left_out >= budget.steps(self._agents)

    @property
    def longest(self) -> float:
        """About the most decisions that an agent has made."""
        return self.seen / self._agents

    def observe(self, observations: list[np.ndarray]) -> None:
        self.seen += len(observations[0])
        for columns, sensor, observation in zip(self._columns, self.spec.sensors, observations):
            columns.append(columns_of(sensor, observation))

    def note_actions(self, agents: Sequence[str], continuous: np.ndarray, discrete: np.ndarray) -> None:
        self._actions.append(_flat(self.spec.actions, continuous, discrete))
        self._lengths.update(self._under_way.intersection(agents))
        for agent in agents:
            if agent in self._newest:
                self._links[self._newest[agent]] = len(self._links)
            self._newest[agent] = len(self._links)
            self._links.append(NO_ROW)
        self._agents = max(self._agents, len(self._newest))

    def end_episode(self, agent: str) -> None:
        if (row := self._newest.pop(agent, None)) is not None and agent in self._under_way:
            self._taken_over.append(row)
            self._left_out += self._lengths[agent]
        self._under_way.discard(agent)

    def columns(self, sensor: int) -> np.ndarray:
        """In the form that a normaliser keeps statistics of."""
        return np.concatenate(self._columns[sensor])

    def play(self) -> Play:
        """Leaves out the episodes that another player began, as far as new ones have followed them."""
        return self.in_episodes(np.concatenate(self._actions), self._links, set(self._taken_over))

    def in_episodes(self, actions: np.ndarray, links: list[int], left_out: Collection[int] = ()) -> Play:
        """An episode whose last row is `left_out` is not in it."""
        order: list[int] = []
        ages: list[int] = []
        for first in sorted(set(range(len(links))).difference(links)):
            rows = [first]
            while links[rows[-1]] != NO_ROW:
                rows.append(links[rows[-1]])
            if rows[-1] not in left_out:
                order += rows
                ages += range(len(rows))
        values = [_per_frame(sensor, self.columns(index))[order] for index, sensor in enumerate(self.spec.sensors)]
        return Play(values, actions[order], np.array(ages, int))


def _per_frame(sensor: Sensor, columns: np.ndarray) -> np.ndarray:
    if sensor.kind == "entities":
        return columns.reshape(-1, *sensor.shape).sum(axis=1)
    return columns[:, -sensor.width :]


def _flat(actions: Actions, continuous: np.ndarray, discrete: np.ndarray) -> np.ndarray:
    return np.hstack([continuous, *(np.eye(size)[discrete[:, branch]] for branch, size in enumerate(actions.branches))])
