"""Which old column each of a sensor's new ones may be, and what the data have to say against each such map."""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from mlagents_transfer.layout import Rays
from mlagents_transfer.spec import labels
from mlagents_transfer.transfer.matching.map_lines import Entry, Origins, at_the_end, entry_for
from mlagents_transfer.transfer.matching.match import is_picture, paired_values
from mlagents_transfer.transfer.matching.rays import alternation
from mlagents_transfer.transfer.matching.survey.alignment import REPLACED, Costs, alignments, cost_of, paired
from mlagents_transfer.transfer.matching.survey.column_statistics import TIE_BREAK, unlikeness
from mlagents_transfer.transfer.matching.survey.comparison import Comparison
from mlagents_transfer.transfer.matching.survey.orders import (
    CUT,
    EDIT,
    PLAUSIBLE,
    REFUTED,
    Order,
    climb,
    nearby_orders,
    order_cost,
    swapped,
    trusting,
)

MOST_REORDERED, MOST_SWAPS, MOST_RESCALED = 128, 24, 3  # columns of a sensor, and tries for each step of the search
LEAST_FACTOR = 2.0  # A smaller one may be chance, or another pace of the game.
SPREADS = (2 / 3, 3 / 2, 1 / 2, 2.0)  # times the old one. No data show a ray's angle.


@dataclass(frozen=True)
class Option:
    entry: Entry
    cost: float  # beside that of taking the old sensor as gone, and the new one as new
    pairs: int  # of an old and a new column
    alike: int  # of those, the ones that behave alike


def column_options(comparison: Comparison, old: int, new: int) -> list[Option]:
    """Returns the cheapest first."""
    was, now = comparison.rays(old, new)
    options = _ray_options(comparison, old, new, was, now) if was and now else _value_options(comparison, old, new)
    options.sort(key=lambda each: each.cost)
    # Doing without more of the old values cannot bring a lost score back, so that needs the data's support.
    reach = [PLAUSIBLE if each.pairs < options[0].pairs else REFUTED for each in options]
    return [each for each, most in zip(options, reach) if each.cost <= options[0].cost + most]


class _Among:
    """The costs between some of the old columns and some of the new ones."""

    def __init__(self, costs: Costs, olds: Sequence[int], news: Sequence[int]) -> None:
        self._costs, self._olds, self._news = costs, np.array(olds, int), np.array(news, int)
        self.shape = len(olds), len(news)

    def __getitem__(self, pairs: Any, /) -> np.ndarray:
        return self._costs[self._olds[pairs[0]], self._news[pairs[1]]]


