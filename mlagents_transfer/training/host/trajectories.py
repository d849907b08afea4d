"""Converts ML-Agents' trajectories into chunks of column arrays."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from mlagents.trainers.torch_entities.action_log_probs import LogProbsTuple
from mlagents.trainers.trajectory import AgentExperience, Trajectory

from mlagents_transfer.experience.chunk import Actor, Chunk
from mlagents_transfer.experience.outliers import OutlierFilter
from mlagents_transfer.spec import Actions


def pack_notes(sample: np.ndarray, log_prob: np.ndarray, actor: np.ndarray, label: np.ndarray) -> LogProbsTuple:
    """Packs the extra per-step data into `log_probs`, the only output besides the action that ML-Agents keeps."""
    return LogProbsTuple(continuous=np.concatenate([sample, log_prob, actor[:, None], label], axis=1, dtype=np.float32))


@dataclass
class _Episode:
    number: int
    steps: int = 0
    score: float = 0.0
    actors: set[int] = field(default_factory=set)
    last_frame: list[np.ndarray] | None = None


class TrajectoryReader:
    def __init__(self, actions: Actions, kept: Sequence[int], outliers: OutlierFilter) -> None:
        """Chunks hold only the `kept` sensors, so nothing that trains on them sees the teacher's privileged sensors."""
        self._actions, self._kept, self._outliers = actions, kept, outliers
        self._numbers = itertools.count()
        self._episodes: dict[str, _Episode] = {}
        self._first_since_reset = 0
        self.saw_group_reward = False

    def note_reset(self) -> None:
        """Drops the episodes that the previous reset cut off. Those that this one cuts off may still deliver steps."""
        self._episodes = {
            agent: each for agent, each in self._episodes.items() if each.number >= self._first_since_reset
        }
        self._first_since_reset = next(self._numbers)

    def read(self, trajectory: Trajectory) -> tuple[Chunk, dict[Actor, float]]:
        """Returns the chunk and, if it ends an episode that one actor played alone, that actor's score."""
        steps = trajectory.steps
        episode = self._episodes.pop(trajectory.agent_id, None)
        # After a forced reset or a restart of the game, an agent keeps its id and no `done` is sent. But ML-Agents
        # passes the same observation object again only when the episode really continues.
        if episode is None or episode.last_frame is not steps[0].obs:
            episode = _Episode(next(self._numbers))

        by_field = AgentExperience._make(zip(*steps))  # each field holds the values of all the steps
        self.saw_group_reward = any(by_field.group_reward)
        rewards = self._outliers.rewards(np.array([by_field.reward, by_field.group_reward], float).T)
        columns = self._columns(by_field, trajectory.done_reached and not trajectory.interrupted)
        columns["reward"] = np.add(rewards[:, 0], rewards[:, 1], dtype=np.float32)  # as in ML-Agents
        by_sensor = list(zip(*by_field.obs, trajectory.next_obs))
        frames = [self._outliers.frames(index, np.array(by_sensor[index])) for index in self._kept]
        chunk = Chunk(trajectory.agent_id, episode.number, episode.steps, frames, columns, trajectory.done_reached)

        episode.steps += len(steps)
        episode.score += sum(rewards[:, 0].tolist())
        episode.actors.update(map(int, set(columns["actor"].tolist())))
        if not chunk.ended:
            episode.last_frame = trajectory.next_obs
            self._episodes[trajectory.agent_id] = episode
        alone = chunk.ended and len(episode.actors) == 1
        return chunk, {Actor(actor): episode.score for actor in episode.actors if alone}

    def _columns(self, by_field: AgentExperience, ends_for_good: bool) -> dict[str, np.ndarray]:
        actions, count = self._actions, len(by_field.action)
        rows = [each.continuous for each in by_field.action_probs]
        if len(widths := set(map(len, rows))) > 1:  # The survey stage's steps have no teacher label, but others may.
            rows = [np.pad(row, (0, max(widths) - len(row))) for row in rows]
        notes = np.array(rows)
        actor = 2 * actions.continuous + len(actions.branches)
        terminal = np.zeros(count, bool)
        terminal[-1] = ends_for_good
        return {
            "continuous": np.array([each.continuous for each in by_field.action]),
            "discrete": np.array([each.discrete for each in by_field.action]),
            "sample": notes[:, : actions.continuous],
            "log_prob": notes[:, actions.continuous : actor],
            "actor": notes[:, actor],
            "label": notes[:, actor + 1 :],
            "allowed": self._allowed(by_field.action_mask),
            "memory": np.empty((count, 0), np.float32) if by_field.memory[0] is None else np.array(by_field.memory),
            "terminal": terminal,
        }

    def _allowed(self, masks: Sequence[list[np.ndarray] | None]) -> np.ndarray:
        options = self._actions.options
        if not any(masks):
            return np.ones((len(masks), options), bool)
        unmasked = [np.zeros(options, bool)]
        return ~np.concatenate([branch for mask in masks for branch in mask or unmasked]).reshape(-1, options)
