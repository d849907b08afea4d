"""Times the parts of a trainer, ours or stock, while it runs in the host's loop."""

import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil
from mlagents.trainers.settings import deep_update_dict

from benchmarks.support.common import steady_config
from benchmarks.support.in_process import train
from benchmarks.support.sweeping import CountingWorld
from mlagents_transfer.training.trainer import TransferTrainer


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


@dataclass(frozen=True)
class Times:
    update: float  # seconds for one, with the drawing of its batch
    step: float  # for each agent's step: acting, and all of the trainer's work but the updates
    whole: float  # for each agent's step, with the updates
    megabytes: float  # that the process has grown by since the first step


class _Stopwatch:
    """Serves as `until`."""

    def __init__(self, world: CountingWorld, first: int, last: int) -> None:
        self._world, self._first, self._last = world, first, last
        self.seconds: dict[str, float] = defaultdict(float)
        self.calls: Counter[str] = Counter()
        self._began: int | None = None
        self._memory = self.steps = self.growth = 0

    def __call__(self, trainer: Any) -> bool:
        self._memory = self._memory or psutil.Process().memory_info().rss
        if self._began is None and self._world.steps >= self._first:
            self._began = self._world.steps
            watched = {
                trainer: ("_advance" if isinstance(trainer, TransferTrainer) else "advance", "_update_policy"),
                trainer.optimizer: ("update",),
                trainer.policy: ("get_action",),
            }
            for owner, names in watched.items():
                for name in names:
                    setattr(owner, name, self._timed(name.lstrip("_"), getattr(owner, name)))
        if self._began is not None and self._world.steps >= self._last:
            self.steps, self.growth = self._world.steps - self._began, psutil.Process().memory_info().rss - self._memory
        return bool(self.steps)

    def _timed(self, name: str, method: Callable[..., Any]) -> Callable[..., Any]:
        def timed(*arguments: Any) -> Any:
            started = time.perf_counter()
            result = method(*arguments)
            self.seconds[name] += time.perf_counter() - started
            self.calls[name] += 1
            return result

        return timed


def time_trainer(
    config: dict[str, Any],
    game: str,
    sensors: str,
    first: int,
    last: int,
    agents: int | None = None,
    team_size: int | None = None,
) -> Times:
    """Between these two steps."""
    watch = _Stopwatch(world := CountingWorld(game, sensors, agents, team_size=team_size), first, last)
    with tempfile.TemporaryDirectory() as results:
        train(Path(results), "run", config, world=world, until=watch)
    updating, whole = watch.seconds["update_policy"], watch.seconds["advance"] + watch.seconds["get_action"]
    return Times(
        updating / watch.calls["update"], (whole - updating) / watch.steps, whole / watch.steps, watch.growth / 1e6
    )
