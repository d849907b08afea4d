"""The first experiment of Sun et al., on the shipped DQN config: one agent goes from CartPole's state to pictures."""

import argparse
import statistics
import tempfile
from pathlib import Path
from typing import Any

from mlagents.trainers.stats import StatsReporter

from benchmarks.support.common import mean_and_error, parse_arguments, print_table
from benchmarks.support.in_process import Trained, train
from benchmarks.support.jobs import measure_all
from mlagents_transfer.cli.learn import shipped_config
from mlagents_transfer.cli.scores import score
from mlagents_transfer.player.world import World

GAME, EPISODES, LAST_EPISODES, SCORED_EPISODES = "gym:CartPole-v0", 200, 20, 10
PICTURES = "screen:side=20:grey=true:band=40-80:follow=60:change=true"  # The paper's are in colour, and 40 high.
ARMS: dict[str, dict[str, Any]] = {
    "no model": {},
    "the source's model": {"transfer_method": "model"},
    "its own model": {"model_trains_encoder": True},
}
RETURNS = "Environment/Cumulative Reward"


def _episodes(results: Path, run_id: str, sensors: str, seed: int, keys: dict[str, Any], **source: Any) -> Trained:
    config = shipped_config("dqn_transfer")
    # The probe's random play would be experience beyond the episodes that are counted.
    config["default_settings"]["hyperparameters"].update(keys, probe_steps=0)
    world = World(GAME, sensors, 1, seed)

    def is_done(_: Any) -> bool:
        return len(StatsReporter.writers[0].values[RETURNS]) >= EPISODES

    return train(results, run_id, config, world=world, seed=seed, until=is_done, **source)


def scores(results: Path, seed: int, arm: str) -> dict[str, Any]:
    source = {"initialize_from": "source"} if "transfer_method" in ARMS[arm] else {}
    with tempfile.TemporaryDirectory() as folder:
        source_steps = _episodes(Path(folder), "source", "state", seed, {}).trainer.get_step if source else 0
        run = _episodes(Path(folder), "run", PICTURES, seed, ARMS[arm], **source)
        return {
            "all": statistics.mean(run.curves[RETURNS]),
            "last": statistics.mean(run.curves[RETURNS][-LAST_EPISODES:]),
            "export": score(run.folder.export, GAME, PICTURES, SCORED_EPISODES),
            "steps": run.trainer.get_step,
            "source's steps": source_steps,
        }


def _add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--jobs", type=int, default=1)
    parser.set_defaults(seeds=10)


def main() -> None:
    options = parse_arguments(__doc__, "paper_cartpole", _add_arguments)
    found = measure_all(scores, [(arm,) for arm in ARMS], options, options.jobs)
    rows = [[arm, *map(mean_and_error, each.values())] for (arm,), each in found.items()]
    print_table(["", "all episodes", f"the last {LAST_EPISODES}", "export", "steps", "source's steps"], rows)


if __name__ == "__main__":
    main()
