"""Puts forward a few maps of the whole agent, the likeliest first. It decides nothing: that is left to play."""

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import torch
from mlagents.trainers.torch_entities.attention import get_zero_entities_mask

from mlagents_transfer.errors import Refusal
from mlagents_transfer.networks.encoder import Encoder
from mlagents_transfer.spec import Actions, AgentSpec, Sensor, labels
from mlagents_transfer.transfer.matching.actions import ActionChanges, match_actions
from mlagents_transfer.transfer.matching.column_check import ColumnCheck
from mlagents_transfer.transfer.matching.map_lines import Entry, entry_for, map_line, states_columns
from mlagents_transfer.transfer.matching.match import is_picture, plain_name
from mlagents_transfer.transfer.matching.sensors import SensorChanges, are_apart, match_sensors, may_be
from mlagents_transfer.transfer.matching.survey.column_options import column_options
from mlagents_transfer.transfer.matching.survey.comparison import Comparison
from mlagents_transfer.transfer.matching.survey.orders import CUT, PLAUSIBLE, REFUTED, trusting
from mlagents_transfer.transfer.matching.survey.recording import Play, Recording
from mlagents_transfer.transfer.matching.teacher_sensors import GameSensors
from mlagents_transfer.transfer.planning.plan import TransferRequest
from mlagents_transfer.transfer.saved_play import SavedPlay

MOST_CANDIDATES = 12
NEXT_IN_LINE = PLAUSIBLE + CUT  # the cost of what gets a chance only if the plausible maps fail


@dataclass(frozen=True)
class Candidate:
    request: TransferRequest  # the config's, with the maps that were found
    sensors: SensorChanges
    actions: ActionChanges
    cost: float = 0.0
    unlike: tuple[str, ...] = ()  # the sensors in which most values behave unlike those that they are paired with

    @property
    def key(self) -> tuple[Any, ...]:
        """Is equal for two under which the old model would play alike."""
        matches = self.sensors.matches
        return self.actions, *((each.old, each.new, each.columns, *sorted(each.factors.items())) for each in matches)

    def difference(self, other: "Candidate") -> str:
        """Returns the lines of config that would make this one out of the other."""
        own, others = (
            {each.new: (each.old, each.columns, each.factors) for each in side.sensors.matches}
            for side in (self, other)
        )
        names, stated = labels(self.sensors.new), self.request.sensor_map or {}
        changed = [names[new] for new in range(len(names)) if own.get(new) != others.get(new)]
        lines = [map_line({name: stated.get(name, entry_for(name)) for name in changed})] if changed else []
        return " with ".join(lines + [self.actions.map_line] * (self.actions != other.actions))


@dataclass(frozen=True)
class _SensorMap:
    entries: Mapping[str, Entry]
    cost: float = 0.0
    unlike: tuple[str, ...] = ()


