"""What an added action costs at first, and whether it gets used where it pays. Nothing is timed."""

import argparse
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.support.common import median_and_range, parse_arguments, print_table
from benchmarks.support.jobs import Case, measure_all
from benchmarks.support.race import Trace, run_until
from benchmarks.support.sources import DQN, PPO, SAC, SENSORS, TRAINERS, source
from mlagents_transfer.cli.scores import SCORING_SEED
from mlagents_transfer.player.scoring import play_episodes
from mlagents_transfer.player.world import World
from mlagents_transfer.storage.onnx.run import OnnxPolicy

EDITS = [("3dball", "added_continuous"), ("collector", "added_option"), ("hybrid_collector", "added_branch")]
STEPS = {PPO: 60_000, SAC: 10_000, DQN: 10_000}
EXPORTS = 5
EPISODES = 300


def play(model: bytes, game: str, edit: str) -> tuple[float, float, float]:
    """The score, and how much the agent fires where that pays, and where it does not."""
    world, policy = World(game, SENSORS[game], EPISODES, SCORING_SEED, edit), OnnxPolicy(model)
    fired, paid = [], []

    def act(observations: list[np.ndarray], allowed: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        actions = policy(observations, allowed)
        fired.append(world.edit.read(*actions)[2])
        paid.append(world.game.on_target(world.everyone))
        return actions

    score = float(play_episodes(world, act).mean())
    shots, on_target = np.array(fired), np.array(paid)
    return score, float(shots[on_target].mean()), float(shots[~on_target].mean())


def added_action(results: Path, seed: int, trainer: str, game: str, edit: str) -> dict[str, Any]:
    old, played = source(results, trainer, game, seed), []

    def score(model: bytes) -> float:
        played.append(play(model, game, edit))
        return played[-1][0]

    world = World(game, SENSORS[game], seed=seed + 100, actions=edit)
    run_until(Trace(score, STEPS[trainer] // EXPORTS, STEPS[trainer]), trainer, world, seed + 100, old.folder)
    shares = [each[0] / old.score for each in played]
    return {"first": shares[0], "lowest": min(shares), "last": shares[-1], "on": played[-1][1], "off": played[-1][2]}


def print_added(options: argparse.Namespace, cases: list[Case]) -> None:
    rows = [
        [
            *case,
            *(f"{min(found[name]):.0%}" for name in ("first", "lowest")),
            *(median_and_range(found[name], ".0%") for name in ("last", "on", "off")),
        ]
        for case, found in measure_all(added_action, cases, options, options.jobs).items()
    ]
    exports = ["first export", "lowest export", "last export"]
    print_table(["trainer", "game", "edit", *exports, "fires on target", "fires off target"], rows)


def main() -> None:
    options = parse_arguments(__doc__, "actions", lambda parser: parser.add_argument("--jobs", type=int, default=1))
    print_added(options, [*((trainer, *edit) for trainer in TRAINERS for edit in EDITS), (DQN, *EDITS[1])])


if __name__ == "__main__":
    main()
