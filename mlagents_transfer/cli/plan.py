"""mlagents-transfer plan"""

import argparse
import logging
from dataclasses import asdict
from pathlib import Path
from typing import Any

from mlagents.trainers.env_manager import EnvManager
from mlagents.trainers.environment_parameter_manager import EnvironmentParameterManager
from mlagents.trainers.learn import parse_command_line
from mlagents.trainers.settings import RunOptions
from mlagents.trainers.stats import StatsReporter
from mlagents.trainers.trainer import TrainerFactory
from mlagents.trainers.trainer_controller import TrainerController
from mlagents_envs import logging_util

from mlagents_transfer import plugin
from mlagents_transfer.cli.command import add_results_dir
from mlagents_transfer.cli.connection import GameOptions, add_game_arguments, environment_factory, host_flags
from mlagents_transfer.cli.report import Report
from mlagents_transfer.errors import Refusal
from mlagents_transfer.paths import find_path
from mlagents_transfer.storage.locate import behaviors_in, existing_source
from mlagents_transfer.training.checks.retry import Retry
from mlagents_transfer.training.checks.typed_config import read_config
from mlagents_transfer.training.connection.manager import GameManager
from mlagents_transfer.training.host.launch import every_settings, has_our_trainer
from mlagents_transfer.training.shipped.kept import KeptTrainer
from mlagents_transfer.training.trainer import TransferTrainer

FEWEST_EXCHANGES = 20  # so that a behaviour that decides less often has connected too


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", help="a run id, a run's or a behaviour's folder, a .parts folder or a model")
    parser.add_argument("config", help="the one that you would give to mlagents-learn")
    add_results_dir(parser)
    add_game_arguments(parser)


class _Rehearsal(TrainerController):
    """Runs ML-Agents' training loop, without saving, until the game's data have confirmed each behaviour's plan."""

    _exchanges = 0

    @property
    def ours(self) -> dict[str, TransferTrainer]:
        inner = {name: getattr(each, "trainer", each) for name, each in self.trainers.items()}  # self-play wraps it
        return {name: each for name, each in inner.items() if isinstance(each, TransferTrainer)}

    def _create_trainer_and_manager(self, env_manager: EnvManager, name_behavior_id: str) -> None:
        super()._create_trainer_and_manager(env_manager, name_behavior_id)
        for trainer in self.ours.values():
            trainer.saves = False

    def _not_done_training(self) -> bool:
        self._exchanges += 1
        is_open = any(each.should_still_train and not each.has_settled_plan for each in self.ours.values())
        return is_open or self._exchanges < FEWEST_EXCHANGES

    def _save_models(self) -> None:
        pass


class _Transcript(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self.messages: list[dict[str, str]] = []

    def emit(self, record: logging.LogRecord) -> None:
        self.messages.append({"level": record.levelname.lower(), "text": record.getMessage()})


def run(options: argparse.Namespace) -> Report:
    source, config = existing_source(options.source, options.results_dir).resolve(), find_path(options.config)
    if config is None or not config.is_file():
        raise Refusal(f"The config '{options.config}' is no file. Name the old run first, and then a .yaml file.")
    logging_util.set_log_level(logging_util.INFO)
    logging.getLogger("mlagents_transfer").addHandler(transcript := _Transcript())
    with host_flags(GameOptions.of(options)) as flags:
        try:
            rehearsal = _rehearse(_as_a_new_run(parse_command_line([str(config), *flags]), source))
        except Retry as refusal:  # `plan` uses no run id, so the advice on retrying with one does not apply
            raise refusal.plain from None
    plans = {name: _facts(trainer) for name, trainer in rehearsal.ours.items()}
    kept = {name for name, trainer in rehearsal.trainers.items() if isinstance(trainer, KeptTrainer)}
    stock = sorted(rehearsal.trainers.keys() - plans.keys() - kept)
    unsettled = [name for name, plan in plans.items() if not plan["is_checked"]]
    lines = [f"{name} has a stock trainer, and so no plan." for name in stock]
    lines += [
        f"The game stopped, or max_steps was reached, before the plan for {name} was checked." for name in unsettled
    ]
    planned = {Path((plan["source"] or {}).get("path") or "").parent.name for plan in plans.values()}
    absent = sorted(set(behaviors_in(source) if source.is_dir() else ()) - {*rehearsal.trainers, *planned})
    lines += [f"The old run's {name} had not appeared in the game, so nothing is said of it." for name in absent]
    lines += ["Nothing was trained or saved."]
    report = {"behaviors": plans, "stock_behaviors": stock, "messages": transcript.messages}
    return Report(report, "\n".join(lines), 1 if unsettled or not plans else 0)


def _as_a_new_run(options: RunOptions, source: Path) -> RunOptions:
    if not has_our_trainer(options):
        names = " or ".join(trainer.name for trainer in plugin.TRAINERS)
        raise Refusal(f"The config has stock trainers alone, which make no plan. Set trainer_type to {names}.")
    for settings in every_settings(options):
        settings.threaded, settings.init_path = False, None
    options.checkpoint_settings.resume, options.checkpoint_settings.initialize_from = False, str(source)
    return options


def _rehearse(options: RunOptions) -> _Rehearsal:
    seed, folder = options.env_settings.seed, options.checkpoint_settings.write_path
    for writer in plugin.prepare(options, read_config()):
        StatsReporter.add_writer(writer)
    lessons = EnvironmentParameterManager(options.environment_parameters, seed)
    trainers = TrainerFactory(options.behaviors, folder, True, False, seed, lessons)
    rehearsal = _Rehearsal(trainers, folder, options.checkpoint_settings.run_id, lessons, True, seed)
    game = GameManager(environment_factory(options), options, 1)
    try:
        rehearsal.start_learning(game)
    finally:
        game.close()
    return rehearsal


def _facts(trainer: TransferTrainer) -> dict[str, Any]:
    run, parts = trainer.run, trainer.run.graph.blueprint.own_parts
    return {
        "is_checked": trainer.has_settled_plan,
        "source": run.source,
        "method": run.plan.method,
        **asdict(run.graph.blueprint.spec),
        "teacher_sensors": [asdict(each) for each in run.game_sensors.teacher_sensors],
        "loaded": [part for part in parts if part in run.plan.loaded],
        "frozen": [part for part in parts if part not in run.plan.trainable],
        "new": [part for part in parts if part not in run.plan.loaded],
    }
