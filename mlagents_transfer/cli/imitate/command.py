"""mlagents-transfer imitate"""

import argparse
from dataclasses import asdict
from functools import partial

from mlagents_transfer.cli.command import add_results_dir, at_least
from mlagents_transfer.cli.imitate.imitation import imitate
from mlagents_transfer.cli.report import Report


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("demos", help="a .demo file from Unity's Demonstration Recorder, or a folder of them")
    parser.add_argument("--run-id", default="imitation", help="default: %(default)s")
    parser.add_argument("--config", help="the one that you will train with, for the networks (default: our PPO config)")
    parser.add_argument("--behavior", help="the behaviour's name (default: the one in the recordings)")
    parser.add_argument("--seed", type=at_least(0), default=0, help="default: %(default)s")
    parser.add_argument("--force", action="store_true", help="replaces an earlier run of this id")
    add_results_dir(parser)


def run(options: argparse.Namespace) -> Report:
    keys = "run_id", "config", "behavior", "seed", "force", "results_dir"
    found = imitate(options.demos, **{key: getattr(options, key) for key in keys}, tell=partial(print, flush=True))
    held_out = f"{found.held_out_episodes} episodes" if found.held_out_episodes else "the end of the one episode"
    lines = [
        f"It has learnt from {found.steps:,} steps. On {held_out}, which it did not learn from, its imitation error "
        f"is {found.error:.2f}. A perfect copy has 0, and a model that sees nothing has 1.",
    ]
    if found.action_error is not None:
        lines.append(f"Its continuous actions, which run from -1 to 1, are typically {found.action_error:.2f} off.")
    if found.accuracy is not None:
        lines.append(f"It picks the recorded option {found.accuracy:.0%} of the time.")
    lines += [f"[WARNING] {each} It is saved all the same, as {found.model}" for each in found.warnings] or [
        f"The model for your game is {found.model}",
        f"Only playing shows its score, so `evaluate` it. To train on, use --initialize-from={options.run_id}.",
    ]
    return Report(asdict(found), "\n".join(lines))
