"""Finds which record holds the action that was chosen on an observation. No .demo file states it.

Unity writes a record before the agent decides, so the action comes one record late. That leaves two marks: an episode's
first record holds zeros, and its `done` record repeats the action of the record before it. The marks decide wherever
they can, since an agent that senses its own last action would mislead any test of what its observations foretell.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

LONGEST_LAG = 2  # records. A file of Unity's kind has that lag once a script has moved its actions too.
MOST_COMPARED = 500  # records
CLEARLY_BETTER = 0.25  # as a share of the error of a blind guess


@dataclass(frozen=True)
class Timing:
    lag: int  # in records
    has_last_action: bool = True  # False if a `done` record only repeats the record before it

    def __str__(self) -> str:
        if self == UNITYS:
            return "each action is one record late, as Unity's recorder writes it, so it is moved to its observation"
        if self.lag:
            return f"each action is {self.lag} record{'s' * (self.lag > 1)} late, so it is moved to its observation"
        return "each action stands with the observation that it was chosen on"


UNITYS, OWN_STEP = Timing(1, has_last_action=False), Timing(0)


def find_timing(actions: np.ndarray, done: np.ndarray, frames: Sequence[np.ndarray], is_old_format: bool) -> Timing:
    """`actions` has a row for each record, which is NaN where the record has no valid action."""
    is_valid = ~np.isnan(actions).any(axis=1)
    if is_old_format:  # Unity moved the actions of its oldest samples, which left their last record without one.
        return UNITYS if is_valid[-1] else OWN_STEP
    ends, starts = np.flatnonzero(done[1:] & is_valid[1:] & is_valid[:-1]) + 1, np.flatnonzero(done[:-1]) + 1
    is_idle = ~np.nan_to_num(actions).any(axis=1)
    if np.array_equal(actions[ends], actions[ends - 1]):  # The first episode may have begun before the recording did.
        return UNITYS if is_idle[starts].all() else OWN_STEP

    # Something other than Unity wrote it. Its lag is at most the number of zeros with which all its episodes open.
    episode = np.cumsum(done) - done
    age = np.arange(len(done)) - np.searchsorted(episode, episode)
    opening = int(age[~is_idle & ((episode > 0) | (not len(starts)))].min(initial=LONGEST_LAG))
    if not opening or not (is_idle & is_valid & ~done & (age >= opening)).any():
        return Timing(opening)
    rows = np.flatnonzero(episode[:-opening] == episode[opening:])
    rows = rows[np.all([is_valid[rows + lag] for lag in range(opening + 1)], axis=0)][:MOST_COMPARED]
    errors = _errors_by_lag(actions, frames, rows, opening) if len(rows) > 1 else np.zeros(opening + 1)
    return Timing(int(np.flatnonzero(errors <= errors.min() + CLEARLY_BETTER)[-1]))


def _errors_by_lag(actions: np.ndarray, frames: Sequence[np.ndarray], rows: np.ndarray, longest: int) -> np.ndarray:
    """Guesses each record's action from the record with the likest observation. A blind guess has the error 1."""
    seen = np.hstack([each[rows].reshape(len(rows), -1) for each in frames]).astype(np.float32)
    seen = (seen - seen.mean(axis=0)) / (seen.std(axis=0) + 1e-6)
    distances = np.square(seen).sum(axis=1) - 2 * seen @ seen.T
    np.fill_diagonal(distances, np.inf)
    chosen = np.stack([actions[rows + lag] for lag in range(longest + 1)])
    misses = np.square(chosen - chosen[:, distances.argmin(axis=1)]).mean(axis=(1, 2))
    return misses / (2 * chosen.var(axis=1).mean(axis=1) + 1e-12)
