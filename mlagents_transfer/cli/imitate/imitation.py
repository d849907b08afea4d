"""Makes a run from recordings alone: an ONNX file, and a checkpoint that a later run can start from."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
import torch
from mlagents.plugins.trainer_type import register_trainer_plugins
from mlagents.trainers.cli_utils import load_config
from mlagents.trainers.settings import RunOptions, TrainerSettings

from mlagents_transfer.cli.command import writing
from mlagents_transfer.cli.imitate.cloning import BATCH, Split, clone
from mlagents_transfer.cli.imitate.episodes import EPISODE, IS_KNOWN, chunks_of
from mlagents_transfer.cli.learn import shipped_file
from mlagents_transfer.errors import Refusal
from mlagents_transfer.experience.columns import NO_ROW, row_bytes
from mlagents_transfer.experience.rollout import Rollout
from mlagents_transfer.objectives.mode import UNKNOWN_AGE
from mlagents_transfer.paths import find_path
from mlagents_transfer.plugin import TRAINERS
from mlagents_transfer.storage.behavior_folder import BehaviorFolder, check_name, holds_files
from mlagents_transfer.storage.demo_file import DemoFolder, demo_files
from mlagents_transfer.storage.onnx.export import export_with_metadata
from mlagents_transfer.training.checks.memory_check import COPIES_WHILE_SAVING, Need, hold, needs_of_learning
from mlagents_transfer.training.checks.memory_limits import tightest_limit
from mlagents_transfer.training.host.run_lock import RunLock
from mlagents_transfer.training.recordings.take import frame_bytes, read_takes
from mlagents_transfer.training.run_setup import run_builder
from mlagents_transfer.training.signals.demonstrations import FEWER_RECORDINGS
from mlagents_transfer.transfer.controller import TransferController
from mlagents_transfer.transfer.matching.teacher_sensors import split_sensors
from mlagents_transfer.transfer.run import Run

HELD_OUT_EVERY = 7  # episodes
FEWEST_STEPS = 20
TORCH_AT_WORK = 100_000_000  # bytes that PyTorch takes for its first updates, whatever their size
NO_BETTER_THAN_BLIND = 0.95  # Choosing the best of many weights makes even a blind model's error a little under 1.


@dataclass(frozen=True)
class Imitation:
    model: str
    run: str
    behavior: str
    steps: int  # that it has learnt from
    held_out_episodes: int  # 0 if the recordings are one episode, whose end is then held out
    error: float  # on the held-out play: 0 for a perfect copy, and 1 for a model that sees nothing
    action_error: float | None
    accuracy: float | None
    warnings: list[str]


def imitate(
    demos: str | Path,
    *,
    run_id: str = "imitation",
    config: str | Path | None = None,
    behavior: str | None = None,
    seed: int = 0,
    force: bool = False,
    results_dir: str | Path = "results",
    tell: Callable[[str], None] = lambda news: None,
) -> Imitation:
    """Learns from a .demo file, or from a folder of them. It needs no game."""
    takes = DemoFolder(demo_files(str(demos), label := f"'{demos}'"), label)
    header = takes.files[0].header
    check_name(behavior := behavior or header.behavior)
    folder = BehaviorFolder(Path(results_dir, run_id, behavior), behavior)
    if holds_files(folder.run) and not force:
        raise Refusal(f"The run {folder.run} exists already. Choose another --run-id, or replace it with --force.")
    settings = _settings(config, behavior)
    options, (trainer,) = settings.hyperparameters, (each for each in TRAINERS if each.name == settings.trainer_type)
    trainer.algorithm_class.check_actions(behavior, header.actions)
    sensors = split_sensors(header.sensors, None).with_layout(options.channels_last, None)

    torch.manual_seed(seed)
    builder = run_builder(behavior, sensors, header.actions, settings, trainer.algorithm_class, seed, trains=False)
    (controller := TransferController(builder)).start(None)
    run = controller.run
    run.inherited_steps = UNKNOWN_AGE
    _check_memory(takes, run)
    play = _read(takes, run, tell)
    split, held_out_episodes = _split(play)
    learnt, held_out = (int(play[IS_KNOWN][each].sum()) for each in split)
    if learnt + held_out < FEWEST_STEPS or not (learnt and held_out):
        raise Refusal(f"{label} holds only {learnt + held_out} steps, which is too few to learn from. Record more.")

    with writing(folder.export, "--results-dir"):
        (lock := RunLock()).take(folder.run)
        try:
            errors = clone(
                run.graph, play, split, run.optimizer.algorithm.sequence_length, np.random.default_rng(seed), tell
            )
            manifest = replace(controller.manifest(0, None, {}), run_id=folder.run.name)
            folder.save(manifest, controller.parts(), export_with_metadata(run.graph, manifest), keep=1)
            folder.remove_best()
        finally:
            lock.release()
    warnings = [_why_blind(play, run)] if errors.error >= NO_BETTER_THAN_BLIND else []
    places = str(folder.export), str(folder.run), behavior
    return Imitation(*places, learnt, held_out_episodes, **asdict(errors), warnings=warnings)


def _check_memory(takes: DemoFolder, run: Run) -> None:
    blueprint, records = run.graph.blueprint, sum(map(len, takes.files))
    sizes = [frame_bytes(each, run.game_sensors) for each in takes.files]
    row = row_bytes(blueprint.spec, blueprint.sizes.memory_size)
    needs = [
        Need(f"{records:,} recorded steps", max(sum(sizes), records * row)),
        Need("reading the largest file", max(sizes)),
        Need("saving the run", COPIES_WHILE_SAVING * min(run.recent.capacity, records) * row),
        Need("PyTorch", TORCH_AT_WORK),
        *needs_of_learning(blueprint, BATCH),
    ]
    hold(f"Learning from {takes.label}", needs, tightest_limit(), FEWER_RECORDINGS)


def _read(takes: DemoFolder, run: Run, tell: Callable[[str], None]) -> Rollout:
    """Also shows the frames to the normalisers, and keeps a few that a later transfer compares the game's with."""
    blueprint, episodes = run.graph.blueprint, 0
    play = Rollout(blueprint.spec, blueprint.sizes.memory_size, 1 + sum(map(len, takes.files)))
    play.keep_extras([IS_KNOWN, EPISODE])
    for take in read_takes(takes, run.game_sensors, blueprint.spec.actions, tell):
        for chunk in chunks_of(take, blueprint, episodes):
            play.add(chunk)
            run.recent.observe(chunk)
        episodes += len(take.episodes)
    # The normalisers go by the newest frames, so they get them shuffled.
    for rows in np.array_split(np.random.default_rng(0).permutation(play.rows), 1 + play.rows // BATCH):
        run.graph.encoder.record([each.numpy(force=True) for each in play.observations(rows)])
    run.graph.encoder.refresh()
    return play


def _split(play: Rollout) -> tuple[Split, int]:
    """Also returns the number of held-out episodes. Of a lone episode, the end is cut off and held out."""
    episodes = np.unique(play[EPISODE][(play["next"] != NO_ROW) & (play[IS_KNOWN] > 0)])
    is_held_out = np.isin(play[EPISODE], held_out := episodes[1::HELD_OUT_EVERY])
    if not len(held_out):
        is_held_out = np.arange(play.rows) > (cut := play.rows * (HELD_OUT_EVERY - 1) // HELD_OUT_EVERY)
        play["next"][cut] = NO_ROW
    is_step = play["next"] != NO_ROW
    return Split(is_step & ~is_held_out, is_step & is_held_out), len(held_out)


def _why_blind(play: Rollout, run: Run) -> str:
    frames = {str(each): play[f"obs_{index}"] for index, each in enumerate(run.graph.blueprint.spec.sensors)}
    constant = [name for name, each in frames.items() if each.size and (each.min(axis=0) == each.max(axis=0)).all()]
    cause = (
        f"Nothing ever changes in {' or in '.join(constant)}. Mend that in the game, and record again."
        if constant
        else "Its sensors may not show what you went by as you played. Add a sensor or `memory`, or record more."
    )
    return f"The model is no better than one that sees nothing. {cause}"


def _settings(config: str | Path | None, behavior: str) -> TrainerSettings:
    file = shipped_file(TRAINERS[0].name) if config is None else find_path(str(config))
    if file is None or not file.is_file():
        raise Refusal(f"The config '{config}' is no file. Name a .yaml file, or leave out --config.")
    register_trainer_plugins()
    TrainerSettings.default_override = None
    options = RunOptions.from_dict(load_config(str(file)))
    lone = next(iter(options.behaviors.values())) if len(options.behaviors) == 1 else None
    settings = options.behaviors.get(behavior) or options.default_settings or lone
    if settings is None or settings.trainer_type not in [each.name for each in TRAINERS]:
        raise Refusal(
            f"{file} gives {behavior} no trainer of ours. Convert it with `mlagents-transfer init`, or name the "
            "behaviour with --behavior."
        )
    return settings
