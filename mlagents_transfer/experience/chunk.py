"""A few steps in a row, from one agent."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np

# ML-Agents holds steps back until it has this many. They are joined again in a buffer, where time_horizon applies.
LONGEST_CHUNK = 16


class Actor(IntEnum):
    """Who chose an action."""

    POLICY = 0
    PROBE = 1
    TEACHER = 2
    PERTURBED = 3  # the teacher or the policy, in an episode with random pushes
    SURVEY = 4  # random play before the plan, which no teacher has labelled
    GHOST = 5  # under self-play, a snapshot. Only the step at which its team starts to learn comes through.


@dataclass(frozen=True)
class Chunk:
    agent: str
    episode: int  # unique in the run
    start: int  # the steps of this episode that came before
    observations: list[np.ndarray]  # for each sensor, one more frame than there are steps
    steps: dict[str, np.ndarray]  # one row a step: see `step_columns`
    ended: bool  # by a time-out too; only the `terminal` column stops bootstrapping

    def __len__(self) -> int:
        return len(self.steps["reward"])

    def played_by(self, *actors: Actor) -> Iterator["Chunk"]:
        """The unbroken stretches that these actors played."""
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
            steps={name: column[first:stop] for name, column in self.steps.items()},
            ended=self.ended and stop >= len(self),
        )
