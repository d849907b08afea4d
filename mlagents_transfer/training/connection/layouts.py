"""Asks the game for each behaviour's layout, over a side channel. docs/reference.md gives the messages."""

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from mlagents_envs.base_env import BehaviorSpec
from mlagents_envs.logging_util import get_logger
from mlagents_envs.side_channel import IncomingMessage, OutgoingMessage, SideChannel

from mlagents_transfer.layout import CHANNEL, UNNAMED, Actuator, Rays
from mlagents_transfer.spec import Actions, Layout, Sensor

logger = get_logger(__name__)


class LayoutChannel(SideChannel):
    """The game sends nothing unless it is asked, so that ML-Agents' own trainers never see an unknown channel."""

    def __init__(self) -> None:
        super().__init__(CHANNEL)
        self._messages: list[bytes] = []
        self.queue_message_to_send(OutgoingMessage())

    def on_message_received(self, msg: IncomingMessage) -> None:
        self._messages.append(bytes(msg.get_raw_bytes()))

    def layout_of(self, behavior_id: str, spec: BehaviorSpec) -> Layout | None:
        """A layout that does not fit the agent is left out, since training does not depend on one."""
        try:
            own = [each for each in map(json.loads, self._messages) if each["behavior"] == behavior_id]
            return _layout(own, spec) if own else None
        except (ValueError, LookupError, TypeError):
            logger.warning(
                f"The names that the game sent for {behavior_id} do not fit its sensors and actions, and are left out. "
                "Install the Unity package that comes with this version of mlagents-transfer."
            )
            return None


def _layout(messages: list[Mapping[str, Any]], spec: BehaviorSpec) -> Layout:
    """The first message has the whole agent. Each later one names some values that CollectObservations has added."""
    first, *later = messages
    sensors = list(map(Sensor.from_host, spec.observation_specs))
    if [each["name"] for each in first["sensors"]] != [sensor.name for sensor in sensors]:
        raise ValueError("other sensors")
    values = [each["values"] or [UNNAMED] * sensor.width for each, sensor in zip(first["sensors"], sensors)]
    for each in later:
        for place, name in zip(range(each["position"], len(values[each["sensor"]])), each["values"]):
            values[each["sensor"]][place] = name
    rays = [next(map(Rays.from_json, each["rays"]), None) for each in first["sensors"]]
    actions = replace(Actions.from_host(spec.action_spec), actuators=tuple(map(Actuator.from_json, first["actuators"])))
    if not actions.fits_actuators:
        raise ValueError("other actions")
    return Layout(tuple(map(Sensor.named, sensors, values, rays)), actions)
