"""Climbs from the usual map of the whole agent to those that the data favour."""

import functools
import math
from collections.abc import Collection, Hashable, Iterator, Mapping
from typing import Any, NamedTuple

from mlagents_transfer.spec import labels
from mlagents_transfer.transfer.matching.actions import ActionChanges
from mlagents_transfer.transfer.matching.map_lines import entry_for
from mlagents_transfer.transfer.matching.match import plain_name
from mlagents_transfer.transfer.matching.sensors import are_apart, may_be
from mlagents_transfer.transfer.matching.survey.action_orders import action_links, edit_cost, nearby_actions
from mlagents_transfer.transfer.matching.survey.candidate import Candidate
from mlagents_transfer.transfer.matching.survey.comparison import Comparison
from mlagents_transfer.transfer.matching.survey.dynamics import Links
from mlagents_transfer.transfer.matching.survey.orders import NEXT_IN_LINE, PLAUSIBLE, REFUTED, climb
from mlagents_transfer.transfer.matching.survey.readings import Reading

CLIMBS = 3


class Map(NamedTuple):
    readings: tuple[Reading | None, ...]  # for each new sensor
    actions: ActionChanges

    def but(self, readings: Mapping[int, Reading | None]) -> "Map":
        return Map(tuple(readings.get(new, each) for new, each in enumerate(self.readings)), self.actions)

    @property
    def read(self) -> dict[int, Reading]:
        return {new: each for new, each in enumerate(self.readings) if each}

    @property
    def links(self) -> Links:
        return Links({(each.old, new): each.links for new, each in self.read.items()}, action_links(self.actions))

    @property
    def pairs(self) -> int:
        return sum(each.pairs for each in self.read.values()) + len(action_links(self.actions))