class Matcher:
    def __init__(
        self,
        source: Encoder,
        old: AgentSpec,
        saved: SavedPlay,
        game_sensors: GameSensors,
        actions: Actions,
        request: TransferRequest,
        left_over: list[int],
    ) -> None:
        self._source, self._old, self._game_sensors, self._actions = source, old, game_sensors, actions
        self.saved, self._request, self._left_over = saved, request, left_over
        self._names = labels(game_sensors.sensors)

    def candidate(self, request: TransferRequest) -> Candidate:
        game = self._game_sensors
        sensors = match_sensors(self._old.sensors, game.sensors, request.sensor_map, game.for_teacher, self._left_over)
        actions = match_actions(self._old.actions, self._actions, request.action_map, may_guess=True)
        return Candidate(request, sensors, actions)

    def open_sensors(self) -> list[int]:
        """The new ones of which names, shapes and sensor_map leave open what they hold."""
        changes = self.candidate(self._request).sensors
        news = {new for _, new in changes.unplaced + changes.rivals}
        news.update(match.new for match in changes.matches if match.guessed)
        return sorted(news.difference(self._game_sensors.for_teacher))

    def questions(self) -> list[str]:
        sensors = [str(self._game_sensors.sensors[index]) for index in self.open_sensors()]
        return sensors + ["the actions"] * self.candidate(self._request).actions.guessed

    def without(self, request: TransferRequest, names: Sequence[str]) -> TransferRequest:
        """Returns the request under which these sensors are new."""
        return replace(request, sensor_map={**(request.sensor_map or {}), **dict.fromkeys(names, entry_for(None))})

    def suspicion(self, check: ColumnCheck, has_opponents: bool = False) -> str | None:
        """What in the agent's own first play hints at a change that no name or shape shows.

        Under self-play, how the values move is no hint, since that depends on who the opponent is.
        """
        usual = self.candidate(self._request)
        comparison = self._comparison(check.recording, usual.actions)
        if not comparison.has_enough_play:
            return None
        # Names cannot show that an action is inverted, so there too the data count.
        if next(iter(comparison.action_options(usual.sensors))) != usual.actions:
            return "the actions do not do what they did"
        for match in usual.sensors.matches:
            old, new = comparison.sensors(match.old, match.new)
            if (match.old, match.new) not in self._pairs(usual) or is_picture(new) or (old.is_named and new.is_named):
                continue
            if all(comparison.rays(match.old, match.new)):
                is_odd = comparison.has_other_rays(match.old, match.new)
            else:
                is_odd = bool(check.strange(match)) or (not has_opponents and comparison.moves_otherwise(match))
            if is_odd:
                return f"{new} does not behave like the old model's"
        return None

    def candidates(self, recording: Recording) -> list[Candidate]:
        """Each one's cost is counted from the first's. A map that the config states is left out in some."""
        found = self._under(self._request, recording)
        for key in ("action_map", "sensor_map"):
            if getattr(self._request, key):
                with contextlib.suppress(Refusal):
                    plain = self._under(replace(self._request, **{key: None}), recording)[0]  # type: ignore[arg-type]
                    found.insert(1, replace(plain, cost=NEXT_IN_LINE))
        distinct: dict[Any, Candidate] = {}
        for each in found:
            distinct.setdefault(each.key, each)
        return list(distinct.values())[:MOST_CANDIDATES]

    def _under(self, request: TransferRequest, recording: Recording) -> list[Candidate]:
        """Columns are known by what the actions do to them, and actions by what they do to the columns. So each of the
        likeliest orders of the actions is tried in turn."""
        usual = self.candidate(request)
        comparison, roots, found = self._comparison(recording, usual.actions), [usual.actions], {}

        def made(sensors: _SensorMap, actions: ActionChanges, cost: float = 0.0) -> Candidate:
            action_map = request.action_map if actions == usual.actions and not actions.guessed else actions.as_map
            changed = replace(request, sensor_map={**(request.sensor_map or {}), **sensors.entries} or None)
            return replace(self.candidate(replace(changed, action_map=action_map)), cost=cost, unlike=sensors.unlike)

        def options_for(sensors: SensorChanges) -> dict[ActionChanges, float]:
            if request.action_map:
                return {usual.actions: 0.0}
            options = comparison.action_options(sensors, roots)
            return (
                trusting(usual.actions, options) if self._old.actions.is_named and self._actions.is_named else options
            )

        roots += list(options_for(usual.sensors))[:1]
        for root in roots:
            if root in found:
                continue
            maps = self._sensor_maps(usual, self._comparison(recording, root))
            actions = options_for(made(maps[0], root).sensors)
            found[root] = maps, actions
            roots += list(actions)[:1] if root is usual.actions else []
        every = [(each.cost + actions[root], each, root) for root, (maps, actions) in found.items() for each in maps]
        _, likeliest, root = min(every, key=lambda each: each[0])
        every += [
            (likeliest.cost + cost, likeliest, each) for each, cost in found[root][1].items() if each not in found
        ]
        every.sort(key=lambda each: each[0])
        least = every[0][0]
        return [made(*each, cost - least) for cost, *each in every[: 4 * MOST_CANDIDATES] if cost <= least + REFUTED]  # type: ignore[arg-type,call-arg]

    def _pairs(self, usual: Candidate) -> list[tuple[int, int]]:
        """The old and the new index of each sensor whose columns the user has not stated."""
        changes, stated = usual.sensors, usual.request.sensor_map or {}
        pairs = changes.unplaced + [(each.old, each.new) for each in changes.matches]
        return [
            (old, new)
            for old, new in pairs
            if not (states_columns(entry := stated.get(self._names[new])) or "scaled" in (entry or {}))
            and new not in self._game_sensors.for_teacher
            and changes.old[old].size
            and changes.new[new].size
        ]

    def _sensor_maps(self, usual: Candidate, comparison: Comparison) -> list[_SensorMap]:
        """A beam search, one old sensor at a time. One that is paired only by its shape may also be gone."""
        changes, stated, pairs = usual.sensors, usual.request.sensor_map or {}, self._pairs(usual)
        sure = {each.old for each in changes.matches if not each.guessed}
        sure |= {
            old for old, new in pairs if self._names[new] in stated or _is_namesake(changes.old[old], changes.new[new])
        }
        taken = {each.new for each in changes.matches if each.old in sure} | {new for old, new in pairs if old in sure}
        free = [new for new in self._game_sensors.kept if new not in taken and self._names[new] not in stated]
        unsure = [old for old in range(len(changes.old)) if old not in sure and not self._teaches(changes, old)]
        pairs = [pair for pair in pairs if pair[0] in sure]
        pairs += [(old, new) for old in unsure for new in free if may_be(*comparison.sensors(old, new))]
        beam = [_SensorMap({self._names[new]: entry_for(None) for old, new in pairs if old not in sure})]
        for old in sorted({old for old, _ in pairs}):
            longer = [] if old in sure else list(beam)
            for new in (new for was, new in pairs if was == old):
                name = self._names[new]
                for entry, cost, is_alike in self._options(comparison, changes, old, new, old in sure):
                    longer += [
                        _SensorMap(
                            {**each.entries, name: entry}, each.cost + cost, each.unlike + (name,) * (not is_alike)
                        )
                        for each in beam
                        if each.entries.get(name, {}).get("from") is None
                    ]
            beam = sorted(longer, key=lambda each: each.cost)[: 4 * MOST_CANDIDATES]
        return beam

    def _teaches(self, changes: SensorChanges, old: int) -> bool:
        return any(each.old == old and each.new in self._game_sensors.for_teacher for each in changes.matches)

    def _options(
        self, comparison: Comparison, changes: SensorChanges, old: int, new: int, is_sure: bool
    ) -> list[tuple[Entry, float, bool]]:
        """Returns entries of sensor_map, each with its cost and whether most values behave as they did."""
        was, now = comparison.sensors(old, new)
        if was.kind == "camera" and (was.shape[1:] != now.shape[1:] or (is_picture(was) and was.width != now.width)):
            is_matched = any((each.old, each.new) == (old, new) for each in changes.matches)
            return [(entry_for(labels(changes.old)[old]), -NEXT_IN_LINE, True)] * is_matched
        options = column_options(comparison, old, new)
        # Among columns of any number, a few are alike by chance.
        least = (min if is_sure else max)(was.width, now.width) / 2
        if is_sure:
            is_alike = options[0].alike >= least
            return [(each.entry, each.cost, is_alike) for each in (options if is_alike else options[:1])]
        if not comparison.has_enough_play and was.shape != now.shape:
            return []
        extra = NEXT_IN_LINE - options[0].cost if are_apart(was, now) else 0.0
        return [(each.entry, each.cost + extra, True) for each in options if each.alike >= least]

    def woken_lists(self, chosen: Candidate, recording: Recording) -> list[Sensor]:
        """Attention passes over an entity that is about 0. A new column may end that, whatever its weight."""
        changes, woken = chosen.sensors, []
        for match in changes.matches:
            if changes.new[match.new].kind == "entities":
                rows, kept = recording.columns(match.new), [now for _, now in match.links(changes.old[match.old])]
                now, before = get_zero_entities_mask([torch.from_numpy(each[None]) for each in (rows, rows[:, kept])])
                woken += [changes.new[match.new]] * (not torch.equal(now, before))
        return woken

    @cached_property
    def _plays(self) -> tuple[Play, Play]:
        return Play.of_saved(self._old, self.saved.probe), Play.of_saved(self._old, self.saved.recent)

    def _comparison(self, recording: Recording, actions: ActionChanges) -> Comparison:
        return Comparison(self._source, self._old.sensors, *self._plays, recording, actions)


def _is_namesake(old: Sensor, new: Sensor) -> bool:
    return plain_name(old) == plain_name(new)
