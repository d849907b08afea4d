"""Steps and time until 3DBall's exported ONNX scores 95: our trainers beside stock's, one run at a time."""

import os
import signal
import statistics
import time
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from benchmarks.common import EPISODES, median_and_range, parse_arguments, print_table
from mlagents_transfer.cli.learn import Learn, progress_of, shipped_config
from mlagents_transfer.cli.scores import exports, score

TARGET = 95
EXPORT_EVERY = {"ppo": 4000, "sac": 2000}
# Episodes are reported as they end, long after an export plays as well. So a run is stopped once they are this good.
STOP_AT = 99


class Outcome(NamedTuple):
    steps: int
    seconds: float  # from the command's start until that export was written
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
    settings = {**settings, "checkpoint_interval": every, "summary_freq": every, "keep_checkpoints": 1000}
    started, stopping = time.time(), False
    with Learn(results, run_id, {"default_settings": settings}, "3dball", "state", seed).start() as process:
        for line in process.stdout or ():
            _, reward = progress_of(line) or (0, None)
            if reward is not None and reward >= STOP_AT and not stopping:
                process.send_signal(signal.SIGINT)
                stopping = True
    outcome = None
    for step, model in exports(results / run_id / "3DBall").items():
        outcome = Outcome(step, model.stat().st_mtime - started, score(model, "3dball", "state", EPISODES) >= TARGET)
        if outcome.reached:
            break
    if outcome is None:
        raise SystemExit(f"The run {run_id} in {results} exported nothing.")
    return outcome


def main() -> None:
    default = os.environ.get("UNITY_SAMPLES")
    options = parse_arguments(
        __doc__,
        "against_stock",
        lambda parser: parser.add_argument("--unity-samples", type=Path, default=default, required=not default),
    )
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
