"""Environment parameters, as they arrive on the trainer's side channel."""

import struct

from mlagents_envs.side_channel.environment_parameters_channel import EnvironmentParametersChannel
from mlagents_envs.side_channel.incoming_message import IncomingMessage

from mlagents_transfer.player.world import Rules

_HEADER = struct.Struct("<16si")  # the channel's id, and the message's length


class Parameters(EnvironmentParametersChannel):
    """A constant parameter sets the field of `Rules` with the same name. Samplers are ignored."""

    def __init__(self, rules: Rules) -> None:
        super().__init__()
        self._rules = rules

    def read(self, side_channels: bytes) -> None:
        """Parses the messages directly, because ML-Agents' SideChannelManager warns about each unknown channel."""
        while side_channels:
            channel, length = _HEADER.unpack_from(side_channels)
            message, side_channels = side_channels[_HEADER.size :][:length], side_channels[_HEADER.size + length :]
            if channel == self.channel_id.bytes_le:
                self.on_message_received(IncomingMessage(message))

    def on_message_received(self, msg: IncomingMessage) -> None:
        name, kind = msg.read_string(), msg.read_int32()
        if kind == self.EnvironmentDataTypes.FLOAT and name in vars(self._rules):
            setattr(self._rules, name, msg.read_float32())
