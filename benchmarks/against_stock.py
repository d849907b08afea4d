"""Steps and time from nothing until an export has 90% of a game's best score: ours beside stock."""

import math
import tempfile
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mlagents.trainers.torch_entities.model_serialization import ModelSerializer

from benchmarks.support.common import parse_arguments, print_table
from benchmarks.support.game_clock import as_the_game_sees_it
from benchmarks.support.goals import arrivals_in_words, config_with, median_arrival
from benchmarks.support.in_process import train
from benchmarks.support.jobs import measure_all
from benchmarks.support.real_cases import Task
from benchmarks.support.real_runs import Scorer
from benchmarks.support.stopwatch import CountingWorld, config_for
from mlagents_transfer.player.world import World
from mlagents_transfer.storage.onnx.export import export_onnx
from mlagents_transfer.training.algorithms.off_policy import UPDATES_PER_GAME_STEP
from mlagents_transfer.training.trainer import TransferTrainer


@dataclass(frozen=True)
class Race:
    game: str
    best_score: float
    algorithms: tuple[str, ...]


RACES = {
    "3DBall": Race("3dball", 100, ("ppo", "sac")),
    "CartPole": Race("gym:CartPole-v1", 500, ("ppo",)),
    "InvertedPendulum": Race("gym:InvertedPendulum-v5", 1000, ("ppo", "sac")),
}
GOOD_SHARE, EPISODES = 0.9, 20
FIRST_LOOK, GROWTH = 2000, 1.2
PROBE = 3000  # as on the shipped config. The short timed runs would otherwise gather less.
MOST_STEPS = {"ppo": 100_000, "sac": 16_000}
TIMED_STEPS = {"ppo": 7000, "sac": 3000}  # for stock, whose pace does not change, and past its first updates


def _config(trainer: str, game: str) -> dict[str, Any]:
    """Stock gets the values of our shipped config, on which it learns far sooner than on Unity's."""
    if trainer.endswith("_transfer"):
        return config_with(trainer.removesuffix("_transfer"), {"probe_steps": PROBE})
    updates = {"steps_per_update": World(game).game.agents / UPDATES_PER_GAME_STEP} if trainer == "sac" else {}
    return config_for(trainer, **updates)


def _exported(trainer: Any) -> bytes:
    if isinstance(trainer, TransferTrainer):
        return export_onnx(trainer.run.graph)
    with tempfile.TemporaryDirectory() as folder:
        ModelSerializer(trainer.policy).export_policy_model(str(Path(folder, "model")))
        return Path(folder, "model.onnx").read_bytes()


def arrival(results: Path, seed: int, name: str, trainer: str) -> dict[str, Any]:
    race, most = RACES[name], MOST_STEPS[trainer.removesuffix("_transfer")]
    world, score = CountingWorld(race.game, "state", seed=seed), Scorer(Task(race.game, {}, EPISODES), "state")
    goal, scores = GOOD_SHARE * race.best_score, list[float]()

    def is_done(running: Any) -> bool:
        if world.steps < min(FIRST_LOOK * GROWTH ** len(scores), most):
            return False
        scores.append(score(_exported(running)))
        return scores[-1] >= goal or world.steps >= most

    with tempfile.TemporaryDirectory() as folder, closing(world.game):
        train(Path(folder), "run", _config(trainer, race.game), world=world, seed=seed, until=is_done)
    return {"scores": scores, "arrival": world.steps if scores[-1] >= goal else None}


def _row(name: str, algorithm: str, found: dict[Any, dict[str, list[Any]]]) -> list[str]:
    game, cells, seconds = RACES[name].game, [], []
    for trainer in (f"{algorithm}_transfer", algorithm):
        arrivals = found[name, trainer]["arrival"]
        steps = min(needed := median_arrival(arrivals), MOST_STEPS[algorithm])
        timed = TIMED_STEPS[algorithm] if trainer == algorithm else round(steps)
        pace, _ = as_the_game_sees_it(_config(trainer, game)["default_settings"], timed, World(game, "state"))
        seconds.append(steps / pace)
        cells += [arrivals_in_words(arrivals), f"{'over ' * math.isinf(needed)}{seconds[-1]:.1f}"]
    return [algorithm.upper(), name, *cells, f"{seconds[1] / seconds[0]:.1f}"]


def main() -> None:
    options = parse_arguments(__doc__, "against_stock")
    pairs = [(name, algorithm) for name, race in RACES.items() for algorithm in race.algorithms]
    cases = [(name, algorithm + ending) for name, algorithm in pairs for ending in ("_transfer", "")]
    found = measure_all(arrival, cases, options, options.jobs)
    rows = [_row(*pair, found) for pair in sorted(pairs, key=lambda pair: pair[1])]
    print_table(["", "game", "ours: steps", "seconds", "stock: steps", "seconds", "times less time"], rows)


if __name__ == "__main__":
    main()