class Maps:
    """A map's cost is that of its edits, plus how unlike its pairs of columns are, less the motion that it explains."""

    def __init__(self, comparison: Comparison, usual: Candidate, for_teacher: Collection[int]) -> None:
        self._comparison, self._request, changes = comparison, usual.request, usual.sensors
        self._changes, self._cost = changes, functools.cache(self._priced)
        matched = {each.new: Reading.of(each, changes.old[each.old], changes.new[each.new]) for each in changes.matches}
        self.usual = Map(tuple(map(matched.get, range(len(changes.new)))), usual.actions)
        self._sure, pairs = _open_pairs(usual, for_teacher)
        self.open = sorted({new for _, new in pairs})
        self._readings = {pair: comparison.readings(changes, *pair) for pair in pairs}
        for (old, new), readings in self._readings.items():
            was, now = changes.old[old], changes.new[new]
            # Among columns of any number, a few are alike by chance.
            least = max(was.width, now.width) / 2 if comparison.has_traits or was.shape == now.shape else math.inf
            readings.starts = [each for each in readings.starts if old in self._sure or each.alike >= least]

    def _priced(self, guess: Map) -> float:
        cost = edit_cost(guess.actions) + sum(each.cost for each in guess.read.values())
        dynamics = self._comparison.dynamics
        return cost - (dynamics.gain(guess.links) if dynamics else 0.0)

    def _nearby(self, guess: Map) -> Iterator[Map]:
        if not self._request.action_map:
            yield from (Map(guess.readings, each) for each in nearby_actions(guess.actions))
        owners = {each.old: new for new, each in guess.read.items()}
        for (old, new), readings in self._readings.items():
            was, owner = guess.readings[new], owners.get(old, new)
            # A sensor that loses its old one gets this one's in return, where that could be.
            traded = self._readings.get((was.old, owner)) if was else None
            in_return = min(traded.starts if traded else (), key=lambda each: each.cost, default=None)
            yield from (guess.but({owner: in_return, new: each}) for each in readings.starts)
            if was and was.old == old:
                others = [*readings.nearby(was), *[None] * (old not in self._sure)]
                yield from (guess.but({new: each}) for each in others)

    def _first(self, number: int) -> Map:
        """Each sensor that is sure of its old one has its start of this number, and the other open ones are new."""
        sure = {new: each.starts for (old, new), each in self._readings.items() if old in self._sure and each.starts}
        return self.usual.but(dict.fromkeys(self.open) | {new: each[number % len(each)] for new, each in sure.items()})

    def cheapest(self) -> Map:
        return next(iter(climb([self._first(0)], self._cost, self._nearby)))

    def likely(self) -> dict[Map, float]:
        """Returns those that are worth a trial, each with its cost beyond the first's.

        What the game's names say goes clearly first. The others are left for play to choose, should that fail.
        """
        starts = map(self._first, range(CLIMBS))
        costs = climb(starts, lambda each: self._cost(each) if self._keeps_names(each) else math.inf, self._nearby)
        least, others = min(costs.values()), [each for each in costs if not self._keeps_names(each)]
        if others:
            further = climb([min(others, key=self._cost)], self._cost, self._nearby)
            further = {each: cost for each, cost in further.items() if not self._keeps_names(each)}
            handicap = max(least + NEXT_IN_LINE - min(further.values()), 0)
            costs |= {each: cost + handicap for each, cost in further.items()}
        ranked, distinct = sorted(costs, key=costs.__getitem__), dict[Hashable, Map]()
        for each in (each for each in ranked if costs[each] <= least + REFUTED):
            # Doing without more of the old values cannot bring a lost score back, so that needs the data's support.
            if each.pairs >= ranked[0].pairs or costs[each] <= least + PLAUSIBLE:
                distinct.setdefault(self._what_matters(each), each)
        return {each: costs[each] - least for each in distinct.values()}

    def _keeps_names(self, guess: Map) -> bool:
        actions, changes = self.usual.actions, self._changes
        for new, each in guess.read.items():
            was, now, usual = changes.old[each.old], changes.new[new], self.usual.readings[new]
            if each != usual and (are_apart(was, now) or (usual and was.is_named and now.is_named)):
                return False
        return guess.actions == actions or not (actions.old.is_named and actions.new.is_named)

    def _what_matters(self, guess: Map) -> Hashable:
        """Where a column goes that never varied is of no account."""
        pairs = []
        for new, each in guess.read.items():
            normaliser, factors = self._comparison.normalisers[each.old], dict(each.factors)
            varies = (~normaliser.constant[-normaliser.sensor.width :]).tolist()
            places = [(was, now) for now, was in enumerate(each.origins) if was is not None and varies[was]]
            pairs += [(each.old, was, new, now, factors.get(now)) for was, now in places]
        return guess.actions, *pairs

    def sensor_map(self, guess: Map) -> dict[str, Any]:
        names, read = labels(self._changes.new), guess.read
        return {names[new]: read[new].entry(self._changes.old) if new in read else entry_for(None) for new in self.open}

    def unlike(self, guess: Map) -> tuple[str, ...]:
        """Returns the sensors in which most values behave unlike those that they are paired with."""
        old, new = self._changes.old, self._changes.new
        is_unlike = {at: 2 * each.alike < min(old[each.old].width, new[at].width) for at, each in guess.read.items()}
        return tuple(name for at, name in enumerate(labels(new)) if is_unlike.get(at))


def _open_pairs(usual: Candidate, for_teacher: Collection[int]) -> tuple[dict[int, int], list[tuple[int, int]]]:
    """Returns each old sensor's partner where that is sure, and all pairs whose columns are to be found.

    An old sensor without such a partner may be any new one that is free, or be gone.
    """
    changes, stated, names = usual.sensors, usual.request.sensor_map or {}, labels(usual.sensors.new)
    pairs = [(old, new) for old, new in usual.unstated if new not in for_teacher]
    sure = {each.old: each.new for each in changes.matches if not each.guessed or each.new in for_teacher}
    for old, new in pairs:
        if names[new] in stated or plain_name(changes.old[old]) == plain_name(changes.new[new]):
            sure[old] = new
    free = [new for new, name in enumerate(names) if new not in (*for_teacher, *sure.values()) and name not in stated]
    unsure = [old for old in range(len(changes.old)) if old not in sure]
    rivals = [(old, new) for old in unsure for new in free if may_be(changes.old[old], changes.new[new])]
    return sure, [pair for pair in pairs if pair[0] in sure] + rivals
