"""Steps and time until 3DBall's exported ONNX scores 95: our trainers beside stock's, one run at a time.

It pauses runs by signal, so it needs Linux or macOS.
"""

import re
import signal
import statistics
import time
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from benchmarks.common import add_unity_samples, median_and_range, parse_arguments, print_table
from mlagents_transfer.cli.learn import Learn, shipped_config
from mlagents_transfer.cli.scores import score

TARGET = 95
EPISODES = 50
EXPORT_EVERY = {"ppo": 4000, "sac": 2000}


class Outcome(NamedTuple):
    steps: int
    seconds: float  # from the command's start until that export was written, less the pauses for scoring
    reached: bool


def contenders(algorithm: str, samples: Path) -> dict[str, dict[str, Any]]:
    unity = yaml.safe_load((samples / "configs" / f"{algorithm}-3DBall.yaml").read_bytes())["behaviors"]["3DBall"]
    ours = f"{algorithm}_transfer"
    return {
        f"{algorithm}, Unity's config": unity,
        f"{ours}, Unity's config": {**unity, "trainer_type": ours},
        f"{ours}, our config": shipped_config(ours)["default_settings"],
    }


def race(results: Path, run_id: str, settings: dict[str, Any], every: int, seed: int) -> Outcome:
    # max_steps stays as it is, since the learning rate's schedule hangs on it.
    settings = {**settings, "checkpoint_interval": every}
    outcome, started = None, time.perf_counter()
    with Learn(results, run_id, {"default_settings": settings}, "3dball", "state", seed).start() as process:
        for line in process.stdout or ():
            exported = re.search(r"Exported (.*-(\d+)\.onnx)", line)
            if exported and not (outcome and outcome.reached):
                # The run stands still while its export is scored, and so does its clock.
                process.send_signal(signal.SIGSTOP)
                paused = time.perf_counter()
                reached = score(Path(exported[1]), "3dball", "state", EPISODES) >= TARGET
                outcome = Outcome(int(exported[2]), paused - started, reached)
                started += time.perf_counter() - paused
                process.send_signal(signal.SIGCONT)
                if reached:
                    process.send_signal(signal.SIGINT)
    if outcome is None:
        raise SystemExit(f"The run {run_id} in {results} exported nothing.")
    return outcome


def main() -> None:
    options = parse_arguments(__doc__, "against_stock", add_unity_samples)
    options.results_dir.mkdir(parents=True)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job would pass "ignore" on to the runs
    rows = []
    for algorithm, every in EXPORT_EVERY.items():
        field = contenders(algorithm, options.unity_samples)
        outcomes: dict[str, list[Outcome]] = {name: [] for name in field}
        for seed in range(options.seeds):  # in turn, so that a slow spell of the machine falls on all alike
            for number, (name, settings) in enumerate(field.items()):
                outcomes[name].append(race(options.results_dir, f"{algorithm}-{number}-{seed}", settings, every, seed))
                print(f"{name}, seed {seed}: {outcomes[name][-1]}", flush=True)
        stock_steps, stock_seconds, _ = zip(*next(iter(outcomes.values())))
        for name, runs in outcomes.items():
            steps, seconds, reached = zip(*runs)
            pairs = [(stock_steps, steps), (stock_seconds, seconds)]
            ratios = [f"{statistics.median(stock) / statistics.median(own):.1f}" for stock, own in pairs]
            spreads = [median_and_range(steps, ",.0f"), median_and_range(seconds, ".0f")]
            rows.append([name, f"{sum(reached)} of {len(runs)}", *spreads, *ratios])
    print_table(["trainer", "reached 95", "steps", "seconds", "times fewer steps", "times less time"], rows)


if __name__ == "__main__":
    main()
