"""Converts ML-Agents' trajectories into chunks of column arrays."""

import functools
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from mlagents.trainers.torch_entities.action_log_probs import LogProbsTuple
from mlagents.trainers.trajectory import AgentExperience, Trajectory

from mlagents_transfer.experience.chunk import ENTRANT, LONGEST_CHUNK, Actor, Chunk
from mlagents_transfer.experience.outliers import OutlierFilter, unknown_column
from mlagents_transfer.spec import Actions
from mlagents_transfer.training.groups.mates import MateReader
from mlagents_transfer.transfer.decisions import Decisions
from mlagents_transfer.transfer.matching.teacher_sensors import GameSensors

MOST_VALUES = 1_000_000  # of the frames that are converted together
SQUADS_UNDER_WAY = 10_000  # far more than can begin before each has delivered its first steps


def pack_notes(sample: np.ndarray, log_prob: np.ndarray, squad: np.ndarray, decisions: Decisions) -> LogProbsTuple:
    """Packs the extra per-step data into `log_probs`, the only output besides the action that ML-Agents keeps."""
    columns = [decisions.actor[:, None], squad, decisions.entrant[:, None], sample, log_prob, decisions.label]
    return LogProbsTuple(continuous=np.concatenate(columns, axis=1, dtype=np.float32))


def last_actor(trajectory: Trajectory) -> Actor:
    return Actor(min(int(trajectory.steps[-1].action_probs.continuous[0]), Actor.CANDIDATE))


class Return(NamedTuple):
    """The rewards of an episode that one actor played alone."""

    actor: Actor
    own: float
    group: float
    mates: float  # the team-mates' own, where the algorithm counts them


@dataclass
class _Episode:
    number: int
    steps: int = 0
    own: float = 0.0
    group: float = 0.0
    mates: float = 0.0
    actors: set[int] = field(default_factory=set)
    last_frame: list[np.ndarray] | None = None


