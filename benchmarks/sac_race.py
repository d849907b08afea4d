"""SAC on HalfCheetah: Stable-Baselines3's score at 100,000 steps, beside ours in an eighth of its time."""

import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks.support.common import mean_and_error, parse_arguments, print_table
from benchmarks.support.in_process import train
from benchmarks.support.jobs import measure_all
from mlagents_transfer.cli.learn import shipped_config
from mlagents_transfer.cli.scores import SCORING_SEED
from mlagents_transfer.player.scoring import Act, play_episodes
from mlagents_transfer.player.world import World
from mlagents_transfer.storage.onnx.export import export_onnx
from mlagents_transfer.storage.onnx.run import OnnxPolicy
from mlagents_transfer.training.algorithms.off_policy import LONGEST_WAIT
from mlagents_transfer.training.trainer import TransferTrainer

GAME, THEIR_STEPS, TIME_SHARE, EPISODES = "gym:HalfCheetah-v5", 100_000, 1 / 8, 10
THEIR_TIMED_STEPS = 600
# Ours does not learn at first, and its first updates are not taped yet. Every step is charged as one that learns.
OUR_TIMED_STEPS = (LONGEST_WAIT + 1600, LONGEST_WAIT + 4800)


def _train_ours(seed: int, steps: int, at_each_step: Callable[[int], Any] = lambda steps: None) -> TransferTrainer:
    def is_done(running: TransferTrainer) -> bool:
        at_each_step(running.policy.decisions)
        return running.policy.decisions >= steps

    config, world = shipped_config("sac_transfer"), World(GAME, "state", seed=seed)
    with tempfile.TemporaryDirectory() as folder:
        return train(Path(folder), "run", config, world=world, seed=seed, until=is_done).trainer


def pace(results: Path, seed: int) -> dict[str, Any]:
    """Seconds for the whole of their run, and for one step of ours, from a short stretch of each."""
    from benchmarks.support.baselines3 import SAC_RANDOM_STEPS, train_sac  # It needs an extra, which --help must not.

    theirs, ours = list[float](), dict[int, float]()
    train_sac(GAME, seed, SAC_RANDOM_STEPS + THEIR_TIMED_STEPS, lambda: theirs.append(time.perf_counter()))
    learning = (theirs[-1] - theirs[-THEIR_TIMED_STEPS]) / (THEIR_TIMED_STEPS - 1)
    first, last = OUR_TIMED_STEPS
    _train_ours(seed, last, lambda steps: ours.setdefault(steps, time.perf_counter()))
    return {
        "their_run": theirs[SAC_RANDOM_STEPS] - theirs[0] + (THEIR_STEPS - SAC_RANDOM_STEPS) * learning,
        "our_step": (ours[last] - ours[first]) / (last - first),
    }


def scores(results: Path, seed: int, trainer: str, steps: str) -> dict[str, Any]:
    player: Callable[[bool], Act]
    if trainer == "ours":
        player = partial(OnnxPolicy, export_onnx(_train_ours(seed, int(steps)).run.graph))
    else:
        from benchmarks.support.baselines3 import sac_player, train_sac

        player = partial(sac_player, train_sac(GAME, seed, int(steps)))
    return {
        actions: float(play_episodes(World(GAME, "state", EPISODES, SCORING_SEED), player(is_deterministic)).mean())
        for actions, is_deterministic in {"sampled": False, "deterministic": True}.items()
    }


def main() -> None:
    options = parse_arguments(__doc__, "sac_race", lambda parser: parser.add_argument("--jobs", type=int, default=1))
    paces = measure_all(pace, [()], options, jobs=1)[()]
    their_run, our_step = median(paces["their_run"]), median(paces["our_step"])
    our_steps = round(TIME_SHARE * their_run / our_step)
    seconds = {("Stable-Baselines3", str(THEIR_STEPS)): their_run, ("ours", str(our_steps)): our_steps * our_step}
    rows = [
        [case[0], f"{int(case[1]):,}", f"{seconds[case[0], case[1]]:,.0f}", *map(mean_and_error, found.values())]
        for case, found in measure_all(scores, list(seconds), options, options.jobs).items()
    ]
    print_table(["", "steps", "seconds", "score: sampled actions", "deterministic"], rows)


if __name__ == "__main__":
    main()
