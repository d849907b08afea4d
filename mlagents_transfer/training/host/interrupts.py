"""Defers Ctrl-C and SIGTERM to a safe point, so that a half-updated state is never saved."""

import multiprocessing
import multiprocessing.util
import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

_DEFAULTS = {signal.SIGINT: signal.default_int_handler, signal.SIGTERM: signal.SIG_DFL}
PRESSES_TO_FORCE = 3


class Interrupts:
    def __init__(self) -> None:
        self.is_pending = False
        self._presses = self._holds = 0

    def listen(self) -> None:
        """Installs the handlers, except for a signal that other code already handles or ignores."""
        self.is_pending, self._presses = False, 0
        if threading.current_thread() is threading.main_thread():
            for number, default in _DEFAULTS.items():
                if signal.getsignal(number) == default:
                    signal.signal(number, self._handle)

    def _handle(self, number: int, _: FrameType | None) -> None:
        self._presses += 1
        if self._presses >= PRESSES_TO_FORCE or (self._presses == 1 and not self._holds):
            raise KeyboardInterrupt
        if self._presses == 1:
            self.is_pending = True
        else:  # This bypasses the logger, which the signal may have interrupted in the middle of a line.
            os.write(2, b"\nThe run is being saved. Press Ctrl-C once more to give that up.\n")

    @contextmanager
    def held(self, then_stop: bool = True) -> Iterator[None]:
        """Defers the main thread's interrupts. `then_stop=False` drops them, for a run that is ending anyway."""
        self._holds += 1
        try:
            yield
        finally:
            self._holds -= 1
        if self.is_pending and not self._holds:
            self.is_pending = False
            if then_stop:
                raise KeyboardInterrupt


interrupts = Interrupts()


def look_after_workers() -> None:
    """Sets up signal handling in the worker processes that ML-Agents forks, one for each environment."""
    multiprocessing.util.register_after_fork(interrupts, _in_worker)


def _in_worker(_: Interrupts) -> None:
    def stop_once(*_: object) -> None:  # A second Ctrl-C would interrupt the worker while it closes the game.
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        raise KeyboardInterrupt

    if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:
        signal.signal(signal.SIGINT, stop_once)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    """Exits when the parent dies. A forked worker is not told of that, and would keep the port that resuming needs."""
    parent = multiprocessing.parent_process()
    while parent is not None and os.getppid() == parent.pid:
        time.sleep(0.2)
    os._exit(1)