def _value_options(comparison: Comparison, old: int, new: int) -> list[Option]:
    was, now = comparison.sensors(old, new)
    pairing, matters, name = paired_values(was, now), comparison.matters(old), labels(comparison.old_sensors)[old]
    olds, news = pairing.old_rest, pairing.new_rest
    costs, decorrelation = comparison.costs(old, new), comparison.correlation_cost(old, new)

    def whole(of_rest: Origins) -> Order:
        origins = list(pairing.origins)
        for place, each in zip(news, of_rest):
            origins[place] = None if each is None else olds[each]
        return tuple(origins)

    def option(origins: Order, factors: Mapping[int, float]) -> Option:
        own = comparison.costs(old, new, factors) if factors else costs
        apart = (comparison.correlation_cost(old, new, factors) if factors else decorrelation)(origins)
        edits = order_cost([origins[place] for place in news]) + CUT * (len(factors) + bool(factors))
        # Each correlation is counted for both of its columns.
        cost = cost_of(origins, own) + apart.sum() / 2 + edits - EDIT * (was.width + now.width)
        scaled = {"scaled": {str(place): factor for place, factor in factors.items()}} if factors else {}
        pairs = paired(origins, own)[1]
        return Option(entry_for(name, origins, was.width) | scaled, cost, len(pairs), int((pairs < EDIT).sum()))

    orders, rest = [pairing.origins], _Among(costs, olds, news)
    may_differ = bool(olds and news) and not (is_picture(was) and was.width == now.width)
    orders += map(whole, alignments(rest, matters[olds])) if may_differ else ()
    nearby: Callable[[Order], list[Order]] = lambda _: []  # noqa: E731
    if may_differ and comparison.has_enough_play and max(was.width, now.width) <= MOST_REORDERED:
        table = np.minimum(costs[tuple(np.indices(costs.shape))], REPLACED)
        orders.append(whole(_nearest_pairs(table[np.ix_(olds, news)])))
        nearby = lambda origins: _likely_swaps(origins, news, table, decorrelation(origins))  # noqa: E731
    found = climb(orders, lambda origins: option(origins, {}).cost, nearby)
    # Where a column goes that never varied is of no account.
    distinct = {
        tuple(each if each is None or matters[each] else None for each in order): order for order in reversed(found)
    }
    options = {(order, ()): option(order, {}) for order in distinct.values()}
    if was.width <= now.width:
        (likeliest, _), best = min(options.items(), key=lambda each: each[1].cost)
        usual = option(pairing.origins, {})
        is_chance = usual.cost - best.cost < _chance_lead(likeliest, pairing.origins, costs, decorrelation(likeliest))
        options[pairing.origins, ()] = replace(usual, cost=best.cost - TIE_BREAK) if is_chance else usual
    # A column that behaves otherwise may be the same all the same. It stays, unless the old model plays better without.
    for (order, _), each in sorted(options.items(), key=lambda each: each[1].cost)[:MOST_SWAPS]:
        if (kept := _without_replacements(order, olds, news)) != order:
            own = options.get((kept, ())) or option(kept, {})
            options[kept, ()] = replace(own, cost=min(own.cost, each.cost - 2 * EDIT + REPLACED))
    if comparison.has_enough_play and now.kind == "vector" and now.width <= MOST_REORDERED:
        base = pairing.origins if was.width == now.width or not pairing.is_open else next(iter(found))
        for factors in _rescalings(comparison, old, new, base, costs, decorrelation(base)):
            options[base, tuple(factors.items())] = option(base, factors)  # type: ignore[index]
    if was.is_named and now.is_named and not pairing.is_open:
        options[pairing.origins, ()] = option(pairing.origins, {})
        trusted = trusting((pairing.origins, ()), {key: each.cost for key, each in options.items()})
        return [replace(options[key], cost=cost) for key, cost in trusted.items()]
    return list(options.values())


def _chance_lead(origins: Order, other: Order, costs: Costs, decorrelation: np.ndarray) -> float:
    """What one map may gain on another by chance alone: among hundreds of like columns, small costs add up."""
    now, own = paired([None if was == rival else was for was, rival in zip(origins, other)], costs)
    return 3 * float(np.linalg.norm(np.minimum(own + decorrelation[now], CUT)))


def _without_replacements(origins: Order, olds: Sequence[int], news: Sequence[int]) -> Order:
    """Pairs the columns that were removed with those that were inserted in the very same places."""
    gone, open_places, order = set(olds).difference(origins), set(news), list(origins)
    for now, was in enumerate(origins):
        before = order[now - 1] if now else -1
        if was is None and now in open_places and before is not None and before + 1 in gone:
            order[now] = before + 1
            gone.remove(before + 1)
    return tuple(order)


def _nearest_pairs(table: np.ndarray) -> Origins:
    """Pairs the likest columns first, wherever they stand. That finds a block which has moved."""
    origins: list[int | None] = [None] * table.shape[1]
    for was, now in zip(*np.unravel_index(np.argsort(table, axis=None, kind="stable"), table.shape)):
        if origins[now] is None and was not in origins:
            origins[now] = int(was)
    return origins


def _likely_swaps(origins: Order, places: Sequence[int], table: np.ndarray, decorrelation: np.ndarray) -> list[Order]:
    def cost(was: int | None, now: int) -> float:
        return 0.0 if was is None else table[was, now]

    def change(pair: tuple[int, int]) -> float:
        after = sum(cost(origins[a], b) for a, b in (pair, pair[::-1]))
        return after - sum(cost(origins[each], each) + decorrelation[each] / 2 for each in pair)

    return [swapped(origins, *pair) for pair in sorted(itertools.combinations(places, 2), key=change)[:MOST_SWAPS]]


