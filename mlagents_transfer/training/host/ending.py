"""Decides what a launch may do to its run's folder, and cleans up just before the process exits."""

import atexit
import contextlib
import gc
import json
import os
import shutil
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NoReturn

from mlagents.trainers.stats import StatsPropertyType, StatsReporter, StatsWriter, TensorboardWriter
from mlagents.trainers.training_status import GlobalTrainingStatus, StatusType

from mlagents_transfer.errors import Refusal
from mlagents_transfer.storage import atomic, overwriting
from mlagents_transfer.storage.behavior_folder import has_saved, holds_files
from mlagents_transfer.storage.host_logs import SOURCE_NOTE, STATUS
from mlagents_transfer.training.host.run_lock import run_lock
from mlagents_transfer.training.host.transcript import transcript

CURVES = "**/events.out.*"


class Ending(StatsWriter):
    """Corrects ML-Agents, which overwrites a run's logs though nothing was trained, leaves a refused run's id taken
    and an overwritten run's files in place, and exits with 0 after a failed save."""

    def __init__(self) -> None:
        self._forget()

    def _forget(self) -> None:
        self.was_refused = self.has_failed = self.has_stepped = self.is_watching = self._is_new = False
        self.started: set[str] = set()  # the behaviours that have a trainer, ours or not
        self._run, self._curves, self._overwritten = Path(), set[Path](), list[Path]()
        self._source_note: bytes | None = None

    def watch(self, run: Path, resumes: bool = False, infers: bool = False, overwritten: Sequence[Path] = ()) -> None:
        """The `overwritten` files of an earlier run are removed at this one's first step."""
        self._forget()
        self._is_new = not resumes and not holds_files(run)
        self._run, self._curves, self._overwritten = run, set(run.glob(CURVES)), list(overwritten)
        self._source_note = (run / SOURCE_NOTE).read_bytes() if (run / SOURCE_NOTE).is_file() else None
        self.is_watching = infers and not self._is_new

    @property
    def may_write_logs(self) -> bool:
        return self._is_new or (self.has_stepped and not self.is_watching)

    @contextlib.contextmanager
    def refusing(self) -> Iterator[None]:
        try:
            yield
        except Refusal:
            self.was_refused = True
            raise

    def add_property(self, category: str, property_type: StatsPropertyType, value: Any) -> None:
        self.started.add(category)

    def on_add_stat(self, category: str, key: str, value: float, aggregation: Any = None) -> None:
        if key == "Step" and not self.has_stepped:
            self.has_stepped = True
            overwriting.remove(() if self.was_refused else self._overwritten)
            if not (self.was_refused or self.is_watching):
                transcript.begin(self._run)
        elif key == "Self-play/ELO":  # ML-Agents records it only at exit, so a killed run would lose it.
            GlobalTrainingStatus.set_parameter_state(category, StatusType.ELO, value)

    def write_stats(self, category: str, values: Any, step: int) -> None:
        pass

    def settle(self) -> bool:
        """Repairs the folder, releases the run's lock, and returns whether the run failed without raising."""
        if self.was_refused:
            self._undo_launch()
        if self.has_stepped:
            self._remove_half_written_status()
        run_lock.release()
        transcript.stop()
        has_failed = self.has_failed
        self._forget()
        return has_failed

    def _undo_launch(self) -> None:
        for writer in StatsReporter.writers:  # Windows cannot delete a file that is open.
            for each in writer.summary_writers.values() if isinstance(writer, TensorboardWriter) else ():
                each.close()
        if self._is_new and not (self.has_stepped and has_saved(self._run)):
            shutil.rmtree(self._run, ignore_errors=True)
        elif not self.has_stepped:
            overwriting.remove(set(self._run.glob(CURVES)) - self._curves)
            if self._source_note is not None:
                atomic.write_file(self._run / SOURCE_NOTE, self._source_note)

    def _remove_half_written_status(self) -> None:
        """Deletes a status file that a full disk has truncated, since ML-Agents cannot resume with it."""
        with contextlib.suppress(OSError):
            try:
                json.loads((self._run / STATUS).read_bytes())
            except ValueError:
                (self._run / STATUS).unlink()


ending = Ending()


@atexit.register
def _end() -> None:
    if ending.settle():
        exit_at_once()  # Inside an atexit callback, nothing else can set the exit status.
    gc.freeze()  # Otherwise the final garbage collections walk all of torch's objects, for most of a second.


def exit_at_once() -> NoReturn:
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(1)
