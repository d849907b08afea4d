"""Synchronises the two threads of `threaded: true`, where ML-Agents acts in one and trains in the other."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from mlagents.trainers.agent_processor import AgentManagerQueue

from mlagents_transfer.training.host import device

LONGEST_NAP = 0.02  # seconds


def drain(queues: Sequence[AgentManagerQueue]) -> list[Any]:
    """Takes what the queues hold now. Under `threaded`, more may keep coming."""
    return [queue.get_nowait() for queue in queues for _ in range(queue.qsize())]


class Threads:
    def __init__(self) -> None:
        self.acting = threading.RLock()  # held while acting, and while changing any state other than the weights
        self.is_closed = False
        self._training = threading.Lock()
        self._acted = threading.Event()
        self._failure: BaseException | None = None

    def train(self, work: Callable[[], None], queues: Sequence[AgentManagerQueue]) -> None:
        """Runs one training iteration. The thread must survive errors, or the game would block on a full queue."""
        if all(queue.empty() for queue in queues):
            self._acted.wait(LONGEST_NAP)
            self._acted.clear()
        with self._training:
            if self.is_closed:
                drain(queues)
                return
            try:
                with device.in_another_thread():
                    work()
            except BaseException as error:
                self._failure, self.is_closed = error, True

    def before_acting(self) -> None:
        self._acted.set()
        if failure := self.take_failure():
            raise failure

    def take_failure(self) -> BaseException | None:
        failure = self._failure
        if failure is not None:
            self._failure = None
        return failure

    @contextmanager
    def paused(self) -> Iterator[None]:
        with self._training, self.acting:
            yield

    def close(self) -> None:
        """Waits for the update in progress. ML-Agents waits only a second, and would then save in the middle of it."""
        self.is_closed = True
        with self._training:
            pass
