"""From the host's trajectories to chunks of columns."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from mlagents.trainers.torch_entities.action_log_probs import LogProbsTuple
from mlagents.trainers.trajectory import Trajectory

from mlagents_transfer.experience.chunk import Actor, Chunk
from mlagents_transfer.experience.screen import Screen
from mlagents_transfer.spec import Actions


def pack_notes(sample: np.ndarray, log_prob: np.ndarray, actor: np.ndarray, label: np.ndarray) -> LogProbsTuple:
    """Beside the action, the host keeps only `log_probs` of a policy's output. So all the rest travels in there."""
    return LogProbsTuple(continuous=np.column_stack([sample, log_prob, actor, label]))


@dataclass
class _Episode:
    number: int
    steps: int = 0
    score: float = 0.0
    actors: set[int] = field(default_factory=set)
    last_frame: list[np.ndarray] | None = None


class TrajectoryReader:
    def __init__(self, actions: Actions, kept: Sequence[int], screen: Screen) -> None:
        """A chunk holds only the `kept` sensors, so nothing that learns from one can see a teacher's."""
        self._actions, self._kept, self._screen = actions, kept, screen
        self._numbers = itertools.count()
        self._episodes: dict[str, _Episode] = {}
        self._first_since_reset = 0

    def note_reset(self) -> None:
        """No `done` comes for what a reset cuts off. Its last steps may still be on their way, so it goes next time."""
        self._episodes = {
            agent: each for agent, each in self._episodes.items() if each.number >= self._first_since_reset
        }
        self._first_since_reset = next(self._numbers)

    def read(self, trajectory: Trajectory) -> tuple[Chunk, dict[Actor, float]]:
        """The chunk and, if it ends an episode that one actor played alone, that actor's score."""
        steps = trajectory.steps
        episode = self._episodes.pop(trajectory.agent_id, None)
        # After a forced reset or a restarted player, an agent keeps its id and no `done` is sent. But the host hands
        # over the very same frame again only when the episode really goes on.
        if episode is None or episode.last_frame is not steps[0].obs:
            episode = _Episode(next(self._numbers))

        rewards = self._screen.rewards(np.array([(step.reward, step.group_reward) for step in steps], float))
        columns = {**self._columns(trajectory), "reward": rewards.sum(axis=1, dtype=np.float32)}  # as in stock
        by_sensor = list(zip(*(step.obs for step in steps), trajectory.next_obs))
        frames = [self._screen.frames(index, np.array(by_sensor[index])) for index in self._kept]
        chunk = Chunk(trajectory.agent_id, episode.number, episode.steps, frames, columns, trajectory.done_reached)

        episode.steps += len(steps)
        episode.score += sum(rewards[:, 0].tolist())
        episode.actors.update(map(int, columns["actor"].tolist()))
        if not chunk.ended:
            episode.last_frame = trajectory.next_obs
            self._episodes[trajectory.agent_id] = episode
        alone = chunk.ended and len(episode.actors) == 1
        return chunk, {Actor(actor): episode.score for actor in episode.actors if alone}

    def _columns(self, trajectory: Trajectory) -> dict[str, np.ndarray]:
        steps, continuous = trajectory.steps, self._actions.continuous
        rows = [step.action_probs.continuous for step in steps]
        if len(widths := set(map(len, rows))) > 1:  # a survey has no labels, and the method beside it may have
            rows = [np.pad(row, (0, max(widths) - len(row))) for row in rows]
        notes = np.array(rows)
        actor = 2 * continuous + len(self._actions.branches)
        terminal = np.zeros(len(steps), bool)
        terminal[-1] = trajectory.done_reached and not trajectory.interrupted
        allowed = np.ones((len(steps), self._actions.options), bool)
        for row, step in enumerate(steps):
            if step.action_mask:
                allowed[row] = ~np.concatenate(step.action_mask)
        return {
            "continuous": np.array([step.action.continuous for step in steps]),
            "discrete": np.array([step.action.discrete for step in steps]),
            "sample": notes[:, :continuous],
            "log_prob": notes[:, continuous:actor],
            "actor": notes[:, actor],
            "label": notes[:, actor + 1 :],
            "allowed": allowed,
            "memory": np.array([() if step.memory is None else step.memory for step in steps], np.float32),
            "terminal": terminal,
        }
