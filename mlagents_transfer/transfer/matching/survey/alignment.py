"""Sequence alignment of the old columns with the new ones: the cheapest set of insertions and removals."""

from collections.abc import Hashable
from typing import Any, NamedTuple, Protocol

import numpy as np

from mlagents_transfer.transfer.matching.map_lines import Origins
from mlagents_transfer.transfer.matching.survey.orders import EDIT

REPLACED = 2 * EDIT - 0.1  # the most that a pair costs, so that a column which only changed stays in its place
SLACK = 3.5  # how much dearer than the cheapest an alignment may be, and still get a second look
MOST_CANDIDATES, MOST_WORK = 100, 2_000_000  # that get one; fewer for a long vector
# A long vector is searched only where its columns have moved by the change of its length, give or take a drift.
LEAST_DRIFT, DRIFT_TIMES_COLUMNS = 128, 250_000
PAIRS_AT_ONCE = 50_000


class Costs(Protocol):
    """[old, new]: an array, or anything else that two arrays of indices can look into."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __getitem__(self, pairs: Any, /) -> np.ndarray: ...


def paired(origins: Origins, costs: Costs) -> tuple[np.ndarray, np.ndarray]:
    """The new columns that have an origin, and what each of those pairs costs."""
    was, now = np.array([(was, now) for now, was in enumerate(origins) if was is not None], int).reshape(-1, 2).T
    return now, costs[was, now]


def cost_of(origins: Origins, costs: Costs) -> float:
    _, pairs = paired(origins, costs)
    return float(np.minimum(pairs, REPLACED).sum()) + EDIT * (sum(costs.shape) - 2 * len(pairs))


def alignments(costs: Costs, matter: np.ndarray) -> list[Origins]:
    """Returns the cheapest ones. It is of no account where an old column goes that does not `matter`."""
    return _cheap_candidates(_Band(costs), matter)


class _Band:
    """For each old column, the same number of new places, which begin at `firsts`. No alignment leaves them."""

    def __init__(self, costs: Costs) -> None:
        self.olds, self.news = costs.shape
        drift = max(LEAST_DRIFT, DRIFT_TIMES_COLUMNS // max(self.olds, 1))
        self.width = min(abs(self.news - self.olds) + 2 * drift, self.news) + 1
        earliest = np.arange(self.olds + 1) + min(self.news - self.olds, 0) - drift
        self.firsts = earliest.clip(0, self.news + 1 - self.width)
        self.costs = np.empty((self.olds, self.width))  # of pairing them
        for olds in np.array_split(np.arange(self.olds), 1 + self.costs.size // PAIRS_AT_ONCE):
            news = self.firsts[olds, None] + np.arange(self.width)
            known = np.minimum(costs[olds[:, None], np.minimum(news, self.news - 1)], REPLACED)
            self.costs[olds] = np.where(news < self.news, known, np.inf)

    def cheapest_ends(self) -> np.ndarray:
        """[old, place in its band + 1]: of turning the old columns from there into the new ones from there."""
        insertions = EDIT * np.arange(self.width)
        table = np.full((self.olds + 1, self.width + 2), np.inf)
        table[-1, 1:-1] = insertions[::-1]
        for was in reversed(range(self.olds)):
            removed, kept = self.ends_after(was, table)
            reached = np.minimum(removed + EDIT, kept + self.costs[was]) + insertions
            table[was, 1:-1] = np.minimum.accumulate(reached[::-1])[::-1] - insertions
        return table

    def ends_after(self, was: int, table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each place in an old column's band, what the rest costs once it is removed there, and once paired."""
        later = table[was + 1, 1 - (self.firsts[was + 1] - self.firsts[was]) :]
        return later[: self.width], later[1 : self.width + 1]


class _Candidate(NamedTuple):
    least_total: float
    cost: float  # so far
    used: int  # new columns
    pairs: Any  # the newest pair, as (old, new, the pairs before it)
    fates: int  # stands for the pairs of the columns that matter


def _cheap_candidates(band: _Band, matter: np.ndarray) -> list[Origins]:
    """A beam search, an old column at a time, which knows exactly what the rest will cost at the least."""
    ends, most = band.cheapest_ends(), int(np.clip(MOST_WORK // max(band.olds * band.news, 1), 3, MOST_CANDIDATES))
    bound, beam = ends[0, 1] + SLACK, [_Candidate(0.0, 0.0, 0, None, 0)]
    fates: dict[Hashable, int] = {}
    for was, (first, row) in enumerate(zip(band.firsts.tolist(), band.costs)):
        (removed, kept), longer = band.ends_after(was, ends), []
        for _, cost, used, pairs, fate in beam:
            place = used - first
            if place < 0:  # the band has moved on, so the columns before it were inserted
                cost, place = cost - EDIT * place, 0
            longer.append(_Candidate(cost + EDIT + removed[place], cost + EDIT, first + place, pairs, fate))
            costs = cost + EDIT * np.arange(band.width - place) + row[place:]
            totals = costs + kept[place:]
            cheap = np.flatnonzero(totals <= bound)
            for inserted in np.sort(cheap[np.argsort(totals[cheap], kind="stable")[:most]]).tolist():
                now = first + place + inserted
                own = fates.setdefault((fate, was, now), len(fates) + 1) if matter[was] else fate
                longer.append(_Candidate(totals[inserted], costs[inserted], now + 1, (was, now, pairs), own))
        distinct: dict[Hashable, _Candidate] = {}
        for each in sorted((each for each in longer if each.least_total <= bound), key=lambda each: each.least_total):
            distinct.setdefault((each.fates, each.used if was + 1 < band.olds else 0), each)
        beam = list(distinct.values())[:most]
    return [_origins(each.pairs, band.news) for each in beam]


def _origins(pairs: Any, columns: int) -> Origins:
    origins: list[int | None] = [None] * columns
    while pairs is not None:
        was, now, pairs = pairs
        origins[now] = was
    return origins
