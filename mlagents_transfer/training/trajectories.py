"""From the host's trajectories to chunks of columns."""

import itertools
from dataclasses import dataclass

import numpy as np
from mlagents.trainers.torch_entities.action_log_probs import LogProbsTuple
from mlagents.trainers.trajectory import Trajectory

from mlagents_transfer.experience.chunk import Actor, Chunk
from mlagents_transfer.spec import Actions


def pack_notes(sample: np.ndarray, log_prob: np.ndarray, actor: np.ndarray) -> LogProbsTuple:
    """Beside the action, the host keeps only `log_probs` of a policy's output. So all the rest travels in there."""
    return LogProbsTuple(continuous=np.column_stack([sample, log_prob, actor]))


@dataclass
class _Episode:
    number: int
    steps: int = 0
    score: float = 0.0
    scored: bool = True  # no longer, once anyone but the policy has acted in it
    last_frame: list[np.ndarray] | None = None


class TrajectoryReader:
    def __init__(self, actions: Actions) -> None:
        self._actions = actions
        self._numbers = itertools.count()
        self._episodes: dict[str, _Episode] = {}
        self.saw_group_reward = False

    def read(self, trajectory: Trajectory) -> tuple[Chunk, float | None]:
        """The chunk and, if it ends an episode that the policy played alone, that episode's score."""
        steps = trajectory.steps
        episode = self._episodes.pop(trajectory.agent_id, None)
        # After a forced reset or a restarted player, an agent keeps its id and no `done` is sent. But the host hands
        # over the very same frame again only when the episode really goes on.
        if episode is None or episode.last_frame is not steps[0].obs:
            episode = _Episode(next(self._numbers))

        columns = self._columns(trajectory)
        frames = [np.array(each) for each in zip(*(step.obs for step in steps), trajectory.next_obs)]
        chunk = Chunk(trajectory.agent_id, episode.number, episode.steps, frames, columns, trajectory.done_reached)

        episode.steps += len(steps)
        episode.score += sum(float(step.reward) for step in steps)
        episode.scored &= bool((columns["actor"] == Actor.POLICY).all())
        if not chunk.ended:
            episode.last_frame = trajectory.next_obs
            self._episodes[trajectory.agent_id] = episode
        return chunk, episode.score if chunk.ended and episode.scored else None

    def _columns(self, trajectory: Trajectory) -> dict[str, np.ndarray]:
        steps, continuous = trajectory.steps, self._actions.continuous
        notes = np.array([step.action_probs.continuous for step in steps])
        self.saw_group_reward |= any(step.group_reward for step in steps)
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
            "log_prob": notes[:, continuous:-1],
            "actor": notes[:, -1],
            "allowed": allowed,
            "memory": np.array([() if step.memory is None else step.memory for step in steps], np.float32),
            "reward": np.array([step.reward + step.group_reward for step in steps], np.float32),  # as in stock
            "terminal": terminal,
        }
