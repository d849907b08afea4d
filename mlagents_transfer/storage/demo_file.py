"""What the start of a .demo file says. ML-Agents' own loader reads every step, and keeps the names to itself."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

from google.protobuf.internal.decoder import _DecodeVarint32
from google.protobuf.message import DecodeError
from mlagents.trainers.demo_loader import INITIAL_POS
from mlagents_envs.communicator_objects.agent_info_action_pair_pb2 import AgentInfoActionPairProto
from mlagents_envs.communicator_objects.brain_parameters_pb2 import BrainParametersProto
from mlagents_envs.communicator_objects.demonstration_meta_pb2 import DemonstrationMetaProto
from mlagents_envs.rpc_utils import behavior_spec_from_proto

from mlagents_transfer.errors import Refusal
from mlagents_transfer.spec import Actions, AgentSpec, Sensor

LONGEST_LENGTH = 5  # bytes, in which a message's length is written


@dataclass(frozen=True)
class Recording:
    path: str
    behavior: str
    sensors: tuple[Sensor, ...]
    actions: Actions
    steps: int
    episodes: int
    mean_reward: float


def read_header(path: Path) -> Recording:
    try:
        with open(path, "rb") as file:
            summary = _message(file, DemonstrationMetaProto)
            file.seek(INITIAL_POS)
            brain, first = _message(file, BrainParametersProto), _message(file, AgentInfoActionPairProto)
        spec = AgentSpec.from_host(behavior_spec_from_proto(brain, first.agent_info))
    except OSError as error:
        raise Refusal(f"{path} cannot be read ({error.strerror}). Copy it elsewhere.") from None
    except (DecodeError, IndexError, ValueError):
        spec = None
    if spec is None or not (spec.sensors and summary.number_steps):
        raise Refusal(f"{path} is empty, or is no recording of Unity's Demonstration Recorder. Record it again.")
    behavior = brain.brain_name.partition("?")[0] or path.stem
    totals = summary.number_steps, summary.number_episodes, summary.mean_reward
    return Recording(str(path), behavior, spec.sensors, spec.actions, *totals)


def first_header(files: Sequence[Path]) -> Recording:
    """Returns that of the first file which has one."""
    for file in files[:-1]:
        try:
            return read_header(file)
        except Refusal:
            continue
    return read_header(files[-1])


def _message(file: BinaryIO, kind: Any) -> Any:
    start = file.tell()
    length, offset = _DecodeVarint32(file.read(LONGEST_LENGTH), 0)
    file.seek(start + offset)
    return kind.FromString(file.read(length))
