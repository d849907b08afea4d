"""Environment parameters, as they arrive on the trainer's side channel."""

import struct
import uuid
from typing import Any

from mlagents_envs.side_channel.environment_parameters_channel import EnvironmentParametersChannel
from mlagents_envs.side_channel.incoming_message import IncomingMessage

from mlagents_transfer.player.world import Rules

HEADER = struct.Struct("<16si")  # the channel's id, and the message's length


def messages_on(wanted: uuid.UUID, side_channels: bytes) -> list[bytes]:
    """Parses them directly, because ML-Agents' SideChannelManager warns about each unknown channel."""
    messages = []
    while side_channels:
        channel, length = HEADER.unpack_from(side_channels)
        messages += [side_channels[HEADER.size :][:length]] * (channel == wanted.bytes_le)
        side_channels = side_channels[HEADER.size + length :]
    return messages


class Parameters(EnvironmentParametersChannel):
    """A constant parameter sets the field of `Rules` with the same name. Each parameter also goes to the game."""

    def __init__(self, rules: Rules) -> None:
        super().__init__()
        self._rules = rules

    def read(self, side_channels: bytes) -> None:
        for message in messages_on(self.channel_id, side_channels):
            self.on_message_received(IncomingMessage(message))

    def on_message_received(self, msg: IncomingMessage) -> None:
        name, kind = msg.read_string(), msg.read_int32()
        if kind == self.EnvironmentDataTypes.SAMPLER:
            self._rules.samplers[name] = self._sampler(msg)
            return
        self._rules.samplers[name] = {"value": (value := msg.read_float32())}
        if name in vars(self._rules).keys() - {"samplers"}:
            setattr(self._rules, name, value)

    def _sampler(self, msg: IncomingMessage) -> dict[str, Any]:
        _seed, kind = msg.read_int32(), msg.read_int32()
        if kind == self.SamplerTypes.MULTIRANGEUNIFORM:
            ends = msg.read_float32_list()
            return {"intervals": list(zip(ends[::2], ends[1::2]))}
        keys = ("mean", "st_dev") if kind == self.SamplerTypes.GAUSSIAN else ("min_value", "max_value")
        return {key: msg.read_float32() for key in keys}
