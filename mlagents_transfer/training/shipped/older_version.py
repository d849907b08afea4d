"""Lets the model of an earlier version of an agent play today's, through the same matching as a transfer."""

from typing import Any

import numpy as np
from mlagents_envs.base_env import ActionTuple

from mlagents_transfer.errors import Refusal
from mlagents_transfer.spec import Actions
from mlagents_transfer.training.shipped.model import Decision, Model
from mlagents_transfer.transfer.matching.actions import match_actions
from mlagents_transfer.transfer.matching.feeds import MISSING, Feed, feeds_for
from mlagents_transfer.transfer.matching.onnx_inputs import match_inputs
from mlagents_transfer.transfer.matching.sensors import match_sensors
from mlagents_transfer.transfer.matching.teacher_sensors import GameSensors


def maps_between(old: Model, new: Model) -> dict[str, Any] | None:
    """Returns the maps that the new model's transfer used, if that started from the old model's run."""
    if new.metadata is None or not new.metadata.sources:
        return None
    is_its_source = new.metadata.sources[0].get("run_uuid") == (old.metadata and old.metadata.run_uuid)
    return new.metadata.maps if is_its_source else None


class OlderVersion:
    def __init__(self, model: Model, successor: Model, sent: GameSensors, actions: Actions) -> None:
        self._model, self._places = model, sent.places(range(len(sent.sensors)))
        self._maps = maps_between(model, successor)
        self.doubts: list[str] = []
        try:
            self._feeds = self._match(sent)
            self.actions = match_actions(model.actions, actions, (self._maps or {}).get("action_map"))
        except Refusal as refusal:
            raise Refusal(f"{model.path} cannot play today's agent. {refusal}") from None
        named = zip(model.source_sensors or model.sensors, self._feeds)
        lacking = [str(sensor) for sensor, feed in named if not feed.sensors or MISSING in (feed.columns or ())]
        self.warnings = [f"{model.path} is of another version of the agent, and plays through the match of a transfer."]
        if lacking:
            self.warnings.append(f"It has to do without values of {' and '.join(lacking)}, which may cost it score.")

    def _match(self, sent: GameSensors) -> list[Feed]:
        model, sensor_map = self._model, (self._maps or {}).get("sensor_map")
        if not model.source_sensors:
            return match_inputs(model.sensors, sent, sensor_map)
        changes = match_sensors(model.source_sensors, sent.sensors, sensor_map, sent.for_teacher)
        if changes.lost or not changes.matches:
            lost = " and ".join(str(changes.old[index]) for index in [*changes.lost, *changes.removed])
            raise Refusal(
                f"It needs {lost}. Put that back on the agent in a Teacher Sensor, or score it in the old build and "
                "give its score as --min-score."
            )
        if self._maps is None:  # Otherwise the transfer has checked each guess against the game's data.
            self.doubts = [
                f"The baseline may have misread {changes.new[match.new]}, since that match is a guess: {match.change}. "
                "Take a model of the run that this one started from as the baseline."
                for match in changes.matches
                if match.guessed
            ]
        return feeds_for(changes)

    def observations(self, sent: list[np.ndarray]) -> list[np.ndarray]:
        """A value that is gone is held at its mean."""
        frames = [feed.read([sent[place] for place in self._places]) for feed in self._feeds]
        return self._model.metadata.filled(frames) if self._model.metadata else list(map(np.nan_to_num, frames))

    def action(self, decision: Decision, allowed: np.ndarray) -> ActionTuple:
        """An action that the model never had is left at 0, or at its branch's neutral option."""
        padded = np.column_stack([decision.continuous, np.zeros(len(allowed))])
        continuous = padded[:, [-1 if was is None else was for was in self.actions.continuous]] * self.actions.signs
        discrete = np.zeros((len(allowed), len(self.actions.branches)), int)
        for index, (branch, is_open) in enumerate(zip(self.actions.branches, self.actions.new.split(allowed))):
            wishes = np.tile(np.arange(len(branch.options)) == branch.neutral, (len(allowed), 1)).astype(int)
            if branch.old is not None:
                wishes += 2 * (decision.discrete[:, branch.old, None] == np.array(branch.options, float))
            discrete[:, index] = np.where(is_open, wishes, -1).argmax(axis=1)
        return ActionTuple(continuous, discrete)
