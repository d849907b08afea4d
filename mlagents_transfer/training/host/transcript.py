"""Keeps what a run has told its user, since a terminal's text is soon gone."""

import contextlib
import logging
from pathlib import Path

from mlagents_transfer.storage.host_logs import TRANSCRIPT


class Transcript(logging.Handler):
    """It holds its lines back until `begin`, so that a launch which is refused leaves an earlier run as it was."""

    def __init__(self) -> None:
        super().__init__(logging.INFO)
        self.setFormatter(logging.Formatter("%(asctime)s [%(levelname)s] %(message)s", "%Y-%m-%d %H:%M:%S"))
        self._file: Path | None = None
        self._held: list[str] | None = None

    def listen(self) -> None:
        self._file, self._held = None, []
        logging.getLogger("mlagents_transfer").addHandler(self)

    def begin(self, run: Path) -> None:
        self._file = run / TRANSCRIPT
        self._write()

    def stop(self) -> None:
        self._file = self._held = None

    def emit(self, record: logging.LogRecord) -> None:
        if self._held is not None:
            self._held.append(f"{self.format(record)}\n")
            self._write()

    def _write(self) -> None:
        if self._file is not None and self._held:
            with contextlib.suppress(OSError):  # The next line tries again.
                self._file.parent.mkdir(parents=True, exist_ok=True)
                with open(self._file, "a", encoding="utf-8", errors="replace") as file:
                    file.writelines(self._held)
                self._held.clear()


transcript = Transcript()
