"""Lets the trainers work while the game computes its next step, instead of taking turns with it.

It needs no thread: the work runs after the actions have been sent, and before the game's answer is read. A run is
therefore as repeatable as without it, however long the game takes.
"""

import gc
from collections import deque
from collections.abc import Callable
from typing import Any

from mlagents.trainers.subprocess_env_manager import SubprocessEnvManager
from mlagents_envs.timers import hierarchical_timer


class Overlap:
    def __init__(self) -> None:
        self._deferred: deque[Callable[[], None]] | None = None

    def begin(self) -> None:
        """The caller promises to call `work` at each step of the game. Until then, no work is deferred."""
        self._deferred = deque()

    def defer(self, work: Callable[[], None]) -> None:
        if self._deferred is None:
            work()
        else:
            self._deferred.append(work)

    def work(self) -> None:
        while self._deferred:
            with hierarchical_timer("trainer_advance"):
                self._deferred.popleft()()


overlap = Overlap()


class OverlappingEnvManager(SubprocessEnvManager):
    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        overlap.begin()
        gc.freeze()  # A full garbage collection would else walk all of torch's objects, while the game waits.

    def _queue_steps(self) -> None:
        super()._queue_steps()
        overlap.work()
        # ML-Agents would spin until the answer comes, and take a core from the game. A queue has no public way to wait.
        self.step_queue._reader.poll(None)
