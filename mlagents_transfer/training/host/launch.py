"""Keeps what ML-Agents does not pass to a trainer: the command line, and the other behaviours' settings."""

import argparse
import contextlib
import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import attr
import yaml
from mlagents.trainers.cli_utils import DetectDefault
from mlagents.trainers.directory_utils import setup_init_path
from mlagents.trainers.settings import ConstantSettings, NetworkSettings, RunOptions, TrainerSettings
from mlagents_envs.logging_util import get_logger

from mlagents_transfer.errors import Refusal
from mlagents_transfer.settings import TransferSettings
from mlagents_transfer.spec import AgentSpec
from mlagents_transfer.storage import atomic, host_logs
from mlagents_transfer.storage.behavior_folder import BEST, BehaviorFolder
from mlagents_transfer.storage.checkpoint import Checkpoint
from mlagents_transfer.storage.host_logs import SOURCE_NOTE
from mlagents_transfer.storage.lineage import earlier_runs, forerunner_with, is_whole_run, starting_point
from mlagents_transfer.storage.locate import NoSuchBehavior, Source, existing_source
from mlagents_transfer.storage.stock_run import HOST_MARKER
from mlagents_transfer.training.checks import typed_config
from mlagents_transfer.training.checks.refusals import refusals
from mlagents_transfer.training.checks.retry import OwnSource

logger = get_logger(__name__)


@dataclass
class _Launch:
    options: RunOptions = field(default_factory=RunOptions)
    config: Mapping[str, Any] = field(default_factory=dict)  # the raw YAML, before ML-Agents converts it
    connected: set[str] = field(default_factory=set)  # the behaviours that have a trainer of ours
    appeared: set[str] = field(default_factory=set)  # the behaviours that the game has shown
    kept: set[str] = field(default_factory=set)  # those that have keep_as_shipped
    has_ignored_deterministic: bool = False
    first_source: str | None = None  # under --resume, the --initialize-from that the run was started with

    @property
    def behaviors(self) -> set[str]:
        """Returns the game's known behaviours. Stock trainers do not register here, so theirs come from the config."""
        named = self.options.behaviors.items()
        return self.connected | {name for name, each in named if not isinstance(each.hyperparameters, TransferSettings)}


_launch = _Launch()


def remember(options: RunOptions, config: Mapping[str, Any]) -> None:
    _launch.options, _launch.config, _launch.connected = options, config, set()
    _launch.appeared, _launch.kept, _launch.has_ignored_deterministic = set(), set(), False
    refusals.begin()


def every_settings(options: RunOptions) -> list[TrainerSettings]:
    return [each for each in (options.default_settings, *options.behaviors.values()) if each is not None]


def has_our_trainer(options: RunOptions) -> bool:
    return any(isinstance(each.hyperparameters, TransferSettings) for each in every_settings(options))


def learns_to_adapt() -> bool:
    options = _launch.options
    is_asked = any(getattr(each.hyperparameters, "meta_learning", False) for each in every_settings(options))
    return is_asked and not options.checkpoint_settings.inference


def samples_parameters() -> bool:
    curricula = (_launch.options.environment_parameters or {}).values()
    return any(not isinstance(lesson.value, ConstantSettings) for each in curricula for lesson in each.curriculum)


def run_folder() -> Path:
    return Path(_launch.options.checkpoint_settings.write_path)


def note_appeared(behavior: str) -> None:
    _launch.appeared.add(behavior)


def note_kept(behavior: str) -> None:
    _launch.kept.add(behavior)


def are_all_kept(behaviors: set[str]) -> bool:
    return behaviors <= _launch.kept


def is_in_use(behavior: str) -> bool:
    """Whether the game has shown the behaviour, or the config names it."""
    return behavior in _launch.appeared or behavior in map(str, _launch.config.get("behaviors") or ())


def configuration() -> bytes:
    """Returns what ML-Agents will write to configuration.yaml when the run ends."""
    return yaml.dump(_launch.options.as_dict(), sort_keys=False).encode()


def keep_source(options: RunOptions) -> None:
    """Saves --initialize-from, since ML-Agents drops it on --resume and a behaviour with no checkpoint needs it."""
    checkpoints, _launch.first_source = options.checkpoint_settings, None
    note = Path(checkpoints.write_path, SOURCE_NOTE)
    with contextlib.suppress(OSError, ValueError, LookupError):
        if checkpoints.resume:
            named = _typed_source() or json.loads(note.read_bytes())["initialize_from"]
            _launch.first_source = os.path.join(checkpoints.results_dir, named)
        elif checkpoints.initialize_from:
            atomic.write_file(note, json.dumps({"initialize_from": checkpoints.initialize_from}).encode())
        else:
            note.unlink()


def _typed_source() -> str | None:
    parser = argparse.ArgumentParser(add_help=False)
    parser.add_argument("--initialize-from")
    return parser.parse_known_args()[0].initialize_from if "initialize_from" in DetectDefault.non_default_args else None


def connect(behavior: str, settings: TrainerSettings) -> None:
    """Registers the behaviour, restores the settings that ML-Agents dropped, and validates them."""
    _launch.connected.add(behavior)
    if "deterministic" in DetectDefault.non_default_args:  # ML-Agents applies it only to named behaviours.
        settings.network_settings.deterministic = True
    typed_config.check(behavior, settings, _launch.options, _launch.config)


def acting_settings(settings: TrainerSettings, trains: bool) -> NetworkSettings:
    """An agent that always takes its likeliest action explores nothing, and its score is not its export's."""
    if not (trains and settings.network_settings.deterministic):
        return settings.network_settings
    if not _launch.has_ignored_deterministic:
        _launch.has_ignored_deterministic = True
        logger.warning(
            "Training samples its actions in spite of `deterministic`, since an agent learns only by trying things. To "
            "see it play without that, add --resume --inference, or tick Deterministic Inference in your game."
        )
    return attr.evolve(settings.network_settings, deterministic=False)


