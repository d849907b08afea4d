"""The messages that a Unity player writes."""

import io
from collections.abc import Collection

import numpy as np
from mlagents_envs.communicator_objects.agent_info_pb2 import AgentInfoProto
from mlagents_envs.communicator_objects.brain_parameters_pb2 import BrainParametersProto
from mlagents_envs.communicator_objects.observation_pb2 import PNG, ObservationProto
from mlagents_envs.communicator_objects.unity_output_pb2 import UnityOutputProto
from PIL import Image

from mlagents_transfer.spec import Actions, Sensor

COMMUNICATION_VERSION = "1.5.0"
PACKAGE_VERSION = "3.0.0"  # of com.unity.ml-agents, whose messages these are


def greeting() -> UnityOutputProto:
    output = UnityOutputProto()
    hello = output.rl_initialization_output
    hello.name, hello.package_version = "mlagents-transfer-player", PACKAGE_VERSION
    hello.communication_version = COMMUNICATION_VERSION
    for capability in hello.capabilities.DESCRIPTOR.fields:
        setattr(hello.capabilities, capability.name, True)
    return output


def brain_parameters(behavior_id: str, actions: Actions) -> BrainParametersProto:
    brain = BrainParametersProto(brain_name=behavior_id, is_training=True)
    brain.action_spec.num_continuous_actions = actions.continuous
    brain.action_spec.num_discrete_actions = len(actions.branches)
    brain.action_spec.discrete_branch_sizes.extend(actions.branches)
    if not (actions.continuous and actions.branches):  # the older fields cannot describe hybrid actions
        brain.vector_action_size_deprecated.extend(actions.branches or [actions.continuous])
        brain.vector_action_space_type_deprecated = int(actions.continuous > 0)
    return brain


class RecordWriter:
    """Builds the message in which one agent reports its observations and reward."""

    def __init__(self, sensors: tuple[Sensor, ...], uncompressed: Collection[int] = ()) -> None:
        self._sensors = sensors
        blanks = [_blank_observation(sensor, index not in uncompressed) for index, sensor in enumerate(sensors)]
        self._blank = AgentInfoProto(observations=blanks)

    def record(
        self,
        agent_id: int,
        observations: list[np.ndarray],
        reward: float,
        allowed: np.ndarray | None,
        done: bool = False,
        timed_out: bool = False,
    ) -> AgentInfoProto:
        record = AgentInfoProto()
        record.CopyFrom(self._blank)
        record.id, record.reward, record.done, record.max_step_reached = agent_id, reward, done, timed_out
        if allowed is not None:
            record.action_mask.extend((~allowed).tolist())  # in the protocol, true means masked
        for message, sensor, values in zip(record.observations, self._sensors, observations):
            if message.compression_type == PNG:
                message.compressed_data = _png(values, sensor)
            else:  # Unity sends image data channels-last, although the declared shape is channels-first
                in_order = values.transpose(1, 2, 0) if sensor.kind == "camera" else values
                message.float_data.data.extend(in_order.ravel().tolist())
        return record


def _blank_observation(sensor: Sensor, may_compress: bool) -> ObservationProto:
    properties = [dimension.value for dimension in sensor.to_host().dimension_property]
    blank = ObservationProto(name=sensor.name, shape=sensor.shape, dimension_properties=properties)
    blank.observation_type = sensor.to_host().observation_type.value
    if sensor.kind == "camera" and may_compress:
        blank.compression_type = PNG
        if sensor.frames > 1:  # each stacked frame has its own PNGs. The mapping gives each PNG colour's channel.
            own = [0, 0, 0] if sensor.width == 1 else [*range(sensor.width), *[-1] * (-sensor.width % 3)]
            firsts = range(0, sensor.columns, sensor.width)
            blank.compressed_channel_mapping.extend(
                -1 if each < 0 else first + each for first in firsts for each in own
            )
    return blank


def _png(image: np.ndarray, sensor: Sensor) -> bytes:
    """Concatenates PNGs of three channels each. A grid is padded with zeros, and a grey camera repeats its value."""
    file = io.BytesIO()
    for frame in np.split(np.rint(image.transpose(1, 2, 0) * 255).astype(np.uint8), sensor.frames, axis=2):
        shades = np.pad(frame, [(0, 0), (0, 0), (0, -sensor.width % 3)], "constant" if sensor.is_grid else "edge")
        for first in range(0, sensor.width, 3):
            Image.fromarray(shades[..., first : first + 3]).save(file, "PNG", compress_level=1)
    return file.getvalue()
