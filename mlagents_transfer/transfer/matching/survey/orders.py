"""Other orders of a list of columns, actions or options, and how unlikely an edit each would be."""

import itertools
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import TypeVar

from mlagents_transfer.transfer.matching.map_lines import Origins

# Costs are like the logarithm of an unlikelihood, so those of the edits and of the data add up.
EDIT = 1.5  # of an inserted or a removed one
CUT = 0.8  # of each place at which the old order is cut. A block of any length that has moved makes two or three.
PLAUSIBLE = 1.5  # A map within this of the cheapest is not ruled out, and has to be beaten in play.
NEXT_IN_LINE = PLAUSIBLE + CUT  # of a map that gets a chance only if the plausible ones fail
REFUTED = 5.0  # One beyond this is not even tried.
MOST_SWAPPED, MOST_MOVED = 64, 12  # the longest lists in which every swap is tried, and every move of one entry

Order = tuple[int | None, ...]
Hypothesis = TypeVar("Hypothesis", bound=Hashable)


def order_cost(origins: Origins) -> float:
    kept = [was for was in origins if was is not None]
    ranks = {was: rank for rank, was in enumerate(sorted(kept))}
    return CUT * sum(b != a + 1 for a, b in itertools.pairwise([-1, *map(ranks.__getitem__, kept), len(kept)]))


def swapped(origins: Origins, first: int, second: int) -> Order:
    order = list(origins)
    order[first], order[second] = order[second], order[first]
    return tuple(order)


def nearby_orders(origins: Order, old_count: int) -> Iterator[Order]:
    """Each is one edit away: reversed, with two swapped or one moved, or with another old one gone."""
    places = range(len(origins))
    yield origins[::-1]
    if len(origins) > MOST_SWAPPED:
        return
    yield from (swapped(origins, *pair) for pair in itertools.combinations(places, 2))
    for taken, put in itertools.permutations(places, 2) if len(origins) <= MOST_MOVED else ():
        others = origins[:taken] + origins[taken + 1 :]
        yield (*others[:put], origins[taken], *others[put:])
    for place, was in itertools.product(places, sorted(set(range(old_count)).difference(origins))):
        replaced = (*origins[:place], was, *origins[place + 1 :])
        in_order = iter(sorted(each for each in replaced if each is not None))
        yield from (replaced, tuple(None if each is None else next(in_order) for each in replaced))


def climb(
    starts: Iterable[Hypothesis],
    cost: Callable[[Hypothesis], float],
    nearby: Callable[[Hypothesis], Iterable[Hypothesis]],
) -> dict[Hypothesis, float]:
    """Goes from the cheapest start to ever cheaper neighbours. Returns all that it has seen, the cheapest first."""
    costs, here = {each: cost(each) for each in starts}, None
    while (cheapest := min(costs, key=costs.__getitem__)) != here:
        here = cheapest
        costs |= {each: cost(each) for each in dict.fromkeys(nearby(here)) if each not in costs}
    return dict(sorted(costs.items(), key=lambda each: each[1]))


def trusting(default: Hypothesis, costs: dict[Hypothesis, float]) -> dict[Hypothesis, float]:
    """Puts what the game's names say clearly first. The others are left for play to choose, should that fail."""
    others = {each: cost for each, cost in costs.items() if each != default}
    return {default: min(costs[default], min(others.values(), default=costs[default]) - NEXT_IN_LINE), **others}
