"""The ways in which one new sensor may hold an old one's columns."""

import functools
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from mlagents_transfer.spec import Sensor, labels
from mlagents_transfer.transfer.matching.map_lines import entry_for
from mlagents_transfer.transfer.matching.match import Match, is_picture, paired_values
from mlagents_transfer.transfer.matching.names import Origins
from mlagents_transfer.transfer.matching.survey.dynamics import Link
from mlagents_transfer.transfer.matching.survey.orders import (
    CUT,
    EDIT,
    MOST_MOVABLE,
    aligned,
    nearby_orders,
    nearest,
    order_cost,
)
from mlagents_transfer.transfer.matching.survey.traits import PairCosts

MOST_REORDERED = 128  # columns that are paired by their likeness alone, wherever they stand
MOST_TRIED = 150  # of the orders that are one edit away
DISPLACED = 0.1  # Among many like columns, chance adds up to this times the root of their number.

Factors = tuple[tuple[int, float], ...]  # by new column, where its values are so many times the old


@dataclass(frozen=True)
class Reading:
    old: int  # the sensor
    origins: Origins  # of one frame's columns
    factors: Factors = ()
    cost: float = field(default=0.0, compare=False)  # beside that of taking the old sensor as gone, and the new as new
    alike: float = field(default=math.inf, compare=False)  # how many of its pairs behave alike, where that can be told
    stated: Mapping[str, Any] | None = field(default=None, compare=False)  # in sensor_map, in place of the origins
    moves_as: Origins = field(default=(), compare=False)  # the origins that the dynamics go by, if they are others

    @staticmethod
    def of(match: Match, old: Sensor, new: Sensor) -> "Reading":
        first = new.columns - new.width  # of the newest frame
        origins = {now - first: was % old.width for was, now in match.links(old)}
        factors = tuple((now - first, factor) for now, factor in match.factors.items() if now >= first)
        return Reading(match.old, tuple(map(origins.get, range(new.width))), factors)

    @property
    def pairs(self) -> int:
        origins = self.origins if self.stated is None else self.moves_as
        return len(origins) - origins.count(None)

    @functools.cached_property
    def links(self) -> list[Link]:
        turned, origins = {now for now, factor in self.factors if factor < 0}, self.moves_as or self.origins
        return [Link(was, now, -1 if now in turned else 1) for now, was in enumerate(origins) if was is not None]

    def entry(self, olds: Sequence[Sensor]) -> dict[str, Any]:
        if self.stated is not None:
            return {**entry_for(labels(olds)[self.old]), **self.stated}
        scaled = {"scaled": {str(place): factor for place, factor in self.factors}} if self.factors else {}
        return entry_for(labels(olds)[self.old], self.origins, olds[self.old].width) | scaled


class Readings:
    def __init__(self, starts: list[Reading]) -> None:
        self.starts = starts

    def nearby(self, reading: Reading) -> list[Reading]:
        """Returns any further ones that are one edit away."""
        return []


class ColumnReadings(Readings):
    """Names settle some of the columns. The others, the `rest`, may have been inserted, removed or moved."""

    def __init__(self, old: int, was: Sensor, now: Sensor, costs: PairCosts) -> None:
        self._old, self._costs, self._pairing = old, costs, paired_values(was, now)
        self._has_units, self._reading = now.kind == "vector", functools.cache(self._priced)
        self._rest = [] if is_picture(was) and was.width == now.width else self._pairing.new_rest
        olds, news, found = np.array(self._pairing.old_rest), np.array(self._rest), []
        if olds.size and news.size:
            found = [aligned, nearest][: 1 + (max(olds.size, news.size) <= MOST_REORDERED)]
        orders = [self._whole(map(pair(costs, olds, news).get, self._rest)) for pair in found]
        super().__init__([self._reading(each, ()) for each in (self._pairing.origins, *orders)])

    def _whole(self, of_rest: Iterable[int | None]) -> Origins:
        return tuple((dict(enumerate(self._pairing.origins)) | dict(zip(self._rest, of_rest))).values())

    def nearby(self, reading: Reading) -> list[Reading]:
        """The edits are tried where the columns fit worst, and where their order is cut."""
        origins, found = reading.origins, []
        troubles = np.array([was is None or was - 1 != last for last, was in zip((-1, *origins), origins)], float)
        troubles[:-1] += troubles[1:] / 2
        places, costs = self._pair_costs(origins, reading.factors)
        troubles[places] += costs
        own, worst = tuple(origins[now] for now in self._rest), np.argsort(-troubles[self._rest], kind="stable")
        for moved in map(self._whole, dict.fromkeys(nearby_orders(own, self._pairing.old_rest, worst.tolist()))):
            found.append(
                self._reading(moved, tuple(each for each in reading.factors if moved[each[0]] == origins[each[0]]))
            )
        found = sorted(found, key=lambda each: each.cost)[:MOST_TRIED]
        units = self._costs.unlikeness.units(origins) if self._costs.unlikeness else {}
        worst = places[np.argsort(-costs, kind="stable")][:MOST_MOVABLE]
        singles = [{now: sign * units.get(now, 1.0)} for now in worst.tolist() for sign in (1, -1)]
        for changed in (units, *singles) if self._has_units else ():
            factors = sorted((dict(reading.factors) | changed).items())
            found.append(self._reading(origins, tuple(each for each in factors if each[1] != 1)))
        return found

    def _pair_costs(self, origins: Origins, factors: Factors) -> tuple[np.ndarray, np.ndarray]:
        """Returns the new columns that have an origin, and what each of those pairs costs."""
        was, units = np.array(origins, float), np.ones(len(origins))
        units[[now for now, _ in factors]] = [factor for _, factor in factors]
        places = np.flatnonzero(was >= 0)
        return places, self._costs(was[places].astype(int), places, units[places])

    def _priced(self, origins: Origins, factors: Factors) -> Reading:
        places, costs = self._pair_costs(origins, factors)
        # A value that is unlike the old one may still move as that did, as a distance does with a position.
        unlike = set(places[costs >= EDIT].tolist())
        alike = tuple(None if now in unlike else was for now, was in enumerate(origins))
        edits = order_cost([origins[now] for now in self._rest]) + EDIT * bool(factors) + CUT * len(factors)
        edits += DISPLACED * sum(was != usual for was, usual in zip(origins, self._pairing.origins)) ** 0.5
        return Reading(
            self._old, origins, factors, (costs - 2 * EDIT).sum() + edits, len(places) - len(unlike), moves_as=alike
        )
