"""Finds neighbouring free ports, since ML-Agents gives each copy of a build the next one."""

import contextlib
import random
import socket
import threading
from collections.abc import Iterator

from mlagents_transfer.errors import Refusal

PORTS_PER_RUN = 64  # one for each of --num-envs
FIRST_PORTS = range(20_000, 32_000, PORTS_PER_RUN)  # below the operating system's ephemeral ports
LAST_PORT = 65_535

_taken: set[int] = set()
_taking = threading.Lock()


@contextlib.contextmanager
def reserved_ports(base_port: int | None = None) -> Iterator[int]:
    """Yields the first of a block. Without a `base_port` it is chosen at random, as other programs may be choosing."""
    if base_port is None:
        firsts = random.SystemRandom().sample(FIRST_PORTS, len(FIRST_PORTS))
    else:
        firsts = list(range(base_port, LAST_PORT + 2 - PORTS_PER_RUN, PORTS_PER_RUN))
    with _taking:
        first = next((each for each in firsts if each not in _taken and _are_free(each)), None)
        if first is None:
            raise Refusal(f"There are not {PORTS_PER_RUN} free ports in a row. Give a lower --base-port.")
        _taken.add(first)
    try:
        yield first
    finally:
        _taken.discard(first)


def _are_free(first: int) -> bool:
    try:
        for port in range(first, first + PORTS_PER_RUN):
            with socket.socket() as probe:
                probe.bind(("127.0.0.1", port))
    except OSError:
        return False
    return True
