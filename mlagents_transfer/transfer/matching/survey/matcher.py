"""Puts forward a few maps of the whole agent, the likeliest first. It decides nothing: that is left to play."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import torch
from mlagents.trainers.torch_entities.attention import get_zero_entities_mask

from mlagents_transfer.errors import Refusal
from mlagents_transfer.networks.encoder import Encoder
from mlagents_transfer.spec import Actions, AgentSpec, Sensor
from mlagents_transfer.transfer.matching.actions import match_actions
from mlagents_transfer.transfer.matching.column_check import ColumnCheck
from mlagents_transfer.transfer.matching.map_lines import entry_for
from mlagents_transfer.transfer.matching.match import is_picture
from mlagents_transfer.transfer.matching.sensors import match_sensors
from mlagents_transfer.transfer.matching.survey.candidate import Candidate
from mlagents_transfer.transfer.matching.survey.comparison import Comparison
from mlagents_transfer.transfer.matching.survey.dynamics import Links
from mlagents_transfer.transfer.matching.survey.maps import Maps
from mlagents_transfer.transfer.matching.survey.orders import NEXT_IN_LINE
from mlagents_transfer.transfer.matching.survey.recording import Play, Recording
from mlagents_transfer.transfer.matching.teacher_sensors import GameSensors
from mlagents_transfer.transfer.planning.plan import TransferRequest
from mlagents_transfer.transfer.saved_play import SavedPlay

MOST_CANDIDATES = 12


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

        Under self-play, it is no hint that values move otherwise, since that depends on who the opponent is.
        """
        usual, comparison = self.candidate(self._request), self._comparison(check.recording, is_random=False)
        if comparison.dynamics is None:
            return None
        maps = Maps(comparison, usual, self._game_sensors.for_teacher)
        # Names cannot show that an action is inverted, so there too the data count.
        if (cheapest := maps.cheapest()).actions != usual.actions:
            return "the actions do not do what they did"
        for match in usual.sensors.matches:
            old, new = usual.sensors.old[match.old], usual.sensors.new[match.new]
            if match.new not in maps.open or is_picture(new) or (old.is_named and new.is_named):
                continue
            reading = cheapest.readings[match.new]
            is_odd = reading != maps.usual.readings[match.new]
            if reading and reading.stated is None:  # Which rays are hit hangs on who plays.
                links = Links({(match.old, match.new): reading.links}, cheapest.links.actions)
                is_odd |= bool(check.strange(match)) or (not has_opponents and comparison.dynamics.is_broken(links))
            if is_odd:
                return f"{new} does not behave like the old model's"
        return None

    def candidates(self, recording: Recording) -> list[Candidate]:
        """Each one's cost is counted from the first's. A map that the config states is left out in one."""
        request = self._request
        found = self._under(request, recording)
        for key, plain in [
            ("action_map", replace(request, action_map=None)),
            ("sensor_map", replace(request, sensor_map=None)),
        ]:
            if plain != request:
                with contextlib.suppress(Refusal):
                    found.insert(1, replace(self._under(plain, recording)[0], cost=NEXT_IN_LINE, leaves_out=key))
        distinct: dict[Any, Candidate] = {}
        for each in found:
            distinct.setdefault(each.key, each)
        return list(distinct.values())[:MOST_CANDIDATES]

    def _under(self, request: TransferRequest, recording: Recording) -> list[Candidate]:
        usual, found = self.candidate(request), []
        maps = Maps(self._comparison(recording, is_random=True), usual, self._game_sensors.for_teacher)
        for guess, cost in list(maps.likely().items())[:MOST_CANDIDATES]:
            is_usual = guess.actions == usual.actions and not guess.actions.guessed
            sensor_map = {**(request.sensor_map or {}), **maps.sensor_map(guess)} or None
            own = replace(
                request, sensor_map=sensor_map, action_map=request.action_map if is_usual else guess.actions.as_map
            )
            found.append(replace(self.candidate(own), cost=cost, unlike=maps.unlike(guess)))
        return found[:1] if found[0].unlike else found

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

    def _comparison(self, recording: Recording, is_random: bool) -> Comparison:
        return Comparison(self._source, self._plays, recording, is_random)
