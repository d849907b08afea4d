"""What a large agent costs: the pause of a survey, the pause and the disk of its checkpoints, and its memory.

Each measurement has a process of its own.
"""

import argparse
import logging
import shutil
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from benchmarks.support.common import print_table
from benchmarks.support.in_process import train
from mlagents_transfer.cli.learn import shipped_config
from mlagents_transfer.player.sensors import SENSOR_SETS, SensorSet
from mlagents_transfer.player.world import World

PPO, SAC = "ppo_transfer", "sac_transfer"
CAMERA = "camera:side=84:stack=3"
INSERTED = 10
MEMORY_CASES = {
    "PPO, 84 x 84 x 9": (PPO, CAMERA, {}, {"buffer_size": 2048, "batch_size": 512}),
    "PPO, 84 x 84 x 3, resnet": (PPO, "camera:side=84", {"vis_encode_type": "resnet"}, {"buffer_size": 256}),
    "SAC, 84 x 84 x 9": (SAC, CAMERA, {}, {"buffer_size": 4000, "steps_per_update": 200}),
    "SAC, 2,048 x 3 units": (SAC, "state", {"hidden_units": 2048, "num_layers": 3}, {"steps_per_update": 200}),
}


def config_for(trainer: str, steps: int, **hyperparameters: Any) -> dict[str, Any]:
    config = shipped_config(trainer)
    config["default_settings"]["max_steps"] = steps
    config["default_settings"]["hyperparameters"].update({"probe_steps": 3000, **hyperparameters})
    return config


@contextmanager
def peak_growth() -> Iterator[list[float]]:
    """Of this process's resident memory, in MB."""
    process, done, peak = psutil.Process(), threading.Event(), [0.0]
    before = process.memory_info().rss

    def watch() -> None:
        while not done.wait(0.01):
            peak[0] = max(peak[0], (process.memory_info().rss - before) / 1e6)

    threading.Thread(target=watch, daemon=True).start()
    yield peak
    done.set()


def wide_world(columns: int, inserted: int, seed: int) -> World:
    """Each column is a mix of the ball's state, with a level and a scale of its own."""
    rng = np.random.default_rng(0)
    weights, levels, scales = (rng.normal(size=(*rows, columns + INSERTED)) for rows in [(8,), (), ()])
    kept = np.delete(np.arange(columns + INSERTED), np.linspace(5, columns - 5, INSERTED - inserted, dtype=int))
    SENSOR_SETS["wide"] = SensorSet(
        "VectorSensor_size{size}",
        lambda game, who: ((np.tanh(game.state(who) @ weights) + levels) * np.exp(scales))[:, kept],
    )
    return World("3dball", "wide", seed=seed)


def wide_source(results: Path, columns: int) -> None:
    train(results, "v1", config_for(PPO, 3200), world=wide_world(columns, 0, 0))


def survey(results: Path, columns: int) -> list[str]:
    moments = [time.perf_counter()]

    def is_checked(trainer: Any) -> bool:
        moments.append(time.perf_counter())
        return bool(trainer.run.is_checked)

    places = np.linspace(5, columns - 5, INSERTED, dtype=int).tolist()
    with peak_growth() as peak:
        config, world = config_for(PPO, 10**6), wide_world(columns, INSERTED, 1)
        plan = train(results, "v2", config, world=world, initialize_from="v1", until=is_checked).trainer.run.plan
    origins = plan.sent.matches[0].columns if plan.sent else None
    is_right = [place for place, old in enumerate(origins or ()) if old is None] == places
    pauses = np.diff(moments)
    timing = [f"{pauses.max():.1f}", f"{pauses[pauses > 0.1].sum():.1f}"]
    return [*timing, f"{peak[0]:.0f}", "right" if is_right else "wrong"]


def checkpoints(results: Path) -> list[str]:
    config = config_for(PPO, 10**6)
    trained = train(results, "v1", config, sensors=CAMERA, until=lambda trainer: trainer.get_step > 3600)
    trainer, seconds = trained.trainer, []
    for more in range(1, 5):
        start = time.perf_counter()
        trainer.model_saver.save(trainer.controller, trainer.progress, trainer.get_step + more, None)
        seconds.append(time.perf_counter() - start)
    files = [file.stat() for file in trained.folder.path.glob("*.parts/*")]
    on_disk = sum({each.st_ino: each.st_size for each in files}.values())
    return [f"{max(seconds):.2f}", f"{sum(each.st_size for each in files) / 5e6:.0f}", f"{on_disk / 1e6:.0f}"]


def memory(results: Path, case: str) -> list[str]:
    from mlagents_transfer.training.checks.memory_check import needs
    from mlagents_transfer.training.optimizer import algorithm_settings

    trainer, sensors, network, keys = MEMORY_CASES[case]
    config = config_for(trainer, 10**6, **keys, **({"num_epoch": 1} if trainer == PPO else {}))
    config["default_settings"]["network_settings"].update(network)
    config["default_settings"]["hyperparameters"].pop("first_buffer_size", None)
    with peak_growth() as peak:
        steps = 3300 + min(keys.get("buffer_size", 0), 2100)
        ended = train(results, "v1", config, sensors=sensors, until=lambda each: each.get_step > steps).trainer
    settings = ended.trainer_settings
    estimate = sum(
        each.size
        for each in needs(
            ended.run.graph.blueprint, settings, ended.algorithm_class.rows_held(algorithm_settings(settings)), ()
        )
    )
    return [f"{estimate / 1e6:.0f}", f"{peak[0]:.0f}", f"{estimate / 1e6 / peak[0]:.2f}"]


def alone(measure: Any, *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, get_context("spawn"), logging.disable, (logging.WARNING,)) as pool:
        return pool.submit(measure, *arguments).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["survey", "checkpoints", "memory"])
    parser.add_argument("--columns", type=int, nargs="+", default=[1000, 2000, 4000])
    options, results, rows = parser.parse_args(), Path("results", "benchmarks", "sizes"), []
    shutil.rmtree(results, ignore_errors=True)
    if options.what == "survey":
        for columns in options.columns:
            alone(wide_source, results / str(columns), columns)
            rows.append([f"{columns:,}", *alone(survey, results / str(columns), columns)])
        print_table(["columns", "longest pause, s", "all pauses, s", "MB", "map"], rows)
    elif options.what == "checkpoints":
        print_table(["longest later save, s", "MB of one", "MB of five on the disk"], [alone(checkpoints, results)])
    else:
        rows = [[case, *alone(memory, results / str(number), case)] for number, case in enumerate(MEMORY_CASES)]
        print_table(["agent", "estimate, MB", "measured, MB", "ratio"], rows)


if __name__ == "__main__":
    main()