class TrajectoryReader:
    def __init__(self, actions: Actions, sensors: GameSensors, outliers: OutlierFilter, reads_mates: bool) -> None:
        """A chunk holds the privileged sensors apart, so that only what asks for them sees them."""
        self._actions, self._outliers = actions, outliers
        self._kept, self._costs = sensors.places([*sensors.kept, *sensors.for_teacher]), sensors.costs
        self._own_sensors = len(sensors.kept)
        self._at_once = max(MOST_VALUES // (LONGEST_CHUNK * sum(each.size for each in sensors.sensors)), 1)
        self._numbers = itertools.count()
        self._number_of = functools.lru_cache(SQUADS_UNDER_WAY)(lambda squad: next(self._numbers))
        self.mates = MateReader(actions, self._kept, outliers) if reads_mates else None
        self._episodes: dict[str, _Episode] = {}
        self._first_since_reset = 0
        self.saw_group_reward = False

    def note_reset(self) -> None:
        """Drops the episodes that the previous reset cut off. Those that this one cuts off may still deliver steps."""
        self._episodes = {
            agent: each for agent, each in self._episodes.items() if each.number >= self._first_since_reset
        }
        self._first_since_reset = next(self._numbers)

    def read(self, trajectories: Sequence[Trajectory]) -> Iterator[tuple[Chunk, Return | None]]:
        """Yields each one's chunk, and the return of any episode that it ends.

        With many agents, numpy's calls would cost more than their work, so trajectories are converted together.
        """
        for first in range(0, len(trajectories), self._at_once):
            some = trajectories[first : first + self._at_once]
            columns, frames, start = self._columns(some), self._frames(some), 0
            for number, trajectory in enumerate(some):
                stop = start + len(trajectory.steps)
                own = {name: each[start:stop] for name, each in columns.items()}
                yield self._chunk(trajectory, own, [each[start + number : stop + number + 1] for each in frames])
                start = stop

    def _frames(self, trajectories: Sequence[Trajectory]) -> list[np.ndarray]:
        """Returns them by sensor. Each trajectory has one more than it has steps."""
        every = [obs for each in trajectories for obs in (*(step.obs for step in each.steps), each.next_obs)]
        return [self._outliers.frames(place, np.array([obs[place] for obs in every])) for place in self._kept]

    def _chunk(
        self, trajectory: Trajectory, columns: dict[str, np.ndarray], frames: list[np.ndarray]
    ) -> tuple[Chunk, Return | None]:
        steps, episode = trajectory.steps, self._episodes.pop(trajectory.agent_id, None)
        # After a forced reset or a restart of the game, an agent keeps its id and no `done` is sent. But ML-Agents
        # passes the same observation object again only when the episode really continues.
        if episode is None or episode.last_frame is not steps[0].obs:
            squad = int(columns["squad"][0])
            episode = _Episode(self._number_of(squad) if squad else next(self._numbers))
        columns["terminal"][-1] = trajectory.done_reached and not trajectory.interrupted
        own, group, mates = columns.pop("own_reward"), columns["group_reward"], columns["mates_reward"]
        whose, seen = (trajectory.agent_id, episode.number, episode.steps), frames[: self._own_sensors]
        chunk = Chunk(*whose, seen, columns, trajectory.done_reached, privileged=frames[self._own_sensors :])

        episode.steps += len(steps)
        episode.own += sum(own.tolist())
        episode.group += sum(group.tolist())
        episode.mates += sum(mates.tolist())
        episode.actors.update(map(int, set(columns["actor"].tolist())))
        if not chunk.ended:
            episode.last_frame = trajectory.next_obs
            self._episodes[trajectory.agent_id] = episode
        if not chunk.ended or len(episode.actors) > 1:
            return chunk, None
        return chunk, Return(last_actor(trajectory), episode.own, episode.group, episode.mates)

    def _columns(self, trajectories: Sequence[Trajectory]) -> dict[str, np.ndarray]:
        steps = [step for each in trajectories for step in each.steps]
        actions, by_field = self._actions, AgentExperience._make(zip(*steps))  # Each field holds all the steps' values.
        rows = [each.continuous for each in by_field.action_probs]
        if len(widths := set(map(len, rows))) > 1:  # The survey stage's steps have no teacher label, but others may.
            rows = [np.pad(row, (0, max(widths) - len(row))) for row in rows]
        notes = np.array(rows)
        (actor, squad, moment, entrant), notes = notes[:, :4].T, notes[:, 4:]
        label, has_memory = 2 * actions.continuous + len(actions.branches), by_field.memory[0] is not None
        of_mates = self.mates.columns(trajectories) if self.mates else {"mates_reward": np.zeros(len(steps))}
        rewards = np.array([by_field.reward, by_field.group_reward, of_mates["mates_reward"]], float)
        own, group, mates = self._outliers.rewards(rewards.T).T
        self.saw_group_reward = any(by_field.group_reward)
        return {
            "continuous": np.array([each.continuous for each in by_field.action]),
            "discrete": np.array([each.discrete for each in by_field.action]),
            "sample": notes[:, : actions.continuous],
            "log_prob": notes[:, actions.continuous : label],
            "label": notes[:, label:],
            "actor": actor,
            "squad": squad,
            "moment": moment,
            ENTRANT: entrant,
            "allowed": self._allowed(by_field.action_mask),
            "memory": np.array(by_field.memory) if has_memory else np.empty((len(steps), 0), np.float32),
            "terminal": np.zeros(len(steps), bool),
            **of_mates,
            "reward": np.add(own, group, dtype=np.float32),
            "own_reward": own,
            "group_reward": group,
            "mates_reward": mates,
            **self._cost_columns(trajectories),
        }

    def _cost_columns(self, trajectories: Sequence[Trajectory]) -> dict[str, np.ndarray]:
        columns: dict[str, np.ndarray] = {}
        for place, name in self._costs:
            # Each frame reports the cost of the step before it.
            after = [obs for each in trajectories for obs in (*(step.obs for step in each.steps[1:]), each.next_obs)]
            found = self._outliers.costs(name, np.array([obs[place] for obs in after]))
            for column, values in zip([name, unknown_column(name)], found):
                columns[column] = columns.get(column, 0) + values
        return columns

    def _allowed(self, masks: Sequence[list[np.ndarray] | None]) -> np.ndarray:
        options = self._actions.options
        if not any(masks):
            return np.ones((len(masks), options), bool)
        unmasked = [np.zeros(options, bool)]
        return ~np.concatenate([branch for mask in masks for branch in mask or unmasked]).reshape(-1, options)
