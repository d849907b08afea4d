"""How unlike each old column is to each new one, when both games are played at random."""

from dataclasses import astuple, dataclass
from functools import cached_property
from typing import Any

import numpy as np

from mlagents_transfer.transfer.matching.map_lines import Origins
from mlagents_transfer.transfer.matching.survey.recording import Play

FEWEST_STEPS = 150
BLOCKS = 8  # of neighbouring rows. How much they differ tells how far chance moves a figure.
CHANCE = 2.5  # standard errors that count for nothing
CHANCE_AMONG_CORRELATIONS = 3.0  # of which there are many more
TIE_BREAK = 0.02  # what each of those counts all the same, so that there is a likeliest map among equals
TRACE_DECAY = 0.8
MOST_STEERING_ACTIONS = 8


@dataclass(frozen=True)
class _Mean:
    """Of each column, and perhaps of several figures for it in a last axis."""

    value: np.ndarray
    variance: np.ndarray

    def __getitem__(self, index: Any) -> "_Mean":
        return _Mean(self.value[index], self.variance[index])

    @staticmethod
    def of_blocks(blocks: list[np.ndarray]) -> "_Mean":
        return _Mean(np.mean(blocks, axis=0), np.var(blocks, axis=0, ddof=1) / BLOCKS)

    @staticmethod
    def of(rows: np.ndarray) -> "_Mean":
        return _Mean.of_blocks([block.mean(axis=0) for block in np.array_split(rows, BLOCKS)])


class ColumnStatistics:
    """What tells a column from its neighbours: its level, its spread, its pace, and how it responds to actions."""

    def __init__(self, play: Play, values: np.ndarray, actions: np.ndarray) -> None:
        """`values` and `actions` have a row for each of the play's."""
        steps = play.steps
        now = values[steps]
        change = values[steps + 1] - now
        self.steps, self.episodes = len(steps), int((play.ages == 0).sum())
        self.level = _Mean.of(now)
        self.spread = _Mean.of(np.abs(now - self.level.value))
        self.pace = _Mean.of(size := np.abs(change))
        self.moves = (change != 0).mean(axis=0)
        shares = [_Mean.of(each) for each in (now == np.floor(now), now == 0, change == 0)]
        self.shares = _Mean(*(np.column_stack(each) for each in zip(*map(astuple, shares))))

        # A force shows in a position only after a while, so a decaying sum of the earlier actions is a cause too.
        actions = _standard(actions)
        trace = actions.copy()
        for row in steps:
            trace[row + 1] += TRACE_DECAY * trace[row]
        causes = np.hstack([actions[steps], _standard(trace[steps])])
        change = _standard(np.copysign(np.sqrt(size), change))  # so that a rare jump does not drown all steps
        self._blocks = np.array_split(np.arange(len(steps)), BLOCKS)
        self._now, self._change, self._actions = now, change, actions[steps]
        self.responses = _Mean.of_blocks([change[rows].T @ causes[rows] / len(rows) for rows in self._blocks])

    @cached_property
    def correlations(self) -> _Mean:
        """[columns, columns, kinds]. An action may move one column by another's value, as driving does by a heading."""
        now, change = _standard(self._now), self._change
        steered = [(change, _standard(now * action[:, None])) for action in self._actions.T[:MOST_STEERING_ACTIONS]]
        pairs = [(now, now), (change, now), (change, change), *steered]
        return _Mean.of_blocks(
            [np.dstack([a[rows].T @ b[rows] / len(rows) for a, b in pairs]) for rows in self._blocks]
        )


def unlikeness(
    old: ColumnStatistics, new: ColumnStatistics, old_spread: np.ndarray, was: np.ndarray, now: np.ndarray
) -> np.ndarray:
    """For each pair of an old and a new column: about 0 for the same, and 1 or 2 for each statistic that differs.

    `old_spread` is over the source's whole run: a short look sees little of a slow column's range.
    """
    scale = np.maximum(old_spread, 1.25 * old.spread.value) + 1e-9
    scale, changes, looks = (each[was] for each in (scale, *_evidence(old, new, scale)))
    gaps = [
        _gap(old.level[was], new.level[now], scale**2 * (0.1**2 + 1 / looks)),
        _ratio(old.spread[was], new.spread[now], 0.15**2 + 1 / looks, 0.02 * scale),
        _ratio(old.pace[was], new.pace[now], 0.2**2 + 4 / changes, 0.002 * scale),
        _widest_gap(old.shares, new.shares, 0.08**2, was, now),
        _widest_gap(old.responses, new.responses, 0.05**2 + 1 / changes, was, now),
    ]
    return np.sum([np.log1p(np.maximum(gap - CHANCE, 0)) + TIE_BREAK * np.minimum(gap, CHANCE) for gap in gaps], axis=0)


def correlation_cost(old: ColumnStatistics, new: ColumnStatistics, origins: Origins) -> np.ndarray:
    """For each new column, how much its correlations with the others changed. This tells an x from a like y."""
    olds, news = np.array([(was, now) for now, was in enumerate(origins) if was is not None], int).reshape(-1, 2).T
    was, now = np.ix_(olds, olds), np.ix_(news, news)
    changes, looks = _evidence(old, new, 1.25 * old.spread.value + 1e-9)
    # Only the first correlation is between two levels, which a slow column shows few of.
    fewest = [np.minimum.outer(each[olds], each[olds]) for each in (looks, changes)]
    slack = 0.06**2 + 1 / np.dstack(fewest[:1] + fewest[1:] * (old.correlations.value.shape[2] - 1))
    error = np.sqrt(old.correlations.variance[was] + new.correlations.variance[now] + slack)
    gaps = (np.abs(old.correlations.value[was] - new.correlations.value[now]) / error).max(axis=2)
    costs = np.zeros(len(origins))
    costs[news] = np.log1p(np.maximum(np.maximum(gaps, gaps.T).max(axis=1, initial=0) - CHANCE_AMONG_CORRELATIONS, 0))
    return costs


def _evidence(old: ColumnStatistics, new: ColumnStatistics, scale: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How many changes of each old column, and how many independent values of it, the shorter play holds."""
    steps, episodes = min(old.steps, new.steps), min(old.episodes, new.episodes)
    changes = steps * old.moves + 0.1
    return changes, np.minimum(np.maximum(steps * (old.pace.value / scale) ** 2 / 3, episodes), changes)


def _standard(rows: np.ndarray) -> np.ndarray:
    centred = rows - rows.mean(axis=0)
    centred /= np.sqrt(np.einsum("ij,ij->j", centred, centred) / len(rows)) + 1e-9
    return centred


def _gap(old: _Mean, new: _Mean, slack: np.ndarray | float) -> np.ndarray:
    """In standard errors. `slack` is the variance that each old column is allowed on top of chance."""
    return np.abs(old.value - new.value) / np.sqrt(old.variance + slack + new.variance)


def _widest_gap(old: _Mean, new: _Mean, slack: np.ndarray | float, was: np.ndarray, now: np.ndarray) -> np.ndarray:
    widest = np.zeros(np.broadcast(was, now).shape)
    for figure in range(old.value.shape[1]):
        widest = np.maximum(widest, _gap(old[:, figure][was], new[:, figure][now], slack))
    return widest


def _ratio(old: _Mean, new: _Mean, slack: np.ndarray, least: np.ndarray) -> np.ndarray:
    was, now = old.value + least, new.value + least
    return np.abs(np.log(was / now)) / np.sqrt(slack + old.variance / was**2 + new.variance / now**2)
