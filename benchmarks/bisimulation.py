"""The bisimulation loss: its latent beside the exact metric, and what it does for an agent that is distracted."""

import argparse
import tempfile
from pathlib import Path
from statistics import mean
from typing import Any

import numpy as np
from mlagents.trainers.settings import deep_update_dict

from benchmarks.support.agents import Agent
from benchmarks.support.common import exporting_config, median_and_range, parse_arguments, print_table
from benchmarks.support.exact_metric import agreement
from benchmarks.support.in_process import train
from benchmarks.support.jobs import measure_all
from benchmarks.support.race import run_until
from benchmarks.support.sources import DQN, PPO, SAC
from mlagents_transfer.storage.onnx.export import export_onnx
from mlagents_transfer.training.signals.bisimulation import MOST_GAMMA
from mlagents_transfer.training.trainer import TransferTrainer
from mlagents_transfer.transfer.probe import DEFAULT_STEPS

ARMS = ("without", "with")
ROOMS_STEPS = {DQN: 20_000, SAC: 20_000, PPO: 20_000}
DISTRACTED = {
    "columns": (PPO, "grid", "shuffled", 32_000),
    "dense": (SAC, "ball_target", "shuffled", 8_000),
    "camera": (DQN, "rooms", "busy_camera:side=20", 6_000),
}
NEW_SENSOR = "mixed"
EXPORTS = 4
ALIGN_CAP = 8_000


def _config(trainer: str, steps: int, arm: str) -> dict[str, Any]:
    config = exporting_config(trainer, steps, steps // EXPORTS)
    own = {"use_bisim": arm == "with", "probe_steps": DEFAULT_STEPS}
    deep_update_dict(config["default_settings"], {"hyperparameters": own})
    return config


def metric(results: Path, seed: int, trainer: str, arm: str) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        run = train(Path(folder), "run", _config(trainer, ROOMS_STEPS[trainer], arm), "rooms", "state", seed=seed)
        return {
            "mean": agreement(run.graph.encoder, MOST_GAMMA),
            "max": agreement(run.graph.encoder, MOST_GAMMA, np.max),
            "score": Agent("rooms", "state").score(run.folder.export),
        }


def distracted(results: Path, seed: int, kind: str, arm: str) -> dict[str, Any]:
    """From scratch, and then as the source of an agent that has none of its sensors."""
    trainer, game, sensors, steps = DISTRACTED[kind]
    old, new = Agent(game, sensors), Agent(game, NEW_SENSOR)

    def has_fitted(each: TransferTrainer) -> bool:
        return each.controller.stage.name == "training" or each.policy.decisions >= ALIGN_CAP

    with tempfile.TemporaryDirectory() as folder:
        run = train(Path(folder), "run", _config(trainer, steps, arm), world=old.world(seed), seed=seed)
        scores = [old.score(each.with_suffix(".onnx")) for each in run.folder.checkpoints().values()][:EXPORTS]
        changes = {"hyperparameters": {"transfer_method": "align"}}
        fitted = run_until(has_fitted, trainer, new.world(seed), seed, str(run.folder.path), changes)
    return {"on the way": mean(scores), "last": scores[-1], "aligned": new.score(export_onnx(fitted.run.graph))}


def _print(options: argparse.Namespace, measure: Any, kinds: list[str], titles: list[str]) -> None:
    found = measure_all(measure, [(kind, arm) for kind in kinds for arm in ARMS], options, options.jobs)
    rows = [[*case, *(median_and_range(each, ".2f") for each in figures.values())] for case, figures in found.items()]
    print_table(["", "use_bisim", *titles], rows)


PARTS = {
    "metric": (metric, list(ROOMS_STEPS), ["rank correlation", "with the max form", "score"]),
    "distracted": (distracted, list(DISTRACTED), ["mean export", "last export", "after align"]),
}


def main() -> None:
    def add(parser: argparse.ArgumentParser) -> None:
        parser.add_argument("parts", nargs="+", choices=list(PARTS))
        parser.add_argument("--jobs", type=int, default=1)

    options = parse_arguments(__doc__, "bisimulation", add)
    for part in options.parts:
        _print(options, *PARTS[part])


if __name__ == "__main__":
    main()
