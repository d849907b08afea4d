"""The experiments of Sun et al. beside our own methods, and a large agent beside stock, as scores of exports."""

import argparse

import numpy as np

from benchmarks.support.common import parse_arguments, print_table
from benchmarks.support.sweeping import Looks, jobs_of, max_steps, play_all
from mlagents_transfer.cli.compare.page import with_interval
from mlagents_transfer.cli.statistics import estimate
from mlagents_transfer.cli.sweep.file import Job

EPISODES = {"paper_cartpole": 10, "paper_cartpole_dqn": 10, "paper_hopper": 10, "paper_ball": 40, "humanoid": 30}
SOURCES = ("source", "untrained")


def _add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("sweeps", nargs="+", choices=list(EPISODES))
    parser.add_argument("--jobs", type=int, default=1)


def main() -> None:
    options = parse_arguments(__doc__, "paper", _add_arguments)
    for name in options.sweeps:

        def looks(job: Job, episodes: int = EPISODES[name]) -> Looks:
            return Looks([max_steps(job) // 2, max_steps(job)][job.variant in SOURCES :], episodes)

        rows = []
        for variant, runs in play_all(jobs_of(name, options.seeds), looks, options.results_dir / name, options).items():
            scores = [with_interval(estimate(np.array([score for _, score in look]))) for look in zip(*runs)]
            rows.append([variant, f"{runs[0][-1][0]:,}", *["", *scores][-2:]])
        print_table([name, "steps", "half way", "at the end"], rows)


if __name__ == "__main__":
    main()
