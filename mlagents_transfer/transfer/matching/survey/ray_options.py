"""What may have become of a ray sensor's tags, order and spread, where no layout says."""

import itertools
from dataclasses import asdict

import numpy as np

from mlagents_transfer.layout import Rays
from mlagents_transfer.spec import labels
from mlagents_transfer.transfer.matching.map_lines import at_the_end, entry_for
from mlagents_transfer.transfer.matching.rays import alternation
from mlagents_transfer.transfer.matching.survey.alignment import cost_of
from mlagents_transfer.transfer.matching.survey.column_options import Option
from mlagents_transfer.transfer.matching.survey.column_statistics import unlikeness
from mlagents_transfer.transfer.matching.survey.comparison import Comparison
from mlagents_transfer.transfer.matching.survey.orders import (
    CUT,
    EDIT,
    REFUTED,
    Order,
    climb,
    nearby_orders,
    order_cost,
)

SPREADS = (2 / 3, 3 / 2, 1 / 2, 2.0)  # times the old one. No data show a ray's angle.


def ray_options(comparison: Comparison, old: int, new: int, was: Rays, now: Rays) -> list[Option]:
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
