"""Finds which record holds the action that was chosen on an observation. No .demo file states it.

Unity writes a record before the agent decides, so the action comes one record late: an episode's first record holds
zeros, and its `done` record holds its last action. A file with each step's own action has zeros in its `done` records.
These marks decide wherever they can, since an agent that senses its own last action would mislead any test of what its
observations foretell.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

UNITYS_LAG = 1  # record
LONGEST_LAG = 2  # records. A file of Unity's kind has that lag once a script has moved its actions too.
MOST_COMPARED = 500  # records
CLEARLY_BETTER = 0.25  # as a share of the error of a blind guess


@dataclass(frozen=True)
class Timing:
    lag: int  # in records
    has_last_action: bool = True  # False if a `done` record only repeats the record before it, as in old packages

    def __str__(self) -> str:
        if self.lag == UNITYS_LAG:
            return "each action is one record late, as Unity's recorder writes it, so it is moved to its observation"
        if self.lag:
            return f"each action is {self.lag} records late, so it is moved to its observation"
        return "each action stands with the observation that it was chosen on"


def find_timing(actions: np.ndarray, done: np.ndarray, frames: Sequence[np.ndarray], is_old_format: bool) -> Timing:
    """`actions` has a row for each record, which is NaN where the record has no valid action."""
    is_valid, is_idle = ~np.isnan(actions).any(axis=1), ~np.nan_to_num(actions).any(axis=1)
    ends, starts = np.flatnonzero(done[1:] & is_valid[1:] & is_valid[:-1]) + 1, np.flatnonzero(done[:-1]) + 1
    # Unity moved the actions of its oldest samples, which left their last record without one.
    if not (is_valid[-1] if is_old_format else is_idle[starts].all()):
        return Timing(0)
    if is_old_format or np.array_equal(actions[ends], actions[ends - 1]):
        return Timing(UNITYS_LAG, has_last_action=False)

    # The lag is at most the number of zeros with which all episodes open. The first may have begun before the file did.
    episode = np.cumsum(done) - done
    age = np.arange(len(done)) - np.searchsorted(episode, episode)
    least = 0 if is_idle[ends].all() else UNITYS_LAG
    most = max(int(age[~is_idle & ((episode > 0) | (not len(starts)))].min(initial=LONGEST_LAG)), least)
    if least == most or not (is_idle & is_valid & ~done & (age >= most)).any():
        return Timing(most)
    rows = np.flatnonzero(episode[:-most] == episode[most:])
    rows = rows[np.all([is_valid[rows + lag] for lag in range(most + 1)], axis=0)][:MOST_COMPARED]
    errors = _errors_by_lag(actions, frames, rows, most) if len(rows) > 1 else np.zeros(most + 1)
    errors[UNITYS_LAG] -= CLEARLY_BETTER
    return Timing(least + int(errors[least:].argmin()))


def _errors_by_lag(actions: np.ndarray, frames: Sequence[np.ndarray], rows: np.ndarray, longest: int) -> np.ndarray:
    """Guesses each record's action from the record with the likest observation. A blind guess has the error 1."""
    seen = np.hstack([each[rows].reshape(len(rows), -1) for each in frames]).astype(np.float32)
    seen = (seen - seen.mean(axis=0)) / (seen.std(axis=0) + 1e-6)
    distances = np.square(seen).sum(axis=1) - 2 * seen @ seen.T
    np.fill_diagonal(distances, np.inf)
    chosen = np.stack([actions[rows + lag] for lag in range(longest + 1)])
    misses = np.square(chosen - chosen[:, distances.argmin(axis=1)]).mean(axis=(1, 2))
    return misses / (2 * chosen.var(axis=1).mean(axis=1) + 1e-12)
