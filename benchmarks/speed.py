"""Time and memory of the trainers' parts, beside stock, Stable-Baselines3, and a trainer that does nothing."""

import argparse
import gc
import logging
import os
import subprocess
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from statistics import median
from typing import Any

import torch
import yaml

from benchmarks.sizes import alone, peak_growth
from benchmarks.support.common import median_and_range, print_table
from benchmarks.support.in_process import train
from benchmarks.support.stopwatch import Times, config_for, time_trainer
from mlagents_transfer.cli.learn import ONE_THREAD, shipped_config
from mlagents_transfer.player.academy import Academy
from mlagents_transfer.player.client import play
from mlagents_transfer.player.main import EDITOR_PORT
from mlagents_transfer.player.world import World

AGENTS = [("3dball", "state"), ("collector", "rays"), ("3dball", "camera")]
# From after the first updates, and under PPO over whole rollouts.
WINDOWS = {"ppo": (3200, 7400), "sac": (600, 1400)}
# The sensors, the network settings, and the batch of PPO and of SAC.
LARGE: dict[str, tuple[str, dict[str, Any], tuple[int, int]]] = {
    "512 x 3": ("rays", {"hidden_units": 512, "num_layers": 3}, (2048, 256)),
    "LSTM": ("rays", {"memory": {"memory_size": 128, "sequence_length": 16}}, (512, 256)),
    "84 x 84 camera": ("camera:side=84", {}, (128, 128)),
}
FRAME_BYTES = 3 * 84 * 84


def _ratios(slow: Sequence[float], fast: Sequence[float], *, form: str = ".1f") -> str:
    """Each of two neighbouring runs, since the machine's own speed drifts."""
    return median_and_range([theirs / ours for theirs, ours in zip(slow, fast)], form)


def parts(rounds: int) -> None:
    from benchmarks.support.baselines3 import update_timer

    rows, others = [], []
    for algorithm, window in WINDOWS.items():
        for agent in AGENTS:
            baselines3 = update_timer(algorithm) if agent == AGENTS[0] else lambda: 0.0
            names = algorithm, f"{algorithm}_transfer"
            found: Any = [
                [*(time_trainer(config_for(name), *agent, *window) for name in names), baselines3()]
                for _ in range(rounds)
            ]
            stock, ours, theirs = zip(*found)
            rows.append([algorithm.upper(), ", ".join(agent)])
            for part, unit, form in [("update", 1e3, ".1f"), ("step", 1e6, ".0f")]:
                times = [[getattr(each, part) for each in runs] for runs in (stock, ours)]
                rows[-1] += [*(format(unit * median(each), form) for each in times), _ratios(*times)]
            if any(theirs):
                own = [each.update for each in ours]
                others.append(
                    [algorithm.upper(), *(f"{1 / median(each):.0f}" for each in (theirs, own)), _ratios(theirs, own)]
                )
    print_table(["", "agent", "update, ms: stock", "ours", "ratio", "step, µs: stock", "ours", "ratio"], rows)
    print_table(["updates a second", "Stable-Baselines3", "ours", "ratio"], others)


class _TimedAcademy(Academy):
    def __init__(self, seed: int, agents: int | None) -> None:
        super().__init__(World("3dball", agents=agents, seed=seed), seed)
        self.moments: list[tuple[float, float, int]] = []  # when it was asked, when it answered, and the decisions

    def answer(self, command: Any) -> Any:
        asked, output = time.perf_counter(), super().answer(command)
        self.moments.append((asked, time.perf_counter(), len(self._asked)))
        return output


def _as_the_game_sees_it(
    settings: dict[str, Any], steps: int, seed: int, agents: int | None = None, step_seconds: float = 0.0
) -> tuple[float, float]:
    """Steps a second, and the longest wait for an answer, once the networks are built and before the only save."""
    academy = _TimedAcademy(seed, agents)
    with tempfile.TemporaryDirectory() as folder:
        config = Path(folder, "config.yaml")
        config.write_text(
            yaml.safe_dump({"default_settings": {**settings, "max_steps": steps, "checkpoint_interval": 10**9}})
        )
        command = [
            sys.executable,
            "-W",
            "ignore",
            "-m",
            "benchmarks.support.idle_trainer",
            str(config),
            f"--results-dir={folder}",
        ]
        with subprocess.Popen([*command, f"--seed={seed}"], stdout=subprocess.DEVNULL):
            gc.disable()  # or this process's own pauses would count
            play(EDITOR_PORT, 60, lambda _: academy, step_seconds)
            gc.enable()
    asked, answered, decisions = zip(*academy.moments[2:])
    longest = max(end - start for start, end in zip(answered, asked[1:]))
    return sum(decisions) / (asked[-1] - asked[0]), longest - step_seconds


