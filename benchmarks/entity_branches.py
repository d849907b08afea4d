"""How fast a branch learns to choose among a Buffer Sensor's rows, with `entity_branches` and without."""

import argparse
import tempfile
from pathlib import Path
from typing import Any

from benchmarks.support.common import mean_and_error, print_chosen_tables, print_table
from benchmarks.support.goals import arrivals_in_words, config_with, run_to_goal
from benchmarks.support.jobs import measure_all
from benchmarks.support.real_cases import Task
from benchmarks.support.real_runs import Scorer
from mlagents_transfer.player.games.lists import Targets
from mlagents_transfer.player.world import World

EPISODES, GOAL = 100, 9.0  # The best score is 10 in each game.
LOOKS = [*range(1000, 10_000, 1000), *range(10_000, 30_000, 2500), *range(30_000, 100_001, 5000)]
# A game, a trainer, the key, and the most steps
CASES = [
    *(("targets", trainer, "on", "30000") for trainer in ("ppo", "poca", "dqn", "sac")),
    ("targets", "ppo", "off", "30000"),
    ("shop", "dqn", "on", "10000"),
    ("shop", "dqn", "off", "10000"),
    ("shop", "sac", "on", "5000"),
    ("shop", "ppo", "on", "100000"),
]
SOURCE_STEPS = {"ppo": 30_000, "dqn": 10_000}


def _scorer(game: str) -> Scorer:
    return Scorer(Task(game, {}, EPISODES), Targets.default_sensors)


def _keys(world: World) -> dict[str, Any]:
    return {"entity_branches": dict.fromkeys(range(len(world.spec.actions.branches)), "Things")}


def first_run(results: Path, seed: int, game: str, trainer: str, key: str, steps: str) -> dict[str, Any]:
    world, looks = World(game, seed=seed), [each for each in LOOKS if each <= int(steps)]
    config = config_with(trainer, _keys(world) if key == "on" else {})
    with tempfile.TemporaryDirectory() as folder:
        return run_to_goal(Path(folder, "run"), config, world, seed, _scorer(game), looks, GOAL)


def grown(results: Path, seed: int, trainer: str) -> dict[str, Any]:
    """The transfer is scored at its first decision, before it has learnt anything."""
    few, full = World("few_targets", seed=seed), _scorer("many_targets")
    assert isinstance(full.world.game, Targets)
    full.world.game.fewest = full.world.game.rows
    with tempfile.TemporaryDirectory() as folder:
        old, new, found = Path(folder, "old"), Path(folder, "new"), {}
        config = config_with(trainer, _keys(few))
        found["few"] = run_to_goal(old, config, few, seed, _scorer("few_targets"), [SOURCE_STEPS[trainer]])
        config = config_with(trainer, {**_keys(few), "transfer_from": str(old)})
        for name, score in {"many": _scorer("many_targets"), "full": full}.items():
            found[name] = run_to_goal(new, config, World("many_targets", seed=seed), seed, score, [1])
    return {name: each["scores"][0] for name, each in found.items()}


def first_runs(options: argparse.Namespace) -> None:
    rows = [
        [
            *case[:3],
            f"{int(case[3]):,}",
            arrivals_in_words(runs["arrival"]),
            mean_and_error([each[-1] for each in runs["scores"]], ".1f"),
        ]
        for case, runs in measure_all(first_run, CASES, options, options.jobs).items()
    ]
    print_table(["game", "trainer", "the key", "most steps", f"steps to {GOAL:g}", "last score"], rows)


def more_rows(options: argparse.Namespace) -> None:
    found = measure_all(grown, [(trainer,) for trainer in SOURCE_STEPS], options, options.jobs)
    rows = [[*case, *(mean_and_error(each, ".1f") for each in runs.values())] for case, runs in found.items()]
    print_table(["trainer", "3 to 8 targets", "3 to 32", "always 32"], rows)


def main() -> None:
    print_chosen_tables(__doc__, "entity_branches", (first_runs, more_rows))


if __name__ == "__main__":
    main()
