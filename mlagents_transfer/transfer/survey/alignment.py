"""The cheapest way to turn one row of columns into another by inserting and removing some."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass

import numpy as np

from mlagents_transfer.transfer.map_lines import Origins

EDIT = 1.5  # the cost of an inserted or a removed column
REPLACED = 2 * EDIT - 0.1  # the most that a pair costs, so that a column which only changed stays in its place
UNLIKE = 1.8
CLEAR = 0.7  # the lead by which one reading beats another
SLACK = 2.0  # how much dearer than the cheapest a reading may be, and still get a second look
MOST_READINGS, MOST_WORK = 100, 2_000_000  # that get one; fewer for a long vector


@dataclass(frozen=True)
class Alignment:
    origins: Origins
    cost: float
    lead: float  # over the best one that gives any column that matters another fate


def chance_lead(origins: Origins, other: Origins, costs: np.ndarray) -> float:
    """What a reading may gain on another by chance alone: among hundreds of like columns, small costs add up."""
    own = [costs[was, now] for now, was in enumerate(origins) if was is not None and was != other[now]]
    return 3 * float(np.linalg.norm(np.minimum(own, CLEAR)))


def cost_of(origins: Origins, costs: np.ndarray) -> float:
    pairs = [min(costs[was, now], REPLACED) for now, was in enumerate(origins) if was is not None]
    return sum(pairs) + EDIT * (sum(costs.shape) - 2 * len(pairs))


def unlike_columns(origins: Origins, costs: np.ndarray) -> list[int]:
    return [now for now, was in enumerate(origins) if was is not None and costs[was, now] >= UNLIKE]


def align(costs: np.ndarray, matter: np.ndarray, discord: Callable[[Origins], float] = lambda _: 0.0) -> Alignment:
    """`costs` is [old, new]. It is of no account where an old column goes that does not `matter`.

    `discord` is what a reading costs as a whole, beyond its pairs.
    """
    readings = _cheap_readings(np.minimum(costs, REPLACED), matter)
    totals = np.array([cost_of(origins, costs) + discord(origins) for origins in readings])
    best, second = np.sort([*totals, totals.min() + SLACK])[:2]
    return Alignment(readings[totals.argmin()], best, second - best)


def _cheap_readings(costs: np.ndarray, matter: np.ndarray) -> list[Origins]:
    """A beam search, an old column at a time, which knows exactly what the rest will cost at the least."""
    rest, width = _cheapest_starts(costs[::-1, ::-1])[::-1, ::-1], costs.shape[1]
    bound = rest[0, 0] + SLACK
    beam: list[tuple[float, tuple[int | None, ...]]] = [(0.0, ())]  # the cost so far, and the origins
    for was, row in enumerate(costs):
        longer = []
        for cost, origins in beam:
            longer.append((cost + EDIT, origins))
            paired = cost + EDIT * np.arange(width - len(origins)) + row[len(origins) :]
            for inserted in np.flatnonzero(paired + rest[was + 1, len(origins) + 1 :] <= bound):
                longer.append((paired[inserted], (*origins, *[None] * inserted, was)))
        longer = [each for each in longer if each[0] + rest[was + 1, len(each[1])] <= bound]
        longer.sort(key=lambda each: each[0] + rest[was + 1, len(each[1])])
        distinct: dict[Hashable, tuple[float, tuple[int | None, ...]]] = {}
        for cost, origins in longer:
            fates = tuple((now, old) for now, old in enumerate(origins) if old is not None and matter[old])
            distinct.setdefault((fates, len(origins) if was + 1 < len(costs) else 0), (cost, origins))
        beam = list(distinct.values())[: np.clip(MOST_WORK // costs.size, 3, MOST_READINGS)]
    return [[*origins, *[None] * (width - len(origins))] for _, origins in beam]


def _cheapest_starts(costs: np.ndarray) -> np.ndarray:
    """[i, j]: of turning the first i old columns into the first j new ones."""
    insertions = EDIT * np.arange(costs.shape[1] + 1)
    table = [insertions]
    for row in costs:
        reached = table[-1] + EDIT
        reached[1:] = np.minimum(reached[1:], table[-1][:-1] + row)
        table.append(np.minimum.accumulate(reached - insertions) + insertions)
    return np.array(table)
