"""Finds out how much memory this process may use."""

import contextlib
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import psutil
import torch
from mlagents.torch_utils import default_device

OWN_GROUPS, GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


@dataclass(frozen=True)
class Limit:
    owner: str  # the opening words of the message, such as "This machine has"
    total: int
    spare: int  # A run that needs more than this cannot work.
    free: int  # A run that needs more than this works only if other programs release memory.

    def __str__(self) -> str:
        return f"{self.owner} {gigabytes(self.total)} of memory, of which {gigabytes(self.free)} is free."


def gigabytes(size: int) -> str:
    return f"{size / 1e9:,.1f} GB"


def tightest_limit() -> Limit:
    machine = psutil.virtual_memory()
    limits = [Limit("This machine has", machine.total, machine.total, machine.available)]
    for owner, total, used in _linux_limits():
        spare = max(total - used, 0)
        limits.append(Limit(owner, total, spare, min(spare, machine.available)))
    return min(limits, key=lambda limit: limit.spare)


def _linux_limits() -> Iterator[tuple[str, int, int]]:
    """Yields each limit's description, its size, and how much of it this process already uses."""
    if sys.platform == "linux":
        import resource

        used = psutil.Process().memory_info()
        for total in _container_limits():
            yield "This container is limited to", total, used.rss
        for kind, flag, taken in [(resource.RLIMIT_AS, "-v", used.vms), (resource.RLIMIT_DATA, "-d", used.data)]:
            if (total := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY:
                yield f"This process is limited (ulimit {flag}) to", total, taken


def _container_limits() -> Iterator[int]:
    """Yields the memory limits of Linux cgroups, versions 1 and 2. Docker, Kubernetes and Slurm all use them."""
    try:
        memberships = [line.split(":", 2) for line in OWN_GROUPS.read_text().splitlines()]
    except OSError:
        return
    for _, controllers, group in memberships:
        if not controllers or "memory" in controllers.split(","):
            root, name = (GROUPS / "memory", "memory.limit_in_bytes") if controllers else (GROUPS, "memory.max")
            own = Path(group.lstrip("/"))
            for level in (own, *own.parents):
                with contextlib.suppress(OSError, ValueError):  # "max" stands for no limit
                    yield int((root / level / name).read_text())


def card_limit() -> Limit | None:
    """Returns the GPU's memory limit, or None for a run on the CPU."""
    if default_device().type != "cuda":
        return None
    free, total = torch.cuda.mem_get_info()
    return Limit("The graphics card has", total, total, free)
