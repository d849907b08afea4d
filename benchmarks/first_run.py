"""How well a first run learns: beside published results, and with each piece of the trainers switched off or on."""

import argparse
import statistics
import tempfile
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.support.common import mean_and_error, median_and_range, print_chosen_tables, print_table
from benchmarks.support.goals import evenly_spaced, run_to_goal
from benchmarks.support.jobs import measure_all
from benchmarks.support.real_cases import Task
from benchmarks.support.real_runs import Scorer
from mlagents_transfer.cli.learn import shipped_config
from mlagents_transfer.player.world import World


@dataclass(frozen=True)
class Trial:
    trainer: str
    game: str
    steps: int
    episodes: int = 8  # for each score
    looks: int = 5  # evenly spaced exports
    sensors: str = "state"


@dataclass(frozen=True)
class Variant:
    hyperparameters: dict[str, Any] = field(default_factory=dict)
    network: dict[str, Any] = field(default_factory=dict)
    dark_decisions: int = 0  # for which each agent's sensors show nothing at first
    privileged: str = ""  # further sensors, for training alone


FRAMES = "screen:side=20:grey=true:band=40-80:follow=60:stack=2"
TRIALS = {
    **{
        f"SAC {game}": Trial("sac", f"gym:{game}-v5", 100_000, 10, 4)
        for game in ("HalfCheetah", "Hopper", "Ant", "Humanoid")
    },
    **{f"PPO {game}": Trial("ppo", f"gym:{game}-v5", 1_000_000, 10, 4) for game in ("HalfCheetah", "Hopper")},
    "PPO HalfCheetah without velocities": Trial("ppo", "gym:HalfCheetah-v5", 150_000, 6, 3, "state:keep=0-7"),
    "PPO LunarLander": Trial("ppo", "gym:LunarLander-v3", 300_000, 12, 6),
    "PPO CartPole frames": Trial("ppo", "gym:CartPole-v0", 24_000, 10, 2, FRAMES),
    "PPO ViZDoom camera": Trial("ppo", "doom:basic", 15_000, 12, 3, "screen:side=30"),
    "SAC CartPole": Trial("sac", "gym:CartPole-v0", 13_000, 16, 26),
    "SAC Pendulum": Trial("sac", "gym:Pendulum-v1", 5000),
}
VARIANTS = {
    "shipped": Variant(),
    "an update for each step": Variant({"steps_per_update": 1}),
    "twice as wide": Variant({"steps_per_update": 1}, {"hidden_units": 256}),
    "n_step 1": Variant({"n_step": 1}),
    "a dark start": Variant(dark_decisions=20),
    "a critic that sees the velocities": Variant(privileged=",teacher/state:keep=8-16:name=Velocities"),
}
PIECES = [
    ("PPO CartPole frames", "a dark start"),
    ("PPO ViZDoom camera", "a dark start"),
    ("PPO HalfCheetah without velocities", "a critic that sees the velocities"),
    ("SAC Pendulum", "n_step 1"),
]
# Those for SAC are at 100,000 steps, and PPO's at a million. LunarLander counts as solved at 200.
PUBLISHED = {
    "SAC HalfCheetah": "SAC 6,156, XQC 8,597",
    "SAC Hopper": "SAC 1,103, XQC 2,828",
    "SAC Ant": "SAC 747, XQC 3,018",
    "SAC Humanoid": "SAC 632, CrossQ 2,603",
    "PPO HalfCheetah": "Tianshou 5,784",
    "PPO Hopper": "CleanRL 2,383, Tianshou 2,609",
    "PPO LunarLander": "solved at 200",
}
SOLVED, KEPT_SHARE = 195, 0.9  # Gymnasium's own bar for CartPole-v0


class FadingIn(World):
    dark_decisions = 0

    def step(self, who: np.ndarray, continuous: np.ndarray, discrete: np.ndarray) -> Any:
        outcome = super().step(who, continuous, discrete)
        self.dark_decisions -= 1
        for frames in self.observations if self.dark_decisions >= 0 else ():
            frames[:] = 0
        return outcome


