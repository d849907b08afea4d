"""Transfers on a shipped config, and the agents that they train."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from mlagents.trainers.settings import deep_update_dict

from benchmarks.support.common import steady_config
from benchmarks.support.in_process import train
from mlagents_transfer.cli.scores import SCORING_SEED
from mlagents_transfer.player.scoring import play_episodes
from mlagents_transfer.player.world import Rules, World
from mlagents_transfer.storage.onnx.run import OnnxPolicy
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


@dataclass(frozen=True)
class Agent:
    game: str
    sensors: str
    actions: str = "usual"
    rules: Rules = field(default_factory=Rules)

    def but(self, **edits):
        return replace(self, **edits)

    def world(self, seed, agents=None):
        return World(self.game, self.sensors, agents, seed, self.actions, self.rules)

    def score(self, model):
        """At the agent's own pace, but by the game's usual rewards and length, so that scores can be compared."""
        world = self.but(rules=Rules(pace=self.rules.pace)).world(SCORING_SEED, 200)
        return float(play_episodes(world, OnnxPolicy(model)).mean())
