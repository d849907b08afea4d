"""Rebinds the names in mlagents-learn for which ML-Agents has no hook."""

import functools
import sys
from collections.abc import Callable, Mapping
from typing import Any

from mlagents.trainers import learn
from mlagents.trainers.stats import StatsReporter, StatsWriter, TensorboardWriter

from mlagents_transfer.training.connection.manager import GameManager
from mlagents_transfer.training.connection.port import LocalEnvironment
from mlagents_transfer.training.host.ending import ending
from mlagents_transfer.training.host.environment import GameEnvironment


class _Reporter(StatsReporter):
    @staticmethod
    def add_writer(writer: StatsWriter) -> None:
        if not (ending.is_watching and isinstance(writer, TensorboardWriter)):
            StatsReporter.add_writer(writer)


def _guarded(write: Callable[..., None]) -> Callable[..., None]:
    return lambda *arguments: write(*arguments) if ending.may_write_logs else None


_WRITERS = {
    name: _guarded(getattr(learn, name)) for name in ("write_run_options", "write_timing_tree", "write_training_status")
}


def _rebind(**names: Any) -> None:
    for module in (learn, sys.modules["__main__"]):  # It is __main__ under `python -m mlagents.trainers.learn`.
        if hasattr(module, "create_environment_factory") and hasattr(module, "run_training"):
            vars(module).update(names)


def connect_through_ours(channels_last: Mapping[str | None, bool | None]) -> None:
    environment = functools.partial(GameEnvironment, channels_last=channels_last)
    _rebind(UnityEnvironment=environment, SubprocessEnvManager=GameManager, StatsReporter=_Reporter, **_WRITERS)


def listen_where_stated() -> None:
    """Is for a run of ML-Agents' own trainers, in which nothing else changes."""
    _rebind(UnityEnvironment=LocalEnvironment)
