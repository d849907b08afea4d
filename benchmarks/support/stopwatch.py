"""Times the parts of a trainer, ours or stock, while it runs in the host's loop."""

import logging
import tempfile
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from mlagents.trainers.settings import deep_update_dict

from benchmarks.support.common import steady_config
from benchmarks.support.in_process import train
from mlagents_transfer.player.world import World


def config_for(trainer: str, **hyperparameters: Any) -> dict[str, Any]:
    """Ours as it is in the long run, after the probe and at the full buffer_size; or stock with the same values."""
    config = steady_config(f"{trainer.removesuffix('_transfer')}_transfer")
    settings = config["default_settings"]
    del settings["hyperparameters"]["transfer_method"]
    own = {"probe_steps": 0} if trainer.endswith("_transfer") else {}
    if trainer.startswith("sac"):  # Stock cannot follow the number of agents, as ours does by default.
        own["steps_per_update"] = 4
    changes = {"trainer_type": trainer, "checkpoint_interval": 10**9, "hyperparameters": {**own, **hyperparameters}}
    deep_update_dict(settings, changes)
    return config


class CountingWorld(World):
    """The host's own count lags by up to an episode of each agent."""

    steps = 0

    def step(self, who: np.ndarray, *actions: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        self.steps += len(who)
        return super().step(who, *actions)


def alone(measure: Callable[..., Any], *arguments: Any) -> Any:
    """Calls it in a process of its own."""
    with ProcessPoolExecutor(1, get_context("spawn"), logging.disable, (logging.WARNING,)) as pool:
        return pool.submit(measure, *arguments).result()


@contextmanager
def peak_growth() -> Iterator[list[float]]:
    """Of this process's resident memory, in MB."""
    process, done, peak = psutil.Process(), threading.Event(), [0.0]
    before = process.memory_info().rss

    def watch() -> None:
        while not done.wait(0.01):
            peak[0] = max(peak[0], (process.memory_info().rss - before) / 1e6)

    threading.Thread(target=watch, daemon=True).start()
    yield peak
    done.set()


def update_seconds(config: dict[str, Any], sensors: str, first: int, last: int) -> float:
    """Of one update on 3DBall, with the drawing of its batch, between these two steps."""
    world, is_watched = CountingWorld("3dball", sensors), False
    durations: dict[str, list[float]] = defaultdict(list)

    def watch(owner: Any, name: str) -> None:
        method = getattr(owner, name)

        def timed(*arguments: Any) -> Any:
            started, result = time.perf_counter(), method(*arguments)
            durations[name].append(time.perf_counter() - started)
            return result

        setattr(owner, name, timed)

    def is_done(trainer: Any) -> bool:
        nonlocal is_watched
        if world.steps >= first and not is_watched:
            watch(trainer, "_update_policy")
            watch(trainer.optimizer, "update")
            is_watched = True
        return world.steps >= last

    with tempfile.TemporaryDirectory() as results:
        train(Path(results), "run", config, world=world, until=is_done)
    return sum(durations["_update_policy"]) / len(durations["update"])