@dataclass(frozen=True)
class UnmatchedBehavior:
    """A behaviour that the source has no folder for: it was renamed, or it is new."""

    name: str
    absence: NoSuchBehavior

    @property
    def is_clearly_new(self) -> bool:
        return _launch.behaviors.issuperset(self.absence.others)

    def lone_source(self) -> Source:
        if len(self.absence.others) > 1:
            raise self.absence
        return self.absence.lone_source()

    def settle(self) -> tuple[Source | None, str]:
        """Returns the behaviour's source, or None if it is new, with an explanation for the user."""
        others = self.absence.others
        if self.is_clearly_new:
            return None, f"It is new: the old run {self.absence.run} has only {', '.join(others)}."
        if _launch.connected != {self.name}:
            raise self.absence
        note = f"{self.name} is taken to be the old run's only behaviour, {others[0]}, renamed"
        return self.lone_source(), note


def named_source(settings: TrainerSettings) -> str | list[str] | None:
    # ML-Agents turns --initialize-from into init_path for named behaviours only, and drops it for default_settings.
    from_host = settings.init_path or _launch.options.checkpoint_settings.maybe_init_path or _launch.first_source
    return from_host or settings.hyperparameters.transfer_from


def find_source(
    settings: TrainerSettings, own: BehaviorFolder
) -> Source | dict[str, Source] | UnmatchedBehavior | None:
    named, from_config = named_source(settings), settings.hyperparameters.transfer_from
    if from_config and named != from_config:
        logger.warning(f"`transfer_from: {from_config}` is not used: --initialize-from and init_path win over it.")
    as_shipped = settings.hyperparameters.keep_as_shipped
    if isinstance(named, list):
        return find_all(named, own, as_shipped)
    return _located(named, own, as_shipped) if named else None


def find_all(names: Iterable[str], own: BehaviorFolder, as_shipped: bool) -> dict[str, Source]:
    """Each kind of enemy has a behaviour name of its own, so a run's only behaviour is the one that is meant."""
    found = {name: _located(name, own, as_shipped) for name in names}
    return {name: each.lone_source() if isinstance(each, UnmatchedBehavior) else each for name, each in found.items()}


def _located(named: str, own: BehaviorFolder, as_shipped: bool) -> Source | UnmatchedBehavior:
    results = Path(_launch.options.checkpoint_settings.results_dir)
    try:
        source = starting_point(named, own.behavior, results, as_shipped)
    except NoSuchBehavior as absence:
        _refuse_own(absence.run, own)
        if (earlier := forerunner_with(own.behavior, absence.run)) is None or _lies_in(earlier, own.run):
            return UnmatchedBehavior(own.behavior, absence)
        logger.info(f"{absence.run.name} has no model of {own.behavior}, so it goes on from {earlier.name}.")
        source = starting_point(str(earlier), own.behavior, results, as_shipped)
    _refuse_own(source.path, own)
    if not as_shipped and source.path.stem.endswith(f"-{BEST}") and is_whole_run(named, results):
        logger.info(f"{own.behavior} takes the best model of {named}, since its newest was clearly worse.")
    return source


def set_init_paths(behaviors: dict[str, TrainerSettings], init_dir: str) -> None:
    """Stands in for ML-Agents' function, which refuses a named behaviour that only an earlier version had."""
    for name, settings in behaviors.items():
        is_absent = settings.init_path is None and not Path(init_dir, name).exists()
        if is_absent and isinstance(settings.hyperparameters, TransferSettings):
            earlier = forerunner_with(name, Path(init_dir))
            settings.init_path = earlier and str(earlier / name / HOST_MARKER)
    setup_init_path(behaviors, init_dir)


def tell_of_exact_fit(source: Checkpoint, spec: AgentSpec) -> None:
    """An edit may undo an earlier one. A run from before that still has what the runs in between have lost."""
    behavior = source.manifest.behavior
    for run in earlier_runs(host_logs.run_folder(source)) if source.manifest.blueprint.spec != spec else ():
        with contextlib.suppress(Refusal):
            if (saved := BehaviorFolder(run / behavior, behavior).newest()) and saved.manifest.blueprint.spec == spec:
                logger.info(
                    f"The earlier run {run.name} has exactly {behavior}'s sensors and actions of today. If you have "
                    f"undone an edit, `--initialize-from={run.name}` may keep more of the skill."
                )
                return


def _refuse_own(source: Path, own: BehaviorFolder) -> None:
    """Refuses a source anywhere inside this run's folder, since all its behaviours are about to be overwritten."""
    if _lies_in(source, own.run):
        raise OwnSource("A run cannot be its own source. Give this one a new --run-id, or continue it with --resume.")


def has_source_inside(run: Path) -> bool:
    """Whether any behaviour is to start from this run. It is refused when it appears, and must then lose nothing."""
    options = _launch.options
    named = [each.init_path or getattr(each.hyperparameters, "transfer_from", None) for each in every_settings(options)]
    named += [getattr(each.hyperparameters, "opponents", None) for each in every_settings(options)]
    named = [source for each in named for source in (each if isinstance(each, list) else [each])]
    for source in filter(None, [options.checkpoint_settings.maybe_init_path, *named]):
        with contextlib.suppress(Refusal):
            if _lies_in(existing_source(source, Path(options.checkpoint_settings.results_dir)), run):
                return True
    return False


def _lies_in(source: Path, run: Path) -> bool:
    source = source.resolve()
    return run.is_dir() and any(folder.samefile(run) for folder in (source, *source.parents))
