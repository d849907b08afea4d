"""Tells a trainer that asks what each behaviour's values and actions are, as our Unity package does."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from mlagents_envs.communicator_objects.unity_output_pb2 import UnityOutputProto
from mlagents_envs.communicator_objects.unity_rl_input_pb2 import UnityRLInputProto

from mlagents_transfer.layout import CHANNEL
from mlagents_transfer.player.academy import Player
from mlagents_transfer.player.channels.parameters import HEADER, messages_on
from mlagents_transfer.player.world import World
from mlagents_transfer.spec import AgentSpec


class WithLayouts:
    def __init__(self, player: Player, worlds: Sequence[World]) -> None:
        """A behaviour that none of the `worlds` has is the first one's second team."""
        self._player, self._worlds, self._is_asked = player, worlds, False

    def answer(self, command: UnityRLInputProto) -> UnityOutputProto:
        self._is_asked |= bool(messages_on(CHANNEL, command.side_channel))
        output = self._player.answer(command)
        for brain in output.rl_initialization_output.brain_parameters if self._is_asked else ():
            behavior = brain.brain_name.rpartition("?")[0]
            world = next((each for each in self._worlds if each.game.behavior == behavior), self._worlds[0])
            if world.sends_layout:
                message = json.dumps(_layout(brain.brain_name, world.spec)).encode()
                output.rl_output.side_channel += HEADER.pack(CHANNEL.bytes_le, len(message)) + message
        return output


def _layout(behavior_id: str, agent: AgentSpec) -> dict[str, Any]:
    sensors = [
        {"name": each.name, "values": each.values, "rays": [asdict(each.rays)] if each.rays else []}
        for each in agent.sensors
    ]
    return {"behavior": behavior_id, "sensors": sensors, "actuators": list(map(asdict, agent.actions.actuators))}
