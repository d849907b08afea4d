"""What the C# side reports, as the trainer's types."""

import base64

from mlagents_envs.side_channel import IncomingMessage

from mlagents_transfer.spec import AgentSpec, Sensor
from mlagents_transfer.training.connection.layouts import LayoutChannel


def sensors_of(sent):
    return [Sensor(each["name"], tuple(each["shape"])) for each in sent]


def received(messages, behavior, sensors, actions):
    """The agent, as the trainer's own end of the side channel reads it."""
    channel = LayoutChannel()
    for message in messages:
        channel.on_message_received(IncomingMessage(base64.b64decode(message)))
    return AgentSpec(*channel.layout_of(f"{behavior}?team=0", AgentSpec(sensors_of(sensors), actions).to_host()))
