"""Time and memory of the trainers, beside stock, Stable-Baselines3, and a trainer that does nothing."""

import argparse
import logging
import os
from collections.abc import Sequence
from statistics import median
from typing import Any

import torch

from benchmarks.support.common import median_and_range, print_table
from benchmarks.support.game_clock import as_the_game_sees_it
from benchmarks.support.stopwatch import alone, config_for, peak_growth, update_seconds
from mlagents_transfer.cli.learn import ONE_THREAD, shipped_config
from mlagents_transfer.player.world import World

# From after the first updates, and under PPO over whole rollouts.
WINDOWS = {"ppo": (3200, 7400), "sac": (600, 1400)}
# The sensors, the network settings, and the batch of PPO and of SAC.
LARGE: dict[str, tuple[str, dict[str, Any], tuple[int, int]]] = {
    "512 x 3": ("rays", {"hidden_units": 512, "num_layers": 3}, (2048, 256)),
    "LSTM": ("rays", {"memory": {"memory_size": 128, "sequence_length": 16}}, (512, 256)),
    "84 x 84 camera": ("camera:side=84", {}, (128, 128)),
}


def _ratios(slow: Sequence[float], fast: Sequence[float], *, form: str = ".1f") -> str:
    """Each of two neighbouring runs, since the machine's own speed drifts."""
    return median_and_range([theirs / ours for theirs, ours in zip(slow, fast)], form)


def beside_baselines3(rounds: int) -> None:
    from benchmarks.support.baselines3 import update_timer

    rows = []
    for algorithm, window in WINDOWS.items():
        timer, config = update_timer(algorithm), config_for(f"{algorithm}_transfer")
        theirs, ours = zip(*((timer(), update_seconds(config, "state", *window)) for _ in range(rounds)))
        rows.append(
            [algorithm.upper(), *(f"{1e3 * median(each):.1f}" for each in (theirs, ours)), _ratios(theirs, ours)]
        )
    print_table(["update, ms", "Stable-Baselines3", "ours", "ratio"], rows)


def floor(rounds: int) -> None:
    """Beside a game of 16 agents that takes 10 ms a step."""
    contenders = {"a trainer that does nothing": ({"trainer_type": "idle"}, 6000)}
    for algorithm, steps in {"ppo": 12_000, "sac": 6000}.items():
        contenders[f"{algorithm}_transfer"] = shipped_config(f"{algorithm}_transfer")["default_settings"], steps
        contenders[f"{algorithm}, our hyperparameters"] = config_for(algorithm)["default_settings"], steps // 2
    found = [
        [as_the_game_sees_it(*each, World("3dball", agents=16, seed=seed), 0.01) for each in contenders.values()]
        for seed in range(rounds)
    ]
    rows = []
    for name, runs in zip(contenders, zip(*found)):
        (paces, pauses), floors = zip(*runs), [each[0][0] for each in found]
        rows.append(
            [
                name,
                f"{median(paces):,.0f}",
                _ratios(floors, paces, form=".2f"),
                median_and_range([1000 * each for each in pauses], ".0f"),
            ]
        )
    print_table(["trainer", "steps a second", "time, against the floor", "longest pause, ms"], rows)


def _large_update(trainer: str, case: str) -> tuple[float, float]:
    """Seconds for one update, and the megabytes that the process gains at most."""
    sensors, network, batches = LARGE[case]
    batch = batches[is_sac := trainer.startswith("sac")]
    own = {"steps_per_update": 24} if is_sac else {"buffer_size": 2 * batch, "num_epoch": 3}
    config = config_for(trainer, batch_size=batch, **own)
    config["default_settings"]["network_settings"].update(network)
    config["default_settings"]["time_horizon"] = 64
    rollout = 2 * batch + 64 * 12
    window = (1500, 2000) if is_sac else (3 * rollout, 5 * rollout)
    with peak_growth() as peak:
        return update_seconds(config, sensors, *window), peak[0]


def large(rounds: int) -> None:
    rows = []
    for algorithm in WINDOWS:
        for case in LARGE:
            names = algorithm, f"{algorithm}_transfer"
            stock, ours = zip(*([alone(_large_update, name, case) for name in names] for _ in range(rounds)))
            times, memory = ([[each[figure] for each in runs] for runs in (stock, ours)] for figure in range(2))
            medians = [f"{median(each) * unit:.0f}" for both, unit in [(times, 1e3), (memory, 1)] for each in both]
            rows.append([algorithm.upper(), case, *medians[:2], _ratios(*times), *medians[2:]])
            print(*rows[-1], flush=True)
    print_table(["", "agent", "update, ms: stock", "ours", "ratio", "MB: stock", "ours"], rows)


def main() -> None:
    measures = {each.__name__: each for each in (floor, large, beside_baselines3)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measures", nargs="+", choices=list(measures))
    parser.add_argument("--rounds", type=int, default=2)
    options = parser.parse_args()
    os.environ.update(ONE_THREAD)
    torch.set_num_threads(1)
    logging.disable(logging.WARNING)
    for name in options.measures:
        measures[name](options.rounds)


if __name__ == "__main__":
    main()
