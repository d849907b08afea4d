"""Keeps a second mlagents-learn out of a run that is training."""

import contextlib
from pathlib import Path

import filelock

from mlagents_transfer.errors import Refusal

SECONDS_TO_WAIT = 2  # a killed run's workers hold its lock for a moment longer


class RunLock:
    """A file lock, which the operating system releases however the process ends."""

    def __init__(self) -> None:
        self._lock: filelock.BaseFileLock | None = None

    def take(self, run: Path) -> None:
        """Locks a file beside the run's folder, since Windows cannot copy a folder with a locked file in it."""
        self.release()
        folder = run.resolve()
        self._lock = filelock.FileLock(str(folder.with_name(f".{folder.name}.lock")))
        with contextlib.suppress(OSError, NotImplementedError):  # some network drives have no locks
            try:
                self._lock.acquire(SECONDS_TO_WAIT)
            except filelock.Timeout:
                raise Refusal(
                    f"Another mlagents-learn is still training the run {run}, so this one leaves it alone. Stop that "
                    "one first, or give this one another --run-id."
                ) from None

    def release(self) -> None:
        if self._lock is not None and self._lock.is_locked:
            with contextlib.suppress(OSError):  # On Windows this fails, but filelock deletes the file on release.
                Path(self._lock.lock_file).unlink()
            self._lock.release()


run_lock = RunLock()
