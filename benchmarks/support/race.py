"""Trains, and scores an export of the agent every so often."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mlagents.trainers.settings import deep_update_dict

from benchmarks.support.common import steady_config
from benchmarks.support.in_process import train
from mlagents_transfer.player.world import World
from mlagents_transfer.storage.onnx.export import export_onnx
from mlagents_transfer.training.trainer import TransferTrainer


def run_until(
    until: Callable[[TransferTrainer], bool],
    trainer: str,
    world: World,
    seed: int,
    source: str | None,
    changes: dict[str, Any] | None = None,
) -> TransferTrainer:
    """`changes` are to the config's default_settings."""
    config = steady_config(trainer)
    deep_update_dict(config["default_settings"], changes or {})
    config["default_settings"]["hyperparameters"]["transfer_from"] = source
    with tempfile.TemporaryDirectory() as results:
        return train(Path(results), "run", config, world=world, seed=seed, until=until).trainer


@dataclass
class Trace:
    """Serves as `until`. Scores at every interval, for a span that begins at the first export."""

    score: Callable[[bytes], float]
    interval: int
    span: int
    curve: list[tuple[int, float]] = field(default_factory=list)

    def __call__(self, trainer: TransferTrainer) -> bool:
        steps = trainer.policy.decisions
        if not trainer.run.is_checked:
            return False
        if self.curve and steps < self.curve[0][0] + len(self.curve) * self.interval:
            return False
        self.curve.append((steps, self.score(export_onnx(trainer.run.graph))))
        return steps >= self.curve[0][0] + self.span
