"""Other orders of a list of columns, actions or options, and how unlikely an edit each would be."""

import itertools
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import TypeVar

import numpy as np

from mlagents_transfer.transfer.matching.names import Origins

# Costs are like the logarithm of an unlikelihood, so those of the edits and of the data add up.
EDIT = 1.5  # of an inserted or a removed one
CUT = 0.8  # of each place at which the old order is cut. A block of any length that has moved makes two or three.
REPLACED = 2 * EDIT - 0.1  # the most that a pair costs, so that a column which only changed stays in its place
PLAUSIBLE = 1.5  # A map within this of the cheapest is not ruled out, and has to be beaten in play.
NEXT_IN_LINE = PLAUSIBLE + CUT  # of a map that gets a chance only if the plausible ones fail
REFUTED = 5.0  # One beyond this is not even tried.
MOST_MOVABLE, MOST_CUTS = 24, 10  # places of one list, for single entries and for blocks
DRIFT = 128  # A long vector's columns may have moved by the change of its length, give or take this.

Costs = Callable[[np.ndarray, np.ndarray], np.ndarray]  # of pairing old columns with new ones
Hypothesis = TypeVar("Hypothesis", bound=Hashable)


def order_cost(origins: Sequence[int | None]) -> float:
    kept = [was for was in origins if was is not None]
    ranks = {was: rank for rank, was in enumerate(sorted(kept))}
    return CUT * sum(b != a + 1 for a, b in itertools.pairwise([-1, *map(ranks.__getitem__, kept), len(kept)]))


def nearby_orders(origins: Origins, olds: Iterable[int], places: Sequence[int] | None = None) -> Iterator[Origins]:
    """Each is one edit away: reversed, with two swapped, with one or a block moved, with one new, or with another of
    the `olds` gone. The edits are made at the first of the `places`.
    """
    places = (range(len(origins)) if places is None else places)[:MOST_MOVABLE]
    yield origins[::-1]
    for taken, put in itertools.product(places, repeat=2):
        order, others = list(origins), origins[:taken] + origins[taken + 1 :]
        order[taken], order[put] = order[put], order[taken]
        yield from (tuple(order), *((*others[:put], each, *others[put:]) for each in (origins[taken], None)))
    for first, middle, last in itertools.combinations(sorted({0, *places[:MOST_CUTS], len(origins)}), 3):
        yield origins[:first] + origins[middle:last] + origins[first:middle] + origins[last:]
    for place, was in itertools.product(places, sorted(set(olds).difference(origins))[:MOST_MOVABLE]):
        replaced = (*origins[:place], was, *origins[place + 1 :])
        in_order = iter(sorted(each for each in replaced if each is not None))
        yield from (replaced, tuple(None if each is None else next(in_order) for each in replaced))


def aligned(costs: Costs, olds: np.ndarray, news: np.ndarray) -> dict[int, int]:
    """Pairs the new columns with old ones by the cheapest insertions and removals (Needleman and Wunsch, 1970)."""
    saved, bands, growth = np.zeros(len(news) + 1), [], len(news) - len(olds)
    for row, was in enumerate(olds):
        band = np.arange(max(row + min(growth, 0) - DRIFT, 0), min(row + max(growth, 0) + DRIFT + 1, len(news)))
        without, paired = saved[band + 1], saved[band] + 2 * EDIT - costs(was, news[band])
        saved[band + 1] = best = np.maximum.accumulate(np.maximum(without, paired))
        # For each place in the band, where the pair is that gives its saving. It is -1 if this old column is in none.
        bands.append((band[0], np.where(best > without, np.maximum.accumulate(band * (paired == best)), -1)))
    pairs, left = {}, len(news)
    for was, (first, partners) in zip(olds[::-1].tolist(), bands[::-1]):
        if left > first and (partner := partners[: left - first][-1]) >= 0:
            pairs[int(news[partner])], left = was, partner
    return pairs


def nearest(costs: Costs, olds: np.ndarray, news: np.ndarray) -> dict[int, int]:
    """Pairs the likest columns first, wherever they stand."""
    pairs: dict[int, int] = {}
    for place in np.argsort(costs(olds[:, None], news), axis=None, kind="stable").tolist():
        if (was := int(olds[place // len(news)])) not in pairs.values():
            pairs.setdefault(int(news[place % len(news)]), was)
    return pairs


def climb(
    starts: Iterable[Hypothesis],
    cost: Callable[[Hypothesis], float],
    nearby: Callable[[Hypothesis], Iterable[Hypothesis]],
) -> dict[Hypothesis, float]:
    """Goes from each start to ever cheaper neighbours. Returns all that it has seen, the cheapest first."""
    costs, left = {each: cost(each) for each in starts}, set()
    for here in list(costs):
        while here not in left:
            left.add(here)
            around = {each: cost(each) for each in (here, *nearby(here))}
            costs, here = costs | around, min(around, key=around.__getitem__)
    return dict(sorted(costs.items(), key=lambda each: each[1]))
