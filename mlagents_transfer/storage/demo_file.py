"""Finds .demo files, and reads their records one at a time. ML-Agents' own loader holds a whole file in memory."""

import contextlib
import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, TypeAlias, TypeVar

from google.protobuf.internal.decoder import _DecodeVarint32
from google.protobuf.message import DecodeError
from mlagents.trainers.demo_loader import INITIAL_POS, SUPPORTED_DEMONSTRATION_VERSIONS
from mlagents_envs.communicator_objects.agent_info_action_pair_pb2 import AgentInfoActionPairProto
from mlagents_envs.communicator_objects.brain_parameters_pb2 import BrainParametersProto
from mlagents_envs.communicator_objects.demonstration_meta_pb2 import DemonstrationMetaProto
from mlagents_envs.logging_util import get_logger
from mlagents_envs.rpc_utils import behavior_spec_from_proto

from mlagents_transfer.errors import Refusal, did_you_mean
from mlagents_transfer.paths import find_path, tidied
from mlagents_transfer.spec import Actions, AgentSpec, Sensor

logger = get_logger(__name__)

LONGEST_LENGTH = 5  # bytes, in which a message's length is written

Record: TypeAlias = AgentInfoActionPairProto
_Found = TypeVar("_Found")


class Unusable(Exception):
    """Says why a .demo file cannot be used, as a phrase to print after its name."""


@dataclass(frozen=True)
class Recording:
    path: str
    behavior: str
    sensors: tuple[Sensor, ...]
    actions: Actions
    steps: int
    episodes: int
    mean_reward: float


class DemoFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        with self._opened() as file:
            summary = _message(file, DemonstrationMetaProto)
            if summary.api_version not in SUPPORTED_DEMONSTRATION_VERSIONS:
                raise Unusable(f"has version {summary.api_version} of the format, which ML-Agents cannot read")
            file.seek(INITIAL_POS)
            brain = _message(file, BrainParametersProto)
            # Unity writes the number of steps only when a recording is closed, so it is 0 after a crash.
            self._offsets = list(itertools.islice(_offsets(file, path.stat().st_size), summary.number_steps or None))
            (first,) = self.records([0])
        try:
            spec = AgentSpec.from_host(behavior_spec_from_proto(brain, first.agent_info))
        except Refusal:
            raise Unusable("is empty: it shows no agent with sensors and actions") from None
        behavior, totals = brain.brain_name.partition("?")[0], (summary.number_episodes, summary.mean_reward)
        self.header = Recording(str(path), behavior or path.stem, spec.sensors, spec.actions, len(self), *totals)

    def __len__(self) -> int:
        return len(self._offsets)

    def records(self, numbers: Iterable[int]) -> Iterator[Record]:
        with self._opened() as file:
            for number in numbers:
                file.seek(self._offsets[number])
                yield _message(file, Record)

    @contextlib.contextmanager
    def _opened(self) -> Iterator[BinaryIO]:
        try:
            with open(self.path, "rb") as file:
                yield file
        except OSError as error:
            raise Unusable(f"cannot be read ({error.strerror})") from None
        except (DecodeError, IndexError, EOFError):
            why = "its recording may have been cut off, or it is no file of Unity's Demonstration Recorder"
            raise Unusable(f"is empty, or cannot be read: {why}") from None


def _length(file: BinaryIO) -> int:
    start = file.tell()
    length, offset = _DecodeVarint32(file.read(LONGEST_LENGTH), 0)
    file.seek(start + offset)
    return length


def _message(file: BinaryIO, kind: Any) -> Any:
    return kind.FromString(file.read(_length(file)))


def _offsets(file: BinaryIO, size: int) -> Iterator[int]:
    while (start := file.tell()) < size:
        if file.seek(_length(file), 1) > size:
            raise EOFError
        yield start


def demo_files(typed: str, label: str) -> list[Path]:
    """`label` is how messages name what was `typed`."""
    if (path := find_path(typed)) is None:
        near = did_you_mean(tidied(typed).name, (each.name for each in tidied(typed).parent.glob("*.demo")))
        raise Refusal(f"{label} does not exist.{near} Name a .demo file, or a folder of them.")
    # The pattern skips the ._ files that macOS adds when it copies to another kind of file system.
    files = sorted(path.glob("[!.]*.demo")) if path.is_dir() else [path] * (path.suffix == ".demo")
    if not files:
        raise Refusal(
            f"{label} cannot be read, as it holds no .demo file. Name one that Unity's Demonstration "
            "Recorder wrote, or a folder of them."
        )
    return files


class DemoFolder:
    """The files that one path names. Each that cannot be used is skipped, and all of those are named together."""

    def __init__(self, paths: Iterable[Path], label: str, way_out: str = "") -> None:
        """`way_out` is what the user can do besides recording again."""
        self.label, self._way_out, self._skipped = label, way_out, list[str]()
        self.files: list[DemoFile] = []
        for path in paths:
            with self._skipping(path):
                self.files.append(DemoFile(path))
        if not self.files:
            raise self._nothing_left()

    def read_each(self, read: Callable[[DemoFile], _Found]) -> Iterator[_Found]:
        """After the last file, it warns of those that were skipped, or refuses if that was all of them."""
        earlier = len(self._skipped)
        for file in self.files:
            with self._skipping(file.path):
                yield read(file)
        if len(self._skipped) - earlier == len(self.files):
            raise self._nothing_left()
        if self._skipped:
            advice = "Record them again, or delete them"
            logger.warning(f"These demonstrations are skipped. {advice}:{''.join(self._skipped)}")

    @contextlib.contextmanager
    def _skipping(self, path: Path) -> Iterator[None]:
        try:
            yield
        except Unusable as fault:
            self._skipped.append(f"\n  - {path} {fault}")

    def _nothing_left(self) -> Refusal:
        skipped = "".join(self._skipped)
        return Refusal(f"{self.label} holds no recording that can be used:{skipped}\nRecord it again{self._way_out}.")
