"""What the world model's losses bring: in a first run, and in a transfer from ViZDoom's variables to its camera."""

import argparse
import statistics
import tempfile
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.paper_cartpole import GAME, PICTURES
from benchmarks.support.common import mean_and_error, print_chosen_tables, print_table
from benchmarks.support.goals import config_with, evenly_spaced, run_to_goal
from benchmarks.support.jobs import measure_all, outcome
from benchmarks.support.real_cases import Task
from benchmarks.support.real_runs import Scorer
from mlagents_transfer.player.world import World


class Trial(NamedTuple):
    trainer: str
    game: str
    sensors: str
    steps: int
    looks: int = 8  # evenly spaced exports
    rounds: int = 1  # of EPISODES, for each score


EPISODES, CAMERA = 8, "screen:side=30"
FIRST_RUNS = {
    "DQN, CartPole among noise": Trial("dqn", "gym:CartPole-v1", "state,white_noise", 16_000),
    "DQN, CartPole by camera": Trial("dqn", GAME, PICTURES, 8000, 4),
    "DQN, basic": Trial("dqn", "doom:basic", CAMERA, 6000, 6, 2),
    "DQN, defend_the_center": Trial("dqn", "doom:defend_the_center", CAMERA, 10_000, 5),
}
SOURCE = Trial("ppo", "doom:basic", "state", 15_000, 1, 6)
CHANGED = Trial("ppo", "doom:basic", CAMERA, 12_000, 12, 3)
TRANSFERS: dict[str, dict[str, Any]] = {
    "fresh": {},
    "model": {"transfer_method": "model"},
    "align": {"transfer_method": "align"},
    "both": {"transfer_method": "align", "model_trains_encoder": True},
}
GOAL = 0.8


def _curve(results: Path, run_id: str, trial: Trial, seed: int, keys: dict[str, Any], goal: float) -> dict[str, Any]:
    """Scores each export until one has the goal."""
    score, world = Scorer(Task(trial.game, {}, EPISODES), trial.sensors), World(trial.game, trial.sensors, seed=seed)
    config, looks = config_with(trial.trainer, keys), evenly_spaced(trial.steps, trial.looks)
    with closing(score.world.game):
        found = run_to_goal(results / run_id, config, world, seed, partial(score, rounds=trial.rounds), looks, goal)
        return {"scores": found["scores"], "random": score.of_random_play()}


def first_run(results: Path, seed: int, name: str, is_on: str) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        return _curve(Path(folder), "run", FIRST_RUNS[name], seed, {"model_trains_encoder": is_on}, float("inf"))


def source(results: Path, seed: int) -> dict[str, Any]:
    return _curve(results, f"source-{seed}", SOURCE, seed, {}, float("inf"))


def transfer(results: Path, seed: int, arm: str) -> dict[str, Any]:
    keys = TRANSFERS[arm] and {**TRANSFERS[arm], "transfer_from": str(results.resolve() / f"source-{seed}")}
    goal = GOAL * outcome(source, results, seed, ())["scores"][0]
    with tempfile.TemporaryDirectory() as folder:
        return _curve(Path(folder), "run", CHANGED, seed + 100, keys, goal)


def first_runs(options: argparse.Namespace) -> None:
    cases = [(name, is_on) for name in FIRST_RUNS for is_on in ("false", "true")]
    found, rows = measure_all(first_run, cases, options, options.jobs), []
    for name, trial in FIRST_RUNS.items():
        off, on = found[name, "false"], found[name, "true"]
        random = statistics.mean(off["random"] + on["random"])
        areas = [[statistics.mean(each) - random for each in runs["scores"]] for runs in (off, on)]
        gain = statistics.mean(areas[1]) / statistics.mean(areas[0]) - 1
        last = [[each[-1] for each in runs["scores"]] for runs in (off, on)]
        figures = [mean_and_error(each, ".1f") for each in (*areas, *last)]
        rows.append([name, f"{trial.steps:,}", *figures[:2], f"{gain:+.0%}", *figures[2:]])
    print_table(["", "steps", "area above random play: off", "on", "change", "last export: off", "on"], rows)


def _steps_to(goals: list[float], curves: list[list[float]]) -> str:
    firsts = [
        next((look for look, score in enumerate(scores, 1) if score >= goal), float("inf"))
        for goal, scores in zip(goals, curves)
    ]
    median, never = statistics.median(firsts) * CHANGED.steps / CHANGED.looks, firsts.count(float("inf"))
    return (f"{median:,.0f}" if median < float("inf") else "never") + f", and {never} never" * bool(never)


def transfers(options: argparse.Namespace) -> None:
    sources = measure_all(source, [()], options, options.jobs)[()]
    scores, random = [each[0] for each in sources["scores"]], statistics.mean(sources["random"])
    goals = [GOAL * each for each in scores], [random + GOAL * (each - random) for each in scores]
    found = measure_all(transfer, [(arm,) for arm in TRANSFERS], options, options.jobs)
    rows = [[arm, *(_steps_to(each, runs["scores"]) for each in goals)] for (arm,), runs in found.items()]
    print_table(["", f"steps to {GOAL:.0%} of the source's score", "of its gain over random play"], rows)
    print(f"\nThe sources score {mean_and_error(scores)}, and random play {random:.0f}.")


def main() -> None:
    print_chosen_tables(__doc__, "world_model", (first_runs, transfers), lambda parser: parser.set_defaults(seeds=10))


if __name__ == "__main__":
    main()