def _rescalings(
    comparison: Comparison, old: int, new: int, origins: Order, costs: Costs, decorrelation: np.ndarray
) -> Iterator[dict[int, float]]:
    """Yields factors for the columns that fit worst: other units, or another sign. A column's steps show its units."""
    places, pairs = paired(origins, costs)
    before, after = (each.pace.value for each in comparison.statistics_of(old, new))
    ratios = {now: after[now] / before[origins[now]] for now in places.tolist() if after[now] and before[origins[now]]}
    units = {now: float(f"{each:.2g}") for now, each in ratios.items() if abs(math.log(each)) > math.log(LEAST_FACTOR)}
    troubles = pairs + decorrelation[places]
    worst = [int(places[each]) for each in np.argsort(-troubles)[:MOST_RESCALED] if troubles[each] > CUT]
    negated = {now: -units.get(now, 1.0) for now in worst}
    yield from filter(
        None, [units, *({**units, now: negated[now]} for now in worst), *[units | negated] * (len(worst) > 1)]
    )


def _ray_options(comparison: Comparison, old: int, new: int, was: Rays, now: Rays) -> list[Option]:
    """The tags, the order of the rays and their spread may each have changed."""
    sensors, entry = comparison.sensors(old, new), entry_for(labels(comparison.old_sensors)[old])
    saved = EDIT * (was.width + now.width)
    if sensors[0].rays and sensors[1].rays:
        return [Option(entry, -saved, now.width, now.width)]
    frames = comparison.frames(old, new)
    orders = [_orders(rows, rays, sensor.rays is not None) for rows, rays, sensor in zip(frames, (was, now), sensors)]
    spacing = now.per_direction / max(was.per_direction, 1)
    spreads = {**dict.fromkeys(SPREADS, 2 * EDIT), spacing or 1.0: CUT, 1.0: 0.0}
    options = []
    options_of_tags = _tag_orders(comparison, old, new, was, now)
    for tags, before, after, spread in itertools.product(options_of_tags, orders[0], orders[1], spreads):
        cost = options_of_tags[tags] + orders[0][before] + orders[1][after] + EDIT * (before != after) + spreads[spread]
        degrees = now.degrees / spread if sensors[1].rays else was.degrees
        old_names = was.tags if sensors[0].rays else [f"that was at {place}" for place in range(len(was.tags))]
        new_names = [f"at {place}" if each is None else old_names[each] for place, each in enumerate(tags)]
        sides = {
            "old": asdict(was) | {"tags": list(old_names), "alternating": before, "degrees": min(degrees, 180)},
            "new": asdict(now) | {"tags": new_names, "alternating": after, "degrees": min(degrees * spread, 180)},
        }
        options.append(Option({**entry, "rays": sides}, cost - saved, now.width, now.width))
    return options


def _orders(rows: np.ndarray, rays: Rays, is_known: bool) -> dict[bool, float]:
    """Returns the cost of taking the rays to alternate, and of taking them not to."""
    if is_known:
        return {rays.alternating: 0.0}
    evidence = EDIT * float(np.clip(alternation(rows, rays), -2, 2))
    return {True: max(-evidence, 0.0), False: max(evidence, 0.0)}


def _tag_orders(comparison: Comparison, old: int, new: int, was: Rays, now: Rays) -> dict[Order, float]:
    """A tag is known by how many of the rays hit it."""
    usual = tuple(at_the_end(len(was.tags), len(now.tags)))
    costs = np.zeros((len(was.tags), len(now.tags)))
    if comparison.has_enough_play and costs.size:
        before, after = (
            play.values[index].reshape(len(play), -1, rays.period)[..., :-2].mean(axis=1)
            for play, index, rays in [(comparison.before, old, was), (comparison.after, new, now)]
        )
        costs = unlikeness(*comparison.statistics(before, after), before.std(axis=0), *np.indices(costs.shape))
        costs += CUT * (before.any(axis=0)[:, None] != after.any(axis=0))  # One is hit, and the other never.
    found = climb(
        [usual], lambda order: cost_of(order, costs) + order_cost(order), lambda order: nearby_orders(order, len(costs))
    )
    return {order: cost - min(found.values()) for order, cost in found.items() if cost <= min(found.values()) + REFUTED}
