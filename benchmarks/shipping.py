"""Difficulty levels, learning from a recording, and a smaller model."""

import argparse
import os
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.support.common import median_and_range, parse_arguments, print_table
from benchmarks.support.in_process import train
from benchmarks.support.jobs import measure_all
from mlagents_transfer import imitate
from mlagents_transfer.cli.evaluate.level_search import Search
from mlagents_transfer.cli.evaluate.levels import DEFAULT_SHARES, RandomPlay
from mlagents_transfer.cli.learn import shipped_config
from mlagents_transfer.cli.scores import score
from mlagents_transfer.player.world import World
from mlagents_transfer.storage.behavior_folder import BehaviorFolder
from mlagents_transfer.storage.onnx.mistakes import with_mistakes
from mlagents_transfer.storage.onnx.source import OnnxSource
from mlagents_transfer.training.shipped.model import Model

PPO = "ppo_transfer"
STEPS = {
    (PPO, "3dball"): 40_000,
    (PPO, "grid"): 20_000,
    (PPO, "gym:LunarLander-v3"): 30_000,
}
RUNS = list(STEPS)
EPISODES, LEVEL_EPISODES = 48, 50
CHECKS = {"3dball": 8, "grid": 60, "gym:LunarLander-v3": 8}  # plays of each level afterwards
SMALL = {"network_settings": {"hidden_units": 32}, "hyperparameters": {"feature_size": 8}}


def _config(trainer: str, game: str) -> dict[str, Any]:
    """The start of a run on the shipped config, in which the learning rate has not run down yet."""
    config, steps = shipped_config(trainer), STEPS[trainer, game]
    config["default_settings"].update(max_steps=steps)
    config["default_settings"]["hyperparameters"]["learning_rate_schedule"] = "constant"
    return config


def _folder(results: Path, seed: int, trainer: str, game: str) -> BehaviorFolder:
    """Trains it, unless another part of this benchmark has."""
    run = f"{trainer}-{game.replace(':', '_')}-{seed}"
    folder = BehaviorFolder(results / run / World(game, agents=1).game.behavior)
    if max(folder.checkpoints(), default=0) < STEPS[trainer, game]:
        train(results, run, _config(trainer, game), game, seed=seed, force=True)
    return folder


def levels(results: Path, seed: int, trainer: str, game: str) -> dict[str, float]:
    """The search is the command's own, without gRPC. Each level is then measured on other episodes."""
    skilled, rng = OnnxSource(_folder(results, seed, trainer, game).best_export), np.random.default_rng(seed)
    world = World(game, "state", LEVEL_EPISODES, seed)

    episodes, changes = [], defaultdict[float | None, list[float]](list)

    def play(clumsiness: float | None) -> list[float]:
        weakened = OnnxSource(skilled.path, with_mistakes(skilled, clumsiness or 0.0))
        model = (RandomPlay if clumsiness is None else Model)(weakened, skilled, int(rng.integers(2**31)))
        world.reset(playing := world.everyone)
        scores, last = np.zeros(LEVEL_EPISODES), None
        while len(playing):
            now = model.act(world.observations, world.allowed(), last and last.memory)
            if last is not None:
                change = np.hstack([np.abs(now.continuous - last.continuous), now.discrete != last.discrete])
                changes[clumsiness].extend(change[playing].mean(axis=1))
            reward, over, _ = world.step(playing, now.continuous[playing], now.discrete[playing].astype(int))
            scores[playing] += reward
            playing, last = playing[~over], now
        episodes.append(len(scores))
        return scores.tolist()

    search = Search(play)
    found = [search.find(share) for share in DEFAULT_SHARES]
    for each in found:
        search.check(each)
    played = sum(episodes) / len(found)
    top, random, *scores = (float(np.mean([play(each) for _ in range(CHECKS[game])])) for each in (0.0, None, *found))
    shares = {f"{share:.0%}": 100 * (each - random) / (top - random) for share, each in zip(DEFAULT_SHARES, scores)}
    shaking = max(np.mean(changes[each]) for each in found) / np.mean(changes[0.0])
    return {**shares, "most shaking": float(shaking), "episodes for each": played}


def imitation(results: Path, seed: int, demo: str) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        found = imitate(Path(os.environ["UNITY_SAMPLES"], "demos", demo), seed=seed, results_dir=folder)
        return {"score": score(Path(found.model), "3dball", "state", 100), "held-out error": found.error}


def smaller(results: Path, seed: int, trainer: str, game: str) -> dict[str, float]:
    large, config = _folder(results, seed, trainer, game), _config(trainer, game)
    for block, changes in SMALL.items():
        config["default_settings"][block].update(changes)
    with tempfile.TemporaryDirectory() as folder:
        config["default_settings"]["hyperparameters"]["transfer_from"] = str(large.best_export.resolve())
        models = {
            "source": large.best_export,
            "small": train(Path(folder), "small", config, game, seed=seed).folder.best_export,
        }
        sizes = {f"{name}, kB": model.stat().st_size / 1000 for name, model in models.items()}
        return {**sizes, **{f"{name}, score": score(model, game, "state", EPISODES) for name, model in models.items()}}


PARTS: dict[str, tuple[Any, list[Any]]] = {
    "levels": (levels, RUNS),
    "imitation": (imitation, [("Expert3DBall.demo",)]),
    "smaller": (smaller, RUNS[:1]),
}


def main() -> None:
    def add(parser: argparse.ArgumentParser) -> None:
        parser.add_argument("parts", nargs="+", choices=PARTS)

    options = parse_arguments(__doc__, "shipping", add)
    for measure, cases in map(PARTS.__getitem__, options.parts):
        found = measure_all(measure, cases, options, options.jobs)
        rows = [
            [", ".join(case), *(median_and_range(each, ".3g") for each in figures.values())]
            for case, figures in found.items()
        ]
        print_table(["", *next(iter(found.values()))], rows)


if __name__ == "__main__":
    main()
