"""Decides whether a transfer needs a survey, and what the survey adds to the config's maps."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import torch
from mlagents.trainers.torch_entities.attention import get_zero_entities_mask

from mlagents_transfer.errors import Faults
from mlagents_transfer.networks.encoder import Encoder
from mlagents_transfer.spec import Actions, AgentSpec, Sensor, labels
from mlagents_transfer.transfer.matching.actions import ActionChanges, match_actions
from mlagents_transfer.transfer.matching.column_check import ColumnCheck
from mlagents_transfer.transfer.matching.map_lines import entry_for
from mlagents_transfer.transfer.matching.match import is_picture, plain_name
from mlagents_transfer.transfer.matching.sensors import SensorChanges, match_sensors
from mlagents_transfer.transfer.matching.survey.action_order import HINT, PROOF
from mlagents_transfer.transfer.matching.survey.comparison import Comparison
from mlagents_transfer.transfer.matching.survey.findings import Findings, Reader, pairs_to_place
from mlagents_transfer.transfer.matching.survey.recording import Play, Recording
from mlagents_transfer.transfer.matching.teacher_sensors import GameSensors
from mlagents_transfer.transfer.planning.plan import TransferRequest
from mlagents_transfer.transfer.saved_play import SavedPlay


class SurveyAnalysis:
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
        self._plays = Play.of_saved(old, saved.probe), Play.of_saved(old, saved.recent)
        self._wishes, self._left_over = request, left_over
        self.faults = Faults()  # that need no survey. They are reported with those that it finds.
        with self.faults.gathered():
            match_actions(old.actions, actions, request.action_map)

    def questions(self) -> list[str]:
        """The sensors that names, shapes and sensor_map leave open."""
        changes = self._changes(self._wishes)
        news = {new for _, new in changes.unplaced + changes.rivals}
        news.update(match.new for match in changes.matches if match.guessed)
        return [str(changes.new[index]) for index in sorted(news.difference(self._game_sensors.for_teacher))]

    def suspicion(self, check: ColumnCheck, has_opponents: bool = False) -> str | None:
        """What in the agent's own first play hints at a change that no name or shape shows.

        Under self-play, how the values move is no hint, since that depends on who the opponent is.
        """
        changes, comparison = self._changes(self._wishes), self._comparison(check.recording, self._wishes)
        if not comparison.has_enough_play:
            return None
        unsaid = pairs_to_place(changes, self._wishes.sensor_map or {}, self._game_sensors.for_teacher)
        for match in changes.matches:
            sensor = changes.new[match.new]
            if (match.old, match.new) in unsaid and not is_picture(sensor):
                was, now = comparison.rays(match.old, match.new)
                if was and now:
                    is_odd = was != now
                else:
                    is_odd = bool(check.strange(match) or (not has_opponents and comparison.moves_otherwise(match)))
                if is_odd:
                    return f"{sensor} does not behave like the old model's"
        if self._wishes.action_map is None and comparison.action_map(changes, HINT):
            return "the actions seem to be in another order"
        return None

    def answer(self, recording: Recording) -> tuple[TransferRequest, Findings]:
        """The wishes with all that the survey shows."""
        request, findings = self._read(recording, self._wishes.action_map)
        # Columns are known by what actions do to them, so reordered actions may be what stood in the way.
        likeliest = replace(request, sensor_map={**(request.sensor_map or {}), **findings.likeliest})
        if order := self._action_map(likeliest, recording, PROOF):
            reordered = self._read(recording, order)
            if reordered[1].troubles <= findings.troubles:
                request, findings = reordered
        if self._action_map(request, recording, HINT):
            findings.may_clear_up = True
            findings.warnings.append(
                "The actions are taken to be in their old order, but do not quite do what they did. If an actuator was "
                "renamed or added, stop, and give each action's old position in action_map."
            )
        if request.method == "align" and findings.doubts:
            unmatched = dict.fromkeys(findings.likeliest, entry_for(None))
            return replace(request, sensor_map={**(request.sensor_map or {}), **unmatched}), Findings()
        if request.method == "auto" and not findings.doubts and (woken := self._woken_lists(request, recording)):
            request = replace(request, method="teacher")
            findings.reasons += [f"some entities of {each} were about 0 to the old model, and unseen" for each in woken]
        return request, findings

    def _woken_lists(self, request: TransferRequest, recording: Recording) -> list[Sensor]:
        """Attention passes over an entity that is about 0. A new column may end that, whatever its weight."""
        changes, woken = self._changes(request), []
        for match in changes.matches:
            if changes.new[match.new].kind == "entities":
                rows, kept = recording.columns(match.new), [now for _, now in match.links(changes.old[match.old])]
                now, before = get_zero_entities_mask([torch.from_numpy(each[None]) for each in (rows, rows[:, kept])])
                woken += [changes.new[match.new]] * (not torch.equal(now, before))
        return woken

    def _read(self, recording: Recording, action_map: Mapping[str, Any] | None) -> tuple[TransferRequest, Findings]:
        request, stated = replace(self._wishes, action_map=action_map), self._wishes.sensor_map or {}
        reader = Reader(self._comparison(recording, request), self._changes(request))
        reader.tell_rivals_apart()
        findings = reader.findings
        changes = self._changes(replace(request, sensor_map={**stated, **findings.found, **findings.likeliest}))
        for old, new in pairs_to_place(changes, stated, self._game_sensors.for_teacher):
            renamed = plain_name(changes.old[old]) != plain_name(changes.new[new])
            reader.place(old, new, renamed and labels(changes.new)[new] not in stated)
        return replace(request, sensor_map={**stated, **findings.found} or None), findings

    def _action_map(self, request: TransferRequest, recording: Recording, lead: float) -> dict[str, Any] | None:
        """None if the wishes have one."""
        if request.action_map or self.faults.found:
            return None
        return self._comparison(recording, request).action_map(self._changes(request), lead)

    def _changes(self, request: TransferRequest) -> SensorChanges:
        game_sensors = self._game_sensors
        return match_sensors(
            self._old.sensors, game_sensors.sensors, request.sensor_map, game_sensors.for_teacher, self._left_over
        )

    def _comparison(self, recording: Recording, request: TransferRequest) -> Comparison:
        old, new = self._old.actions, self._actions
        actions = ActionChanges(old, new, (), ()) if self.faults.found else match_actions(old, new, request.action_map)
        return Comparison(self._source, *self._plays, recording, actions)
