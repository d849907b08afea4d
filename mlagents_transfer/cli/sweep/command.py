"""mlagents-transfer sweep"""

import argparse
import contextlib
import os
import signal
from collections import Counter

from mlagents_transfer.cli.command import add_results_dir, at_least
from mlagents_transfer.cli.main import INTERRUPTED
from mlagents_transfer.cli.report import Report
from mlagents_transfer.cli.sweep.cluster import Cluster
from mlagents_transfer.cli.sweep.file import SweepFile
from mlagents_transfer.cli.sweep.launch import NOTES, launch, log_of
from mlagents_transfer.cli.sweep.schedule import DONE, Schedule
from mlagents_transfer.cli.sweep.tuning import BEST_CONFIG, Tuning, in_words
from mlagents_transfer.errors import Refusal
from mlagents_transfer.figures import figure
from mlagents_transfer.paths import find_path
from mlagents_transfer.player.world import World
from mlagents_transfer.training.checks.retry import for_the_shell

CORES_PER_RUN = 2  # ML-Agents busy-waits on one core, while the game runs on another


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", help="a sweep file (docs/tools.md). Give the same again to go on where it stopped")
    parser.add_argument("--jobs", type=at_least(1), help="runs at once (default: half the cores; Dask's threads)")
    parser.add_argument("--scheduler", metavar="ADDRESS", help="of a Dask cluster, such as tcp://127.0.0.1:8786")
    parser.add_argument("--base-port", type=at_least(1), help="the lowest port to use (default: any that are free)")
    add_results_dir(parser)


def run(options: argparse.Namespace) -> Report:
    if (file := find_path(options.file)) is None:
        raise Refusal(f"The sweep file '{options.file}' does not exist. docs/tools.md shows how to write one.")
    sweep, results = SweepFile(file, options.base_port), options.results_dir / file.stem
    for game, sensors in {(job.game, job.sensors) for job in sweep.jobs if job.game}:
        World(game, sensors, agents=1)  # a wrong name is refused before any run
    work = Tuning(sweep, results) if sweep.ranges else Schedule(sweep.jobs, results)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if options.scheduler:
        with contextlib.closing(Cluster(options.scheduler)) as cluster:
            if not cluster.places:
                print(f"The cluster has no worker yet. Runs wait for `dask worker {options.scheduler}`.")
            work.run(cluster.launch, options.jobs or max(cluster.places, 1))
    else:
        work.run(launch, options.jobs or max((os.cpu_count() or 1) // CORES_PER_RUN, 1))
    return _tuning_report(work) if isinstance(work, Tuning) else _report(work)


def _tuning_report(tuning: Tuning) -> Report:
    best, config = tuning.best, tuning.results / BEST_CONFIG
    counts = Counter(each["state"] for each in tuning.trials)
    lines = [f"Trials: {', '.join(f'{count} {state}' for state, count in counts.items()) or 'none has ended'}."]
    if best:
        lines.append(
            f"The best is {best['name']}, which scored {figure(best['score'])} with {in_words(best['settings'])}."
        )
        lines.append(f"Its config is {config}")
    if counts["failed"]:
        lines.append(f"Their output is in {tuning.results / NOTES}.")
    if tuning.was_stopped:
        lines.append("The same command goes on with the search.")
    data = {"results": str(tuning.results), "trials": tuning.trials, "best": best, "config": best and str(config)}
    return Report(data, "\n".join(lines), INTERRUPTED if tuning.was_stopped else int(best is None))


def _report(schedule: Schedule) -> Report:
    counts, results = Counter(schedule.states.values()), schedule.results
    runs = [
        {
            "run_id": job.run_id,
            "variant": job.variant,
            "seed": job.seed,
            "state": schedule.states[job.run_id],
            "reason": schedule.reasons.get(job.run_id),
            "folder": str(results / job.run_id),
            "log": str(log_of(job, results)),
        }
        for job in schedule.jobs
    ]
    lines = [f"Runs: {', '.join(f'{count} {state}' for state, count in counts.items())}."]
    if counts[DONE] < len(runs):
        lines.append(f"Their output is in {results / NOTES}. The same command goes on with those that are not done.")
    if counts[DONE]:
        lines.append(f"To see them:\n  {for_the_shell(['mlagents-transfer', 'compare', str(results)])}")
    status = INTERRUPTED if schedule.was_stopped else int(counts[DONE] < len(runs))
    return Report({"results": str(results), "runs": runs}, "\n".join(lines), status)
