"""Under `threaded`, the host acts in one thread and trains in another."""

import threading
from collections.abc import Callable, Sequence

from mlagents.trainers.agent_processor import AgentManagerQueue

from mlagents_transfer.training.host import device

LONGEST_NAP = 0.02  # seconds


def drain(queues: Sequence[AgentManagerQueue]) -> None:
    for queue in queues:
        while not queue.empty():
            queue.get_nowait()


class Threads:
    def __init__(self) -> None:
        self.acting = threading.RLock()  # held to act, and to change anything but weights
        self.is_closed = False
        self._training = threading.Lock()
        self._acted = threading.Event()
        self._failure: BaseException | None = None

    def train(self, work: Callable[[], None], queues: Sequence[AgentManagerQueue]) -> None:
        """One turn of the trainer's thread. It must outlive an error, or the game would wait for room in a queue."""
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

    def close(self) -> None:
        """The host waits a second for the thread, and then saves whatever it is in the middle of."""
        self.is_closed = True
        with self._training:
            pass
