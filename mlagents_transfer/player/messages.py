"""The messages that a Unity player writes."""

import io

import numpy as np
from mlagents_envs.communicator_objects.agent_info_pb2 import AgentInfoProto
from mlagents_envs.communicator_objects.brain_parameters_pb2 import BrainParametersProto
from mlagents_envs.communicator_objects.observation_pb2 import PNG, ObservationProto
from mlagents_envs.communicator_objects.unity_output_pb2 import UnityOutputProto
from PIL import Image

from mlagents_transfer.spec import Actions, Sensor

COMMUNICATION_VERSION = "1.5.0"


def greeting() -> UnityOutputProto:
    output = UnityOutputProto()
    hello = output.rl_initialization_output
    hello.name = hello.package_version = "mlagents-transfer-player"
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
    """Writes what one agent reports."""

    def __init__(self, sensors: tuple[Sensor, ...]) -> None:
        self._blank = AgentInfoProto(observations=[_blank_observation(sensor) for sensor in sensors])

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
            record.action_mask.extend((~allowed).tolist())  # on the wire, true means blocked
        for message, values in zip(record.observations, observations):
            if message.compression_type == PNG:
                message.compressed_data = _png(values)
            else:
                message.float_data.data.extend(values.ravel().tolist())
        return record


def _blank_observation(sensor: Sensor) -> ObservationProto:
    properties = [dimension.value for dimension in sensor.to_host().dimension_property]
    blank = ObservationProto(name=sensor.name, shape=sensor.shape, dimension_properties=properties)
    blank.observation_type = sensor.to_host().observation_type.value
    if sensor.kind == "camera":
        blank.compression_type = PNG
    return blank


def _png(image: np.ndarray) -> bytes:
    """Three channels to a PNG, and one PNG after another. The trainer takes a lone channel as the mean of three."""
    shades = np.rint(image.transpose(1, 2, 0) * 255).astype(np.uint8)
    if len(image) % 3:
        shades = np.pad(shades, [(0, 0), (0, 0), (0, -len(image) % 3)], "edge")
    file = io.BytesIO()
    for first in range(0, len(image), 3):
        Image.fromarray(shades[..., first : first + 3]).save(file, "PNG", compress_level=1)
    return file.getvalue()
