"""Holds what runs say at their end against further episodes of the files themselves. Nothing is timed."""

import argparse
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np

from benchmarks.support.common import parse_arguments, print_table
from benchmarks.support.goals import config_with
from benchmarks.support.in_process import Trained, train
from benchmarks.support.jobs import measure_all
from mlagents_transfer import load_model
from mlagents_transfer.cli.scores import SCORING_SEED, exports
from mlagents_transfer.player.scoring import play_episodes
from mlagents_transfer.player.world import Rules, World
from mlagents_transfer.storage.onnx.mistakes import with_mistakes
from mlagents_transfer.storage.onnx.run import OnnxPolicy
from mlagents_transfer.training.progress.closing import cost_line

EXPORTS, EPISODES, FIRST_LOOK = 6, 200, 25
COST, LIMIT = "cost:above=0.5", 1


@dataclass(frozen=True)
class Kind:
    trainer: str
    game: str
    steps: int
    sensors: str = "state"
    keys: dict[str, Any] = field(default_factory=dict)
    is_transfer: bool = False  # from a run of as many steps with the usual rewards
    reward_scale: float = 1.0
    collapses: bool = False  # whether the policy's weights are scrambled after two thirds of the steps


CARTPOLE, LANDER = "gym:CartPole-v1", "gym:LunarLander-v3"
STEADY = {"learning_rate_schedule": "constant"}
KINDS = {
    "PPO, LunarLander, still improving": Kind("ppo", LANDER, 30_000, keys=STEADY),
    "PPO, Hopper, still improving": Kind("ppo", "gym:Hopper-v5", 30_000),
    "PPO, CartPole": Kind("ppo", CARTPOLE, 60_000),
    "PPO, grid, collapses": Kind("ppo", "grid", 30_000, collapses=True),
    "DQN, CartPole": Kind("dqn", CARTPOLE, 20_000),
    "PPO, grid, a transfer to opposite rewards": Kind("ppo", "grid", 15_000, is_transfer=True, reward_scale=-0.5),
    "PPO, yard, a cost limit": Kind("ppo", "yard", 30_000, f"state,{COST}", {"cost_limit": LIMIT}),
}


def _train(folder: Path, kind: Kind, seed: int) -> Trained:
    settings = (config := config_with(kind.trainer, kind.keys))["default_settings"]
    settings.update(max_steps=kind.steps, checkpoint_interval=kind.steps // EXPORTS, keep_checkpoints=EXPORTS)

    def scramble(running: Any) -> bool:
        if kind.collapses and 2 / 3 < running.get_step / kind.steps < 0.9:
            for weights in running.run.graph.policy.parameters():
                weights.data.zero_()
        return False

    flags: dict[str, Any] = {"initialize_from": "old"} if kind.is_transfer else {}
    if kind.is_transfer:
        train(folder, "old", config, kind.game, seed=seed)
    world = World(kind.game, kind.sensors, None, seed + 100, rules=Rules(reward_scale=kind.reward_scale))
    return train(folder, "run", config, world=world, seed=seed, until=scramble, **flags)


def _play(kind: Kind, model: Path | bytes, episodes: int, seed: int = SCORING_SEED) -> tuple[np.ndarray, float]:
    """Returns each episode's score, and their mean cost."""
    world = World(kind.game, kind.sensors, episodes, seed, rules=Rules(reward_scale=kind.reward_scale))
    policy, step, costs = OnnxPolicy(model), world.step, list[float]()
    places = [place for place, sensor in enumerate(world.spec.sensors) if sensor.name.startswith("Cost/")]

    def counting(who: np.ndarray, *actions: np.ndarray) -> Any:
        outcome = step(who, *actions)
        costs.extend(float(world.observations[place][who].sum()) for place in places)
        return outcome

    with mock.patch.object(world, "step", counting):
        scores = play_episodes(
            world, lambda frames, allowed: policy([each for at, each in enumerate(frames) if at not in places], allowed)
        )
    world.game.close()
    return scores, sum(costs) / episodes


def claims(results: Path, seed: int, name: str) -> dict[str, Any]:
    """The best export is picked on other episodes than it is scored on, or luck would flatter it."""
    kind = KINDS[name]
    with tempfile.TemporaryDirectory() as folder:
        ended = _train(Path(folder), kind, seed)
        progress, shipped, limit = ended.trainer.progress, load_model(ended.folder.run), kind.keys.get("cost_limit")
        looks = {
            each: _play(kind, each, EPISODES if limit else FIRST_LOOK, 1)
            for each in exports(ended.folder.path).values()
        }
        allowed = [each for each, (_, cost) in looks.items() if limit is None or cost <= limit] or [shipped.path]
        top = max(allowed, key=lambda each: looks[each][0].mean())
        (scores, cost), random = _play(kind, shipped.path, EPISODES), with_mistakes(shipped.onnx, 1.0)
        is_same = load_model(top).step == shipped.step
        best = scores.mean() if is_same else _play(kind, top, EPISODES)[0].mean()
        floor = _play(kind, random, 2 * FIRST_LOOK)[0].mean()
    said = next((progress.contest.total(progress.best.entrant, each) for each in progress.best.cost_limits), None)
    assert shipped.metadata is not None
    return {
        "shipped": scores.mean(),
        "best": best,
        "random": floor,
        "claim": shipped.metadata.score,
        "in training": progress.best.score and progress.best.score.value,
        "cost": cost,
        "said kept": "is kept" in cost_line("", said, limit),
        "measuring": progress.contest.spent / ended.trainer.get_step,
    }


def _row(name: str, runs: list[dict[str, Any]]) -> list[str]:
    shares = [(run["shipped"] - run["random"]) / (max(run["best"], run["shipped"]) - run["random"]) for run in runs]
    claimed = [run for run in runs if run["claim"]]
    held = sum(run["claim"]["low"] - 1e-3 <= run["shipped"] <= run["claim"]["high"] + 1e-3 for run in claimed)
    kept = [run["cost"] <= LIMIT for run in runs if run["said kept"]]
    return [
        name,
        f"{sum(share >= 0.95 for share in shares)} of {len(runs)}",
        f"{min(shares):.0%}",
        f"{held} of {len(claimed)}" if claimed else "none given",
        f"{sum(kept)} of {len(kept)}" if kept else "",
        f"{max(run['measuring'] for run in runs):.1%}",
    ]


def main() -> None:
    def add(parser: argparse.ArgumentParser) -> None:
        parser.add_argument("--only", default="", help="a part of the names of the runs")

    options = parse_arguments(__doc__, "claims", add)
    found = measure_all(claims, [(name,) for name in KINDS if options.only in name], options, options.jobs)
    runs = {name: [dict(zip(figures, each)) for each in zip(*figures.values())] for (name,), figures in found.items()}
    rows = [_row(*each) for each in [*runs.items(), ("all", [run for some in runs.values() for run in some])]]
    print_table(["run", "ships 95%", "lowest", "interval holds", '"kept" is true', "measuring"], rows)


if __name__ == "__main__":
    main()
