"""Sequence alignment of the old columns with the new ones: the cheapest set of insertions and removals."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from mlagents_transfer.transfer.matching.map_lines import Origins

EDIT = 1.5  # the cost of an inserted or a removed column
REPLACED = 2 * EDIT - 0.1  # the most that a pair costs, so that a column which only changed stays in its place
UNLIKE = 1.8
CLEAR = 0.7  # the lead by which one alignment beats another
SLACK = 2.0  # how much dearer than the cheapest an alignment may be, and still get a second look
MOST_CANDIDATES, MOST_WORK = 100, 2_000_000  # that get one; fewer for a long vector
# A long vector is searched only where its columns have moved by the change of its length, give or take a drift.
LEAST_DRIFT, DRIFT_TIMES_COLUMNS = 128, 250_000
PAIRS_AT_ONCE = 50_000


class Costs(Protocol):
    """[old, new]: an array, or anything else that two arrays of indices can look into."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __getitem__(self, pairs: Any, /) -> np.ndarray: ...


@dataclass(frozen=True)
class Alignment:
    origins: Origins
    cost: float
    lead: float  # over the best alignment that pairs a column that matters differently


def _paired(origins: Origins, costs: Costs) -> tuple[np.ndarray, np.ndarray]:
    """The new columns that have an origin, and what each of those pairs costs."""
    was, now = np.array([(was, now) for now, was in enumerate(origins) if was is not None], int).reshape(-1, 2).T
    return now, costs[was, now]


def chance_lead(origins: Origins, other: Origins, costs: Costs, decorrelation: np.ndarray) -> float:
    """What an alignment may gain on another by chance alone: among hundreds of like columns, small costs add up."""
    now, own = _paired([None if was == rival else was for was, rival in zip(origins, other)], costs)
    return 3 * float(np.linalg.norm(np.minimum(own + decorrelation[now], CLEAR)))


def cost_of(origins: Origins, costs: Costs) -> float:
    _, pairs = _paired(origins, costs)
    return float(np.minimum(pairs, REPLACED).sum()) + EDIT * (sum(costs.shape) - 2 * len(pairs))


def unlike_columns(origins: Origins, costs: Costs) -> list[int]:
    now, pairs = _paired(origins, costs)
    return now[pairs >= UNLIKE].tolist()


def align(costs: Costs, matter: np.ndarray, correlation_cost: Callable[[Origins], float] = lambda _: 0.0) -> Alignment:
    """It is of no account where an old column goes that does not `matter`.

    `correlation_cost` is what an alignment costs as a whole, beyond its pairs.
    """
    candidates = _cheap_candidates(_Band(costs), matter)
    totals = np.array([cost_of(origins, costs) + correlation_cost(origins) for origins in candidates])
    best, second = np.sort([*totals, totals.min() + SLACK])[:2]
    return Alignment(candidates[totals.argmin()], best, second - best)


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
            removed, paired = self.ends_after(was, table)
            reached = np.minimum(removed + EDIT, paired + self.costs[was]) + insertions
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
        (removed, paired), longer = band.ends_after(was, ends), []
        for _, cost, used, pairs, fate in beam:
            place = used - first
            if place < 0:  # the band has moved on, so the columns before it were inserted
                cost, place = cost - EDIT * place, 0
            longer.append(_Candidate(cost + EDIT + removed[place], cost + EDIT, first + place, pairs, fate))
            costs = cost + EDIT * np.arange(band.width - place) + row[place:]
            totals = costs + paired[place:]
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