def floor(rounds: int) -> None:
    """Beside a game that takes 10 ms a step, and then beside one that takes no time."""
    _against_the_floor(rounds, {"ppo": 12_000, "sac": 6000}, 16, 0.01)
    _against_the_floor(rounds, {"ppo": 9000, "sac": 3600})


def _against_the_floor(rounds: int, lengths: dict[str, int], *game: Any) -> None:
    contenders = {"a trainer that does nothing": ({"trainer_type": "idle"}, 6000)}
    for algorithm, steps in lengths.items():
        contenders[f"{algorithm}_transfer"] = shipped_config(f"{algorithm}_transfer")["default_settings"], steps
        contenders[f"{algorithm}, our hyperparameters"] = config_for(algorithm)["default_settings"], steps // 2
    found = [[_as_the_game_sees_it(*each, seed, *game) for each in contenders.values()] for seed in range(rounds)]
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


def _bytes_per_step(trainer: str, steps: int = 1000) -> float:
    """What is freed when a full replay buffer is dropped."""
    config = config_for(trainer, buffer_size=steps, buffer_init_steps=10 * steps)
    config["default_settings"]["max_steps"] = steps + 200
    tracemalloc.start()
    with tempfile.TemporaryDirectory() as results:
        trained: Any = train(Path(results), "run", config, "3dball", "camera:side=84").trainer
    owner, name = (trained.optimizer.algorithm, "replay") if trainer == "sac_transfer" else (trained, "update_buffer")
    held = owner.replay.steps if trainer == "sac_transfer" else owner.update_buffer.num_experiences
    gc.collect()
    before = tracemalloc.get_traced_memory()[0]
    delattr(owner, name)
    gc.collect()
    freed = before - tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    return freed / held


def replay(_: int) -> None:
    stock, ours = map(_bytes_per_step, ("sac", "sac_transfer"))
    row = [f"{stock:,.0f}", f"{ours:,.0f}", f"{stock / ours:.2f}", f"{ours / FRAME_BYTES:.3f}"]
    print_table(["bytes a step: stock", "ours", "ratio", "ours, against the frame's own"], [row])


def _in_a_new_process(trainer: str, first: int, last: int, agents: int = 12, **hyperparameters: int) -> Times:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        config = config_for(trainer, **hyperparameters)
        return pool.submit(time_trainer, config, "3dball", "state", first, last, agents).result()


def scaling(rounds: int) -> None:
    ppo, sac, run = "ppo_transfer", "sac_transfer", _in_a_new_process
    cases: dict[tuple[str, str], Callable[[int], Times]] = {
        (ppo, "agents, from 12"): lambda n: run(ppo, 5000, 13_200, agents=12 * n),
        (ppo, "buffer_size, from 1,024"): lambda n: run(ppo, 11_000, 21_500, buffer_size=1024 * n),
        (ppo, "steps, from 8,000"): lambda n: run(ppo, 8000 * n - 4100, 8000 * n),
        (sac, "agents, from 12"): lambda n: run(sac, 2500, 4000, agents=12 * n),
        (sac, "a full buffer, from 4,000"): lambda n: run(
            sac, 4000 * n + 500, 4000 * n + 2000, buffer_size=4000 * n, buffer_init_steps=4000 * n
        ),
        (sac, "steps, from 2,000"): lambda n: run(sac, 2000 * n - 1400, 2000 * n),
    }
    rows = []
    for case, measure in cases.items():
        small, large = zip(*([measure(1), measure(10)] for _ in range(rounds)))
        memory = " and ".join(f"{median(each.megabytes for each in runs):.0f}" for runs in (small, large))
        rows.append([*case, _ratios([each.whole for each in large], [each.whole for each in small]), memory])
    print_table(["trainer", "ten times the", "time per step, as a ratio", "MB gained, before and after"], rows)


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
        return time_trainer(config, "3dball", sensors, *window).update, peak[0]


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
    measures = {each.__name__: each for each in (parts, large, floor, replay, scaling)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measures", nargs="+", choices=list(measures))
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    os.environ.update(ONE_THREAD)
    torch.set_num_threads(1)
    logging.disable(logging.WARNING)
    for name in options.measures:
        measures[name](options.rounds)


if __name__ == "__main__":
    main()
