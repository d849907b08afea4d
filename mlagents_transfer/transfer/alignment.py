"""The cheapest way to turn one row of columns into another by inserting and removing some."""

from dataclasses import dataclass

import numpy as np

from mlagents_transfer.transfer.map_lines import Origins

EDIT = 1.5  # the cost of an inserted or a removed column
REPLACED = 2 * EDIT - 0.1  # the most that a pair costs, so that a column which only changed stays in its place
UNLIKE = 1.8
CLEAR = 0.7  # the lead by which one reading beats another


@dataclass(frozen=True)
class Alignment:
    origins: list[int | None]
    cost: float
    lead: float  # over the best one that gives any column that matters another fate


def cost_of(origins: Origins, costs: np.ndarray) -> float:
    pairs = [min(costs[was, now], REPLACED) for now, was in enumerate(origins) if was is not None]
    return sum(pairs) + EDIT * (sum(costs.shape) - 2 * len(pairs))


def unlike_columns(origins: Origins, costs: np.ndarray) -> list[int]:
    return [now for now, was in enumerate(origins) if was is not None and costs[was, now] >= UNLIKE]


def align(costs: np.ndarray, matter: np.ndarray) -> Alignment:
    """`costs` is [old, new]. It is of no account where an old column goes that does not `matter`."""
    costs = np.minimum(costs, REPLACED)
    before, after = _cheapest_starts(costs), _cheapest_starts(costs[::-1, ::-1])[::-1, ::-1]
    paired = before[:-1, :-1] + costs + after[1:, 1:]
    fates = np.column_stack([paired, (before[:-1] + EDIT + after[1:]).min(axis=1)])  # the last: it was removed
    origins: list[int | None] = [None] * costs.shape[1]
    was = now = 0
    while was < costs.shape[0] and now < costs.shape[1]:
        if np.isclose(after[was, now], costs[was, now] + after[was + 1, now + 1], rtol=0, atol=1e-9):
            origins[now] = was
            was, now = was + 1, now + 1
        elif after[was, now + 1] <= after[was + 1, now]:
            now += 1
        else:
            was += 1
    best = float(after[0, 0])
    return Alignment(origins, best, float(np.sort(fates[matter], axis=1)[:, 1].min(initial=np.inf)) - best)


def _cheapest_starts(costs: np.ndarray) -> np.ndarray:
    """[i, j]: of turning the first i old columns into the first j new ones."""
    insertions = EDIT * np.arange(costs.shape[1] + 1)
    table = [insertions]
    for row in costs:
        reached = table[-1] + EDIT
        reached[1:] = np.minimum(reached[1:], table[-1][:-1] + row)
        table.append(np.minimum.accumulate(reached - insertions) + insertions)
    return np.array(table)
