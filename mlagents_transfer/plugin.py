"""The entry points that mlagents-learn loads."""

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mlagents.trainers import learn
from mlagents.trainers.settings import RunOptions
from mlagents.trainers.stats import StatsWriter

from mlagents_transfer.errors import Refusal
from mlagents_transfer.storage.overwriting import files_of_run, holds_ours
from mlagents_transfer.training.checks import host_errors
from mlagents_transfer.training.checks.resuming import refuse_stock_trainers
from mlagents_transfer.training.checks.typed_config import read_config
from mlagents_transfer.training.connection import port
from mlagents_transfer.training.connection.rebinding import connect_through_ours, listen_where_stated
from mlagents_transfer.training.host import launch
from mlagents_transfer.training.host.ending import ending, exit_at_once
from mlagents_transfer.training.host.environment import stated_channels
from mlagents_transfer.training.host.interrupts import look_after_workers
from mlagents_transfer.training.host.lessons import LessonCarrier
from mlagents_transfer.training.host.run_lock import run_lock
from mlagents_transfer.training.host.transcript import transcript
from mlagents_transfer.training.progress.measures import accept_our_measures, measures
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
    accept_our_measures()
    vars(learn)["setup_init_path"] = launch.set_init_paths
    return {trainer.name: trainer for trainer in TRAINERS}, settings


def stats_writers(options: RunOptions) -> list[StatsWriter]:
    """This is the only plugin hook that sees the command line and the curriculum."""
    try:
        return prepare(options, read_config())
    except Refusal as refusal:  # ML-Agents would swallow it, start the game, and overwrite the run's logs.
        print(refusal.code, file=sys.stderr)
        ending.settle()
        exit_at_once()


def prepare(options: RunOptions, config: Mapping[str, Any]) -> list[StatsWriter]:
    """`config` is the raw YAML. A run of ML-Agents' own trainers is changed only where it would harm one of ours."""
    checkpoints, is_ours = options.checkpoint_settings, launch.has_our_trainer(options)
    run = Path(checkpoints.write_path)
    if is_ours:
        run_lock.take(run)
        transcript.listen()
    launch.remember(options, config)
    is_overwritten = not (checkpoints.resume or checkpoints.inference or launch.has_source_inside(run))
    earlier = files_of_run(run) if is_overwritten and (is_ours or holds_ours(run)) else []
    ending.watch(run, checkpoints.resume, checkpoints.inference, earlier)
    with ending.refusing():
        port.addresses()
        refuse_stock_trainers(options)
    if is_ours:
        if not ending.is_watching:
            launch.keep_source(options)
        connect_through_ours(stated_channels(options))
        look_after_workers()
    elif port.stated_address():
        listen_where_stated()
    measures.begin(options)
    return [LessonCarrier(options), measures, ending]
