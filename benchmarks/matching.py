"""How often the columns of a randomly edited vector are found with no sensor_map. Nothing is timed."""

import argparse
import logging
import re
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from logging.handlers import BufferingHandler
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from benchmarks.support.common import exporting_config, parse_arguments, print_table
from benchmarks.support.in_process import train
from benchmarks.support.jobs import measure_all
from benchmarks.support.race import run_until
from benchmarks.support.sources import PPO
from mlagents_transfer import converters
from mlagents_transfer.errors import Refusal
from mlagents_transfer.player.world import Rules, World
from mlagents_transfer.training.trainer import TransferTrainer
from mlagents_transfer.transfer.matching.map_lines import entry_for

GAMES = [("3dball", "more_state"), ("3dball", "mixed"), ("hybrid_collector", "more_state"), ("grid", "more_state")]
EDITS = {"inserted": (2, 0), "removed": (0, 2), "both": (2, 1), "swapped for another": (1, 1), "none": (0, 0)}
SETTINGS = {"as it was": (None, 1.0), "one agent": (1, 1.0), "slower pace": (None, 1.4)}
SOURCE_STEPS, PROBE_STEPS = 6000, 3000
VERDICTS = [
    "right",
    "right, with a warning",
    "refused, right map",
    "refused, wrong map",
    "wrong, with a warning",
    "wrong",
]


@contextmanager
def warnings_heard() -> Iterator[list[logging.LogRecord]]:
    handler, logger = BufferingHandler(1000), logging.getLogger("mlagents_transfer")
    handler.setLevel(logging.WARNING)
    logging.disable(logging.INFO)
    logger.addHandler(handler)
    try:
        yield handler.buffer
    finally:
        logger.removeHandler(handler)


def verdict(source: str, world: World, seed: int, origins: list[int | None], old_width: int) -> str:
    found = []

    def is_settled(trainer: TransferTrainer) -> bool:
        if trainer.run.is_checked and trainer.run.plan.sent:
            found.append(trainer.run.plan.sent.matches[0].columns)
        return bool(found)

    with warnings_heard() as warnings:
        try:
            # A frozen encoder is not refitted, which has no bearing on the map.
            run_until(is_settled, PPO, world, seed, source, {"hyperparameters": {"train_encoder": False}})
        except Refusal as refusal:
            line = re.findall("`(sensor_map: .*)`", str(refusal))[-1]
            (offered,) = converters.sensor_map(yaml.safe_load(line)["sensor_map"]).values()
            return f"refused, {'right' if offered == entry_for(offered['from'], origins, old_width) else 'wrong'} map"
    return ("right" if list(found[0] or ()) == origins else "wrong") + ", with a warning" * bool(warnings)


def random_edits(results: Path, seed: int, game: str, sensors: str, setting: str) -> dict[str, Any]:
    """The source lacks two of the set's columns. Each edit puts some of those back, and takes others out."""
    rng, (agents, pace) = np.random.default_rng([seed, len(game), len(setting)]), SETTINGS[setting]
    spare, old = np.split(rng.permutation(World(game, sensors).spec.sensors[0].size), [2])

    def world(columns: list[int], seed: int, pace: float = 1.0) -> World:
        return World(game, f"{sensors}:keep={'+'.join(map(str, columns))}", agents, seed, rules=Rules(pace=pace))

    config = exporting_config(PPO, SOURCE_STEPS, SOURCE_STEPS)
    config["default_settings"]["hyperparameters"]["probe_steps"] = PROBE_STEPS
    verdicts, olds = {}, sorted(old.tolist())
    with tempfile.TemporaryDirectory() as folder:
        source = str(train(Path(folder), "source", config, world=world(olds, seed), seed=seed).folder.path)
        for edit, (inserted, removed) in EDITS.items():
            news = sorted([*rng.permutation(olds)[removed:].tolist(), *spare[:inserted].tolist()])
            origins = [olds.index(column) if column in olds else None for column in news]
            verdicts[edit] = verdict(source, world(news, seed + 100, pace), seed + 100, origins, len(olds))
    return verdicts


def main() -> None:
    def add(parser: argparse.ArgumentParser) -> None:
        parser.add_argument("--jobs", type=int, default=1)

    options = parse_arguments(__doc__, "matching", add)
    found = measure_all(random_edits, [(*game, each) for game in GAMES for each in SETTINGS], options, options.jobs)
    counts = {edit: Counter(each for case in found.values() for each in case[edit]) for edit in EDITS}
    print_table(
        ["values", *VERDICTS], [[edit, *(str(count[each]) for each in VERDICTS)] for edit, count in counts.items()]
    )


if __name__ == "__main__":
    main()