def curve(results: Path, seed: int, name: str, variant: str) -> dict[str, Any]:
    trial, changes = TRIALS[name], VARIANTS[variant]
    config, score = (
        shipped_config(f"{trial.trainer}_transfer"),
        Scorer(Task(trial.game, {}, trial.episodes), trial.sensors),
    )
    settings = config["default_settings"]
    settings.update(checkpoint_interval=10**9, max_steps=max(settings["max_steps"], trial.steps))
    settings["hyperparameters"].update(changes.hyperparameters)
    settings["network_settings"].update(changes.network)
    world = FadingIn(trial.game, trial.sensors + changes.privileged, seed=seed)
    world.dark_decisions = changes.dark_decisions
    with tempfile.TemporaryDirectory() as folder, closing(score.world.game):
        found = run_to_goal(
            run := Path(folder, "run"), config, world, seed, score, evenly_spaced(trial.steps, trial.looks)
        )
        deterministic = score(run / f"{world.game.behavior}.onnx", is_deterministic=True)
    return {"scores": found["scores"], "deterministic": deterministic}


def _measured(options: argparse.Namespace, cases: list[tuple[str, str]]) -> dict[Any, dict[str, list[Any]]]:
    chosen = [case for case in dict.fromkeys(cases) if options.only in " ".join(case)]
    return measure_all(curve, chosen, options, options.jobs)


def _curves(options: argparse.Namespace, cases: list[tuple[str, str]]) -> dict[Any, list[list[float]]]:
    return {case: each["scores"] for case, each in _measured(options, cases).items()}


def published(options: argparse.Namespace) -> None:
    cases = [(name, "an update for each step" if name.startswith("SAC") else "shipped") for name in PUBLISHED]
    cases.append(("SAC HalfCheetah", "twice as wide"))
    rows = []
    for (name, variant), runs in _measured(options, cases).items():
        last = [each[-1] for each in runs["scores"]]
        figures = mean_and_error(last), median_and_range(last, ",.0f"), mean_and_error(runs["deterministic"])
        rows.append([name, variant, f"{TRIALS[name].steps:,}", *figures, PUBLISHED[name]])
    print_table(["", "", "steps", "mean", "median", "deterministic", "published"], rows)


def pieces(options: argparse.Namespace) -> None:
    cases = [case for case in PIECES if options.only in case[0]]
    found, rows = _curves(options, [each for case in cases for each in ((case[0], "shipped"), case)]), []
    for name, variant in cases:
        both = found[name, "shipped"], found[name, variant]
        areas = [mean_and_error([statistics.mean(each) for each in runs]) for runs in both]
        last = [mean_and_error([each[-1] for each in runs]) for runs in both]
        rows.append([name, f"{TRIALS[name].steps:,}", variant, *areas, *last])
    print_table(["", "steps", "change", "mean export: shipped", "changed", "last export: shipped", "changed"], rows)


def staying_solved(options: argparse.Namespace) -> None:
    rows = []
    for case, runs in _curves(options, [("SAC CartPole", "shipped")]).items():
        firsts = [next((look for look, score in enumerate(each) if score >= SOLVED), None) for each in runs]
        solved = [(each[first], each[first + 1 :]) for each, first in zip(runs, firsts) if first is not None]
        shares = [score / first for first, later in solved for score in later]
        kept = f"{sum(each >= KEPT_SHARE for each in shares)} of {len(shares)}"
        rows.append([*case, f"{len(solved)} of {len(runs)}", kept, f"{min(shares, default=0):.0%}"])
    print_table(["", "", "seeds that solved it", "later exports with 90% of that score", "the lowest"], rows)


def _add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--only", default="", help="only the rows whose name holds this text, such as SAC")


def main() -> None:
    print_chosen_tables(__doc__, "first_run", (published, pieces, staying_solved), _add_arguments)


if __name__ == "__main__":
    main()
