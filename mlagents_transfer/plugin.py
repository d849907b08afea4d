"""The entry points that mlagents-learn loads."""

import sys
from pathlib import Path

from mlagents.trainers.settings import RunOptions
from mlagents.trainers.stats import StatsWriter

from mlagents_transfer.errors import Refusal
from mlagents_transfer.settings import TransferSettings
from mlagents_transfer.training.checks import host_errors
from mlagents_transfer.training.checks.typed_config import read_config
from mlagents_transfer.training.host import launch
from mlagents_transfer.training.host.ending import ending, exit_at_once
from mlagents_transfer.training.host.environment import connect_through_ours, stated_channels
from mlagents_transfer.training.host.interrupts import look_after_workers
from mlagents_transfer.training.host.lessons import LessonCarrier
from mlagents_transfer.training.host.run_lock import run_lock
from mlagents_transfer.training.self_play.ghost import wrap_ours_in_leagues
from mlagents_transfer.training.trainer import TransferTrainer
from mlagents_transfer.training.trainers import (
    DQNTransferTrainer,
    POCATransferTrainer,
    PPOTransferTrainer,
    SACTransferTrainer,
)

TRAINERS: list[type[TransferTrainer]] = [
    PPOTransferTrainer,
    SACTransferTrainer,
    DQNTransferTrainer,
    POCATransferTrainer,
]


def trainer_types() -> tuple[dict[str, type], dict[str, type]]:
    settings: dict[str, type] = {trainer.name: trainer.settings_class for trainer in TRAINERS}
    host_errors.install(settings)
    wrap_ours_in_leagues()
    return {trainer.name: trainer for trainer in TRAINERS}, settings


def stats_writers(options: RunOptions) -> list[StatsWriter]:
    """Prepares the run, since this is the only plugin hook that sees the command line and the curriculum."""
    run, every = Path(options.checkpoint_settings.write_path), [options.default_settings, *options.behaviors.values()]
    is_ours = any(each and isinstance(each.hyperparameters, TransferSettings) for each in every)
    if is_ours:
        _claim(run)
    launch.remember(options, read_config())
    watcher = ending.watch(run)
    if is_ours:
        launch.keep_source(options)
        connect_through_ours(stated_channels(options))
        look_after_workers()
    return [LessonCarrier(options), watcher]


def _claim(run: Path) -> None:
    try:
        run_lock.take(run)
    except Refusal as refusal:  # ML-Agents would swallow it, start the game, and overwrite the other run's logs.
        print(refusal.code, file=sys.stderr)
        exit_at_once()
