"""Cleans up just before the process exits, after ML-Agents has written its logs."""

import atexit
import contextlib
import gc
import json
import os
import sys
from pathlib import Path
from typing import Any, NoReturn

from mlagents.trainers.stats import StatsWriter
from mlagents.trainers.training_status import GlobalTrainingStatus, StatusType

from mlagents_transfer.storage import atomic
from mlagents_transfer.storage.host_logs import CONFIGURATION, SOURCE_NOTE, STATUS
from mlagents_transfer.training.host.run_lock import run_lock

HOST_LOGS = CONFIGURATION, "run_logs/timers.json", STATUS, SOURCE_NOTE
CURVES = "**/events.out.*"


class Ending(StatsWriter):
    """Corrects ML-Agents, which overwrites a run's logs even after a refusal, and exits with 0 after a failed save."""

    def __init__(self) -> None:
        self.was_refused = self.has_failed = self._has_stepped = False
        self._run, self._curves = Path(), set[Path]()
        self._logs: dict[Path, bytes] = {}

    def watch(self, run: Path) -> "Ending":
        self.was_refused = self.has_failed = self._has_stepped = False
        self._run, self._curves = run, set(run.glob(CURVES))
        self._logs = {run / name: (run / name).read_bytes() for name in HOST_LOGS if (run / name).is_file()}
        return self

    def on_add_stat(self, category: str, key: str, value: float, aggregation: Any = None) -> None:
        if key == "Step":
            self._has_stepped = True
        elif key == "Self-play/ELO":  # ML-Agents records it only at exit, so a killed run would lose it.
            GlobalTrainingStatus.set_parameter_state(category, StatusType.ELO, value)

    def write_stats(self, category: str, values: Any, step: int) -> None:
        pass

    def settle(self) -> bool:
        """Repairs the logs, releases the run's lock, and returns whether the run failed without raising."""
        if self.was_refused and self._logs and not self._has_stepped:
            with contextlib.suppress(OSError):  # Windows cannot delete TensorBoard files that are still open.
                for path, content in self._logs.items():
                    atomic.write_file(path, content)
                for path in set(self._run.glob(CURVES)) - self._curves:
                    path.unlink()
        if self._has_stepped:
            self._remove_half_written_status()
        run_lock.release()
        has_failed = self.has_failed
        self.was_refused = self.has_failed = self._has_stepped = False
        return has_failed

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
