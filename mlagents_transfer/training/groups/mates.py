"""Reads what ML-Agents' trajectories say of an agent's team-mates."""

from collections.abc import Sequence

import numpy as np
from mlagents.trainers.trajectory import Trajectory
from mlagents_envs.base_env import ActionTuple

from mlagents_transfer.experience.chunk import Mate
from mlagents_transfer.experience.outliers import OutlierFilter
from mlagents_transfer.spec import Actions


class MateReader:
    """ML-Agents repeats each step in every team-mate's trajectory. Those that arrive together share one `Mate`."""

    def __init__(self, actions: Actions, kept: Sequence[int], outliers: OutlierFilter) -> None:
        self._kept, self._outliers = kept, outliers
        self._no_action = ActionTuple(np.zeros(actions.continuous), np.zeros(len(actions.branches)))
        self._known: dict[int, tuple[list[np.ndarray], Mate]] = {}  # The list is kept, so that its id is not reused.

    def forget(self) -> None:
        self._known.clear()

    def columns(self, trajectories: Sequence[Trajectory]) -> dict[str, np.ndarray]:
        """Each has a row for every step of these trajectories."""
        new = list[Mate]()
        found = [self._columns_of(each, new) for each in trajectories]
        self._drop_outliers(new)
        return {name: np.concatenate([each[name] for each in found]) for name in found[0]}

    def _columns_of(self, trajectory: Trajectory, new: list[Mate]) -> dict[str, np.ndarray]:
        steps = trajectory.steps

        def mate(observations: list[np.ndarray], action: ActionTuple) -> Mate:
            if id(observations) not in self._known:
                new.append(Mate([observations[index] for index in self._kept], action.continuous, action.discrete))
                self._known[id(observations)] = observations, new[-1]
            return self._known[id(observations)][1]

        by_frame = [[mate(each.obs, each.action) for each in step.group_status] for step in steps]
        by_frame.append([mate(each, self._no_action) for each in trajectory.next_group_obs])
        mates, is_outlived = np.fromiter(by_frame, object), np.zeros(len(steps), bool)
        is_outlived[-1] = trajectory.done_reached and not (trajectory.interrupted or trajectory.all_group_dones_reached)
        return {
            "mates": mates[:-1],
            "next_mates": mates[1:],
            "mates_reward": np.array([sum(each.reward for each in step.group_status) for step in steps], float),
            "is_outlived": is_outlived,
        }

    def _drop_outliers(self, mates: list[Mate]) -> None:
        for place, index in enumerate(self._kept if mates else ()):
            frames = np.array([each.observations[place] for each in mates])
            if (filtered := self._outliers.frames(index, frames)) is not frames:
                for each, frame in zip(mates, filtered):
                    each.observations[place] = frame
