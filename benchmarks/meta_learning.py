"""How soon a starting point adapts to a setting that it never met: after Reptile, and after plain training."""

import argparse
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks.support.common import mean_and_error, parse_arguments, print_table
from benchmarks.support.goals import arrivals_in_words, config_with, run_to_goal
from benchmarks.support.jobs import measure_all
from benchmarks.support.real_cases import Task
from benchmarks.support.real_runs import Scorer
from mlagents_transfer.player.world import Rules, World


class Family(NamedTuple):
    ranges: dict[str, tuple[float, float]]  # that the starting point is trained on
    held_out: list[dict[str, float]]  # each outside those ranges
    steps: int


FAMILIES = {
    "CartPole-v1": Family(
        {"gravity": (5, 20), "force_mag": (6, 15)},
        [{"gravity": 40, "force_mag": 5}, {"gravity": 3, "force_mag": 40}],
        80_000,
    ),
}
ARMS = {"fresh": "a fresh start", "plain": "plain training", "reptile": "meta_learning"}
EPISODES, GOAL, LOOKS = 16, 0.9, [1, *np.geomspace(2000, 50_000, 14).round().tolist()]


def adapted(results: Path, seed: int, name: str, arm: str) -> dict[str, Any]:
    """Returns the curve in each held-out setting, and what random play scores there."""
    family, game, found = FAMILIES[name], f"gym:{name}", []
    sampled = {
        key: {"sampler_type": "uniform", "sampler_parameters": {"min_value": low, "max_value": high}}
        for key, (low, high) in family.ranges.items()
    }
    with tempfile.TemporaryDirectory() as folder:
        start, keys = Path(folder, "start"), {}
        if arm != "fresh":
            config = config_with("ppo", {"meta_learning": arm == "reptile"}, environment_parameters=sampled)
            run_to_goal(start, config, World(game, seed=seed), seed, lambda model: 0.0, [family.steps])
            keys = {"transfer_from": str(start)}
        for setting in family.held_out:
            rules = Rules(samplers={key: {"value": value} for key, value in setting.items()})
            score, world = Scorer(Task(game, {}, EPISODES, rules=rules), "state"), World(game, seed=seed + 100)
            config = config_with("ppo", keys, environment_parameters=setting)
            curve = run_to_goal(Path(folder, "run"), config, world, seed + 100, score, LOOKS)["scores"]
            found.append((curve, score.of_random_play()))
    return {"curves": [curve for curve, _ in found], "random": [random for _, random in found]}


def table(options: argparse.Namespace) -> None:
    found, rows = measure_all(adapted, [(name, arm) for name in FAMILIES for arm in ARMS], options, options.jobs), []
    for name in FAMILIES:
        # These are [arms, seeds, settings, looks]. A setting's best score is the highest mean that any arm reaches.
        curves = np.array([found[name, arm]["curves"] for arm in ARMS])
        random = np.mean(found[name, "fresh"]["random"], axis=0)[:, None]
        shares = (curves - random) / (curves.mean(axis=1).max(axis=(0, 2))[:, None] - random)
        for words, own in zip(ARMS.values(), shares.reshape(len(ARMS), -1, len(LOOKS))):
            arrivals = [int(LOOKS[np.argmax(each >= GOAL)]) if each.max() >= GOAL else None for each in own]
            means = [mean_and_error(each.tolist(), ".0%") for each in (own[:, 0], own.mean(axis=1))]
            rows.append([name, words, arrivals_in_words(arrivals), *means])
    print_table(["", "start", f"steps to {GOAL:.0%} of the best score", "share of it at once", "on average"], rows)


def main() -> None:
    table(parse_arguments(__doc__, "meta_learning"))


if __name__ == "__main__":
    main()
