"""A run on a shipped config whose exports are scored as it goes, until one has a goal."""

import math
import statistics
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from benchmarks.support.in_process import train
from mlagents_transfer.cli.learn import shipped_config
from mlagents_transfer.player.world import World
from mlagents_transfer.storage.onnx.export import export_onnx
from mlagents_transfer.training.trainer import TransferTrainer


def config_with(trainer: str, keys: Mapping[str, Any], **top: Any) -> dict[str, Any]:
    config = shipped_config(f"{trainer}_transfer")
    config["default_settings"]["hyperparameters"].update(keys)
    return config | top


def run_to_goal(
    run: Path,
    config: dict[str, Any],
    world: World,
    seed: int,
    score: Callable[[bytes], float],
    looks: Iterable[float],
    goal: float = math.inf,
) -> dict[str, Any]:
    """`looks` count every step that the game has played, whoever played it. The `arrival` is None for a miss."""
    due = list(looks)
    scores: list[float] = []

    def is_done(running: TransferTrainer) -> bool:
        if running.policy.decisions < due[len(scores)]:
            return False
        scores.append(score(export_onnx(running.run.graph)))
        return len(scores) == len(due) or scores[-1] >= goal

    with closing(world.game):
        train(run.parent, run.name, config, world=world, seed=seed, until=is_done, force=True)
    return {"scores": scores, "arrival": round(due[len(scores) - 1]) if scores[-1] >= goal else None}


def median_arrival(arrivals: Sequence[int | None]) -> float:
    return statistics.median(math.inf if each is None else each for each in arrivals)


def arrivals_in_words(arrivals: Sequence[int | None]) -> str:
    median, never = median_arrival(arrivals), arrivals.count(None)
    return (
        "never"
        if never == len(arrivals)
        else (f"{median:,.0f}" if median < math.inf else "never") + f" ({never} never)" * bool(never)
    )
