"""Makes a run from recordings alone: an ONNX file, and a checkpoint that a later run can start from."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import torch
from mlagents.plugins.trainer_type import register_trainer_plugins
from mlagents.trainers.cli_utils import load_config
from mlagents.trainers.settings import RunOptions, TrainerSettings

from mlagents_transfer.cli.command import writing
from mlagents_transfer.cli.imitate.cloning import clone
from mlagents_transfer.cli.imitate.episodes import episodes_of
from mlagents_transfer.cli.learn import shipped_file
from mlagents_transfer.errors import Refusal
from mlagents_transfer.experience.chunk import LONGEST_CHUNK
from mlagents_transfer.experience.rollout import Rollout
from mlagents_transfer.paths import find_path
from mlagents_transfer.plugin import TRAINERS
from mlagents_transfer.storage.behavior_folder import BehaviorFolder, check_name
from mlagents_transfer.storage.demo_file import first_header
from mlagents_transfer.storage.onnx.export import export_onnx
from mlagents_transfer.training.host.run_lock import RunLock
from mlagents_transfer.training.run_setup import run_builder
from mlagents_transfer.training.signals.demonstrations import Demonstrations, demo_files
from mlagents_transfer.transfer.controller import TransferController
from mlagents_transfer.transfer.matching.teacher_sensors import split_sensors

HELD_OUT_EVERY = 7  # episodes
FEWEST_STEPS = 20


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
    header = first_header(demo_files(str(demos), f"'{demos}'"))
    check_name(behavior := behavior or header.behavior)
    folder = BehaviorFolder(Path(results_dir, run_id, behavior), behavior)
    if folder.run.exists() and not force:
        raise Refusal(f"The run {folder.run} exists already. Choose another --run-id, or replace it with --force.")
    settings = _settings(config, behavior)
    options, (trainer,) = settings.hyperparameters, (each for each in TRAINERS if each.name == settings.trainer_type)
    trainer.optimizer_class.check_actions(behavior, header.actions)
    sensors = split_sensors(header.sensors, None, channels_last=options.channels_last is not False)
    recordings = Demonstrations.find(str(demos), sensors, header.actions, is_in_config=False)

    torch.manual_seed(seed)
    builder = run_builder(behavior, sensors, header.actions, settings, trainer.optimizer_class, seed, trains=False)
    (controller := TransferController(builder, lambda graph: folder.export)).start(None)
    graph, blueprint = controller.run.graph, controller.run.graph.blueprint
    learnt, held_out = (Rollout(blueprint.spec, blueprint.sizes.memory_size, 1) for _ in range(2))
    episodes = list(episodes_of(recordings, blueprint.sizes.memory_size))
    if sum(map(len, episodes)) < FEWEST_STEPS:
        raise Refusal(f"'{demos}' holds fewer than {FEWEST_STEPS} steps, which is too few to learn from. Record more.")
    is_one = len(episodes) == 1
    if is_one:
        split = len(episodes[0]) * (HELD_OUT_EVERY - 1) // HELD_OUT_EVERY
        episodes = [episodes[0].cut(0, split), episodes[0].cut(split, len(episodes[0]))]
    for number, episode in enumerate(episodes):
        (held_out if number % HELD_OUT_EVERY == 1 else learnt).add(episode)
        graph.encoder.record(episode.observations)
        for first in range(0, len(episode), LONGEST_CHUNK):  # A later transfer compares the game's sensors with these.
            controller.run.recent.observe(episode.cut(first, first + LONGEST_CHUNK))
    graph.encoder.refresh()

    with writing(folder.export, "--results-dir"):
        (lock := RunLock()).take(folder.run)
        try:
            length = controller.run.optimizer.sequence_length
            errors = clone(graph, learnt, held_out, length, np.random.default_rng(seed), tell)
            folder.save(controller.manifest(0, None, {}), controller.parts(), export_onnx(graph), keep=1)
            folder.remove_best()
        finally:
            lock.release()
    held_out_episodes = 0 if is_one else len(episodes[1::HELD_OUT_EVERY])
    return Imitation(str(folder.export), str(folder.run), behavior, learnt.steps, held_out_episodes, **asdict(errors))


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
