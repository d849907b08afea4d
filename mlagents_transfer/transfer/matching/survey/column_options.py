"""Which old column each of a sensor's new ones may be, and what the data have to say against each such map."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from mlagents_transfer.spec import labels
from mlagents_transfer.transfer.matching.map_lines import Entry, Origins, entry_for
from mlagents_transfer.transfer.matching.match import is_picture, paired_values
from mlagents_transfer.transfer.matching.survey.alignment import REPLACED, Costs, alignments, cost_of, paired
from mlagents_transfer.transfer.matching.survey.column_statistics import TIE_BREAK
from mlagents_transfer.transfer.matching.survey.comparison import Comparison, Factors
from mlagents_transfer.transfer.matching.survey.orders import (
    CUT,
    EDIT,
    Order,
    climb,
    order_cost,
    swapped,
    trusting,
)

MOST_REORDERED, MOST_SWAPS, MOST_RESCALED = 128, 24, 3  # columns of a sensor, and tries for each step of the search
LEAST_FACTOR = 2.0  # A smaller one may be chance, or another pace of the game.


@dataclass(frozen=True)
class Option:
    entry: Entry
    cost: float  # beside that of taking the old sensor as gone, and the new one as new
    pairs: int  # of an old and a new column
    alike: int  # of those, the ones that behave alike


_Reading = tuple[Order, tuple[tuple[int, float], ...]]  # each column's origin, and the factors of those in other units


class ColumnOptions:
    """Names settle some of the columns. The others, the `rest`, may have been inserted, removed or moved."""

    def __init__(self, comparison: Comparison, old: int, new: int) -> None:
        self._comparison, self._pair = comparison, (old, new)
        self._was, self._now = comparison.sensors(old, new)
        self._pairing, self._matters = paired_values(self._was, self._now), comparison.matters(old)
        self._costs, self._decorrelation = comparison.costs(old, new), comparison.correlation_cost(old, new)
        self._options: dict[_Reading, Option] = {}

    def find(self) -> list[Option]:
        was, now, usual = self._was, self._now, self._pairing.origins
        orders = self._orders()
        # Where a column goes that never varied is of no account.
        for order in {self._live(order): order for order in reversed(orders)}.values():
            self._add(order)
        if was.width <= now.width:
            self._allow_for_chance()
        self._keep_replaced_columns()
        if self._comparison.has_enough_play and now.kind == "vector" and now.width <= MOST_REORDERED:
            base = usual if was.width == now.width or not self._pairing.is_open else orders[0]
            for factors in self._rescalings(base):
                self._add(base, factors)
        if not (was.is_named and now.is_named) or self._pairing.is_open:
            return list(self._options.values())
        self._add(usual)
        trusted = trusting((usual, ()), {reading: each.cost for reading, each in self._options.items()})
        return [replace(self._options[reading], cost=cost) for reading, cost in trusted.items()]

    def _live(self, origins: Order) -> Order:
        return tuple(was if was is None or self._matters[was] else None for was in origins)

    def _option(self, origins: Order, factors: Factors | None = None) -> Option:
        comparison, factors = self._comparison, factors or {}
        costs = comparison.costs(*self._pair, factors) if factors else self._costs
        decorrelation = comparison.correlation_cost(*self._pair, factors) if factors else self._decorrelation
        edits = order_cost([origins[place] for place in self._pairing.new_rest]) + CUT * (len(factors) + bool(factors))
        # Each correlation is counted for both of its columns.
        cost = cost_of(origins, costs) + decorrelation(origins).sum() / 2 + edits - EDIT * sum(costs.shape)
        entry = entry_for(labels(comparison.old_sensors)[self._pair[0]], origins, self._was.width)
        entry |= {"scaled": {str(place): factor for place, factor in factors.items()}} if factors else {}
        pairs = paired(origins, costs)[1]
        return Option(entry, cost, len(pairs), int((pairs < EDIT).sum()))

    def _add(self, origins: Order, factors: Factors | None = None) -> None:
        self._options[origins, tuple((factors or {}).items())] = self._option(origins, factors)

    def _orders(self) -> list[Order]:
        """Returns the cheapest first."""
        was, now, olds, news = self._was, self._now, self._pairing.old_rest, self._pairing.new_rest
        if not (olds and news) or (is_picture(was) and was.width == now.width):
            return [self._pairing.origins]
        orders = [
            self._pairing.origins,
            *map(self._whole, alignments(_Among(self._costs, olds, news), self._matters[olds])),
        ]
        if not self._comparison.has_enough_play or max(was.width, now.width) > MOST_REORDERED:
            return sorted(dict.fromkeys(orders), key=lambda order: self._option(order).cost)
        table = np.minimum(self._costs[tuple(np.indices(self._costs.shape))], REPLACED)
        orders.append(self._whole(_nearest_pairs(table[np.ix_(olds, news)])))
        return list(climb(orders, lambda order: self._option(order).cost, partial(self._likely_swaps, table)))

    def _whole(self, of_rest: Origins) -> Order:
        origins = list(self._pairing.origins)
        for place, was in zip(self._pairing.new_rest, of_rest):
            origins[place] = None if was is None else self._pairing.old_rest[was]
        return tuple(origins)

    def _likely_swaps(self, table: np.ndarray, origins: Order) -> list[Order]:
        decorrelation = self._decorrelation(origins)

        def cost(was: int | None, now: int) -> float:
            return 0.0 if was is None else table[was, now]

        def change(pair: tuple[int, int]) -> float:
            after = sum(cost(origins[a], b) for a, b in (pair, pair[::-1]))
            return after - sum(cost(origins[each], each) + decorrelation[each] / 2 for each in pair)

        pairs = sorted(itertools.combinations(self._pairing.new_rest, 2), key=change)
        return [swapped(origins, *pair) for pair in pairs[:MOST_SWAPS]]

    def _cheapest(self) -> list[tuple[Order, Option]]:
        return sorted(((order, each) for (order, _), each in self._options.items()), key=lambda each: each[1].cost)

    def _allow_for_chance(self) -> None:
        """Among hundreds of like columns, small costs add up. The usual map goes first unless another leads by more."""
        (likeliest, best), usual = self._cheapest()[0], self._pairing.origins
        now, costs = paired([None if was == other else was for was, other in zip(likeliest, usual)], self._costs)
        chance = 3 * np.linalg.norm(np.minimum(costs + self._decorrelation(likeliest)[now], CUT))
        own = self._option(usual)
        self._options[usual, ()] = replace(own, cost=best.cost - TIE_BREAK) if own.cost - best.cost < chance else own

    def _keep_replaced_columns(self) -> None:
        """A column that behaves otherwise may yet be the same. It stays, unless the old model plays better without."""
        for origins, each in self._cheapest()[:MOST_SWAPS]:
            if (kept := self._without_replacements(origins)) != origins:
                own = self._options.get((kept, ())) or self._option(kept)
                self._options[kept, ()] = replace(own, cost=min(own.cost, each.cost - 2 * EDIT + REPLACED))

    def _without_replacements(self, origins: Order) -> Order:
        """Pairs the columns that were removed with those that were inserted in the very same places."""
        gone, order = set(self._pairing.old_rest).difference(origins), list(origins)
        for now in self._pairing.new_rest:
            before = order[now - 1] if now else -1
            if order[now] is None and before is not None and before + 1 in gone:
                order[now] = before + 1
                gone.remove(before + 1)
        return tuple(order)

    def _rescalings(self, origins: Order) -> list[Factors]:
        """Returns factors for the columns that fit worst: another sign, or the units that their steps suggest."""
        places, costs = paired(origins, self._costs)
        before, after = (each.pace.value for each in self._comparison.statistics_of(*self._pair))
        ratios = {
            now: after[now] / before[origins[now]] for now in places.tolist() if after[now] and before[origins[now]]
        }
        units = {
            now: float(f"{each:.2g}") for now, each in ratios.items() if not 1 / LEAST_FACTOR <= each <= LEAST_FACTOR
        }
        troubles = costs + self._decorrelation(origins)[places]
        worst = [int(places[each]) for each in np.argsort(-troubles)[:MOST_RESCALED] if troubles[each] > CUT]
        negated = {now: -units.get(now, 1.0) for now in worst}
        return [each for each in (units, *(units | {now: negated[now]} for now in worst), units | negated) if each]


class _Among:
    """The costs between some of the old columns and some of the new ones."""

    def __init__(self, costs: Costs, olds: Sequence[int], news: Sequence[int]) -> None:
        self._costs, self._olds, self._news = costs, np.array(olds, int), np.array(news, int)
        self.shape = len(olds), len(news)

    def __getitem__(self, pairs: Any, /) -> np.ndarray:
        return self._costs[self._olds[pairs[0]], self._news[pairs[1]]]


def _nearest_pairs(table: np.ndarray) -> Origins:
    """Pairs the likest columns first, wherever they stand. That finds a block which has moved."""
    origins: list[int | None] = [None] * table.shape[1]
    for was, now in zip(*np.unravel_index(np.argsort(table, axis=None, kind="stable"), table.shape)):
        if origins[now] is None and was not in origins:
            origins[now] = int(was)
    return origins
