"""A short run of consecutive steps from one agent."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from enum import IntEnum

import numpy as np

# The horizon given to ML-Agents, so that steps arrive promptly. The buffer rejoins them and applies time_horizon.
LONGEST_CHUNK = 16

ENTRANT = "entrant"  # the column that says for which frozen model's record a step counts, or 0 for none
LABEL = "label"  # the column that says what a teacher would have done. It is all 0 for a step without one.


class Actor(IntEnum):
    """Who chose an action."""

    POLICY = 0
    PROBE = 1
    TEACHER = 2
    PERTURBED = 3  # the teacher or the policy, in an episode with action noise
    SURVEY = 4  # random play in the search for a map, which may have no teacher labels
    GHOST = 5  # a self-play snapshot. Its steps arrive only at the moment when its team starts to learn.
    FROZEN = 6  # an export of earlier weights, whose score is being measured
    CANDIDATE = 7  # the old model under the first map of a trial. Later numbers are other maps', and sources'.


Player = int  # an Actor, or a candidate after the first


@dataclass
class Mate:
    """One step of a team-mate."""

    observations: list[np.ndarray]  # the privileged ones too
    continuous: np.ndarray
    discrete: np.ndarray
    features: np.ndarray | None = None  # what the critic sees of it, once that has been worked out


@dataclass(frozen=True)
class Chunk:
    agent: str
    episode: int  # unique in the run, but shared by team-mates, whose scores are not independent
    start: int  # the number of earlier steps in this episode
    observations: list[np.ndarray]  # for each sensor, one more frame than there are steps
    steps: dict[str, np.ndarray]  # one row a step: see `step_columns`
    ended: bool  # also true after a time-out; only the `terminal` column stops bootstrapping
    privileged: list[np.ndarray] = field(default_factory=list)  # frames of the sensors that only the critic reads

    def __len__(self) -> int:
        return len(self.steps["reward"])

    @property
    def mates_by_frame(self) -> list[list[Mate]]:
        """Is there only for an algorithm that shares credit."""
        return [*self.steps["mates"], self.steps["next_mates"][-1]]

    def played_by(self, *actors: Player) -> Iterator["Chunk"]:
        """Yields each run of consecutive steps that these actors played."""
        present = set(self.steps["actor"].tolist())
        if present.issubset(actors):
            yield self
        elif not present.isdisjoint(actors):
            own = (self.steps["actor"][:, None] == actors).any(axis=1)
            for first, stop in np.flatnonzero(np.diff(own, prepend=False, append=False)).reshape(-1, 2):
                yield self.cut(int(first), int(stop))

    def cut(self, first: int, stop: int) -> "Chunk":
        return replace(
            self,
            start=self.start + first,
            observations=[frames[first : stop + 1] for frames in self.observations],
            privileged=[frames[first : stop + 1] for frames in self.privileged],
            steps={name: column[first:stop] for name, column in self.steps.items()},
            ended=self.ended and stop >= len(self),
        )
