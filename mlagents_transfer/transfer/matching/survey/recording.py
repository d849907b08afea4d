"""A stretch of play, reduced to the columns that two agents' sensors are compared by."""

from collections.abc import Sequence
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

    def __init__(self, spec: AgentSpec) -> None:
        self.spec = spec
        self.seen = 0
        self._columns: list[list[np.ndarray]] = [[np.zeros((0, sensor.columns))] for sensor in spec.sensors]
        self._actions = [np.zeros((0, spec.actions.continuous + spec.actions.options))]
        self._links: list[int] = []
        self._newest: dict[str, int] = {}  # each agent's row
        self._agents = 1  # the most that have played at one time

    def holds(self, budget: Budget) -> bool:
        return self.seen >= budget.steps(self._agents)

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
        for agent in agents:
            if agent in self._newest:
                self._links[self._newest[agent]] = len(self._links)
            self._newest[agent] = len(self._links)
            self._links.append(NO_ROW)
        self._agents = max(self._agents, len(self._newest))

    def end_episode(self, agent: str) -> None:
        self._newest.pop(agent, None)

    def columns(self, sensor: int) -> np.ndarray:
        """In the form that a normaliser keeps statistics of."""
        return np.concatenate(self._columns[sensor])

    def play(self) -> Play:
        return self.in_episodes(np.concatenate(self._actions), self._links)

    def in_episodes(self, actions: np.ndarray, links: list[int]) -> Play:
        order, ages = [], []
        for row in sorted(set(range(len(links))).difference(links)):
            age = 0
            while row != NO_ROW:
                order.append(row)
                ages.append(age)
                row, age = links[row], age + 1
        values = [_per_frame(sensor, self.columns(index))[order] for index, sensor in enumerate(self.spec.sensors)]
        return Play(values, actions[order], np.array(ages, int))


def _per_frame(sensor: Sensor, columns: np.ndarray) -> np.ndarray:
    if sensor.kind == "entities":
        return columns.reshape(-1, *sensor.shape).sum(axis=1)
    return columns[:, -sensor.width :]


def _flat(actions: Actions, continuous: np.ndarray, discrete: np.ndarray) -> np.ndarray:
    return np.hstack([continuous, *(np.eye(size)[discrete[:, branch]] for branch, size in enumerate(actions.branches))])
