"""Runs a benchmark's measurements for each seed, and keeps their outcomes, so that a stopped benchmark can go on."""

import argparse
import json
import logging
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import torch

from mlagents_transfer.cli.learn import ONE_THREAD

Case = tuple[str, ...]
Measure = Callable[..., dict[str, Any]]  # takes the results folder, the seed, and a case's words


def outcome(measure: Measure, results: Path, seed: int, case: Case) -> dict[str, Any]:
    record = results / f"{'-'.join([measure.__name__, *case, str(seed)])}.json".replace(":", "_")
    if not record.exists():
        torch.set_num_threads(1)
        logging.disable(logging.WARNING)
        record.write_text(json.dumps(measure(results, seed, *case)))
        print(record.stem, record.read_text(), flush=True)
    return json.loads(record.read_text())


def measure_all(
    measure: Measure, cases: Sequence[Case], options: argparse.Namespace, jobs: int
) -> dict[Case, dict[str, list[Any]]]:
    """For each case and each of its figures, a value for each seed."""
    options.results_dir.mkdir(parents=True, exist_ok=True)
    os.environ.update(ONE_THREAD)
    found = {}
    with ProcessPoolExecutor(jobs, get_context("spawn")) as pool:
        seeds = range(options.seeds)
        running = {
            case: [pool.submit(outcome, measure, options.results_dir, seed, case) for seed in seeds] for case in cases
        }
        for case, each_seed in running.items():
            outcomes = [job.result() for job in each_seed]
            found[case] = {figure: [each[figure] for each in outcomes] for figure in outcomes[0]}
    return found
