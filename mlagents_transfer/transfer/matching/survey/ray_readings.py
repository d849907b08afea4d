"""What may have become of a ray sensor's tags, order and spread, where no layout says."""

import itertools
from collections.abc import Sequence
from dataclasses import asdict, replace

import numpy as np

from mlagents_transfer.layout import Rays
from mlagents_transfer.spec import Sensor
from mlagents_transfer.transfer.matching.map_lines import at_the_end
from mlagents_transfer.transfer.matching.names import Origins
from mlagents_transfer.transfer.matching.rays import alternation, ray_origins
from mlagents_transfer.transfer.matching.survey.orders import (
    CUT,
    EDIT,
    REFUTED,
    REPLACED,
    climb,
    nearby_orders,
    order_cost,
)
from mlagents_transfer.transfer.matching.survey.readings import Reading
from mlagents_transfer.transfer.matching.survey.traits import LEVEL, Unlikeness

SPREADS = (2 / 3, 3 / 2, 1 / 2, 2.0)  # times the old one


def ray_readings(
    old: int, rays: Sequence[Rays], sensors: Sequence[Sensor], frames: Sequence[np.ndarray], tags: Unlikeness | None
) -> list[Reading]:
    """Each sequence has the old sensor's and the new one's. Returns the cheapest first."""
    was, now = rays
    saved = EDIT * (was.width + now.width)
    if sensors[0].rays and sensors[1].rays:
        return [Reading(old, ray_origins(was, now), cost=-saved, stated={})]
    old_names = was.tags if sensors[0].rays else tuple(f"that was at {place}" for place in range(len(was.tags)))
    spreads = {**dict.fromkeys(SPREADS, 2 * EDIT), now.per_direction / max(was.per_direction, 1) or 1.0: CUT, 1.0: 0.0}
    orders, found = _tag_orders(was, now, tags), []
    befores, afters = map(_ray_orders, frames, rays, sensors)
    for order, before, after, spread in itertools.product(orders, befores, afters, spreads):
        degrees = now.degrees / spread if sensors[1].rays else was.degrees
        names = tuple(f"at {place}" if each is None else old_names[each] for place, each in enumerate(order))
        sides = {
            "old": Rays(old_names, was.per_direction, min(degrees, 180), before),
            "new": Rays(names, now.per_direction, min(degrees * spread, 180), after),
        }
        stated = {"rays": {side: asdict(each) | {"tags": list(each.tags)} for side, each in sides.items()}}
        cost = orders[order] + befores[before] + afters[after] + spreads[spread] + EDIT * (before != after) - saved
        found.append(Reading(old, ray_origins(*sides.values()), cost=cost, stated=stated))
    found.sort(key=lambda each: each.cost)
    # The dynamics would favour whatever pairs the most rays, though no data show a ray's angle.
    return [
        replace(each, moves_as=found[0].origins)
        for each in dict.fromkeys(found)
        if each.cost <= found[0].cost + REFUTED
    ]


def _ray_orders(rows: np.ndarray, rays: Rays, sensor: Sensor) -> dict[bool, float]:
    """Returns the cost of taking the rays to alternate, and of taking them not to."""
    if sensor.rays:
        return {rays.alternating: 0.0}
    evidence = EDIT * float(np.clip(alternation(rows, rays), -2, 2))
    return {True: max(-evidence, 0.0), False: max(evidence, 0.0)}


def _tag_orders(was: Rays, now: Rays, tags: Unlikeness | None) -> dict[Origins, float]:
    costs = np.zeros((len(was.tags), len(now.tags)))
    if tags is not None:
        is_hit = [traits.value[:, LEVEL] > 0 for traits in (tags.old, tags.new)]
        costs = np.minimum(tags(*np.indices(costs.shape)) + CUT * (is_hit[0][:, None] != is_hit[1]), REPLACED)

    def cost(order: Origins) -> float:
        return order_cost(order) + sum(costs[each, at] - 2 * EDIT for at, each in enumerate(order) if each is not None)

    found = climb([at_the_end(*costs.shape)], cost, lambda order: nearby_orders(order, range(len(costs))))
    # No tag is taken for gone and new at once, since the data of one that is seldom hit say little.
    least, lacking = min(found.values()), max(len(now.tags) - len(was.tags), 0)
    return {
        order: each - least for order, each in found.items() if each <= least + REFUTED and order.count(None) == lacking
    }
