"""What the benchmarks share."""

import argparse
import os
import statistics
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from mlagents_transfer.cli.learn import shipped_config


def parse_arguments(
    description: str | None, name: str, add: Callable[[argparse.ArgumentParser], Any] = lambda parser: None
) -> Any:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--jobs", type=int, default=2, help="for whatever is not timed")
    parser.add_argument("--results-dir", type=Path, default=Path("results", "benchmarks", name))
    add(parser)
    return parser.parse_args()


def print_chosen_tables(
    description: str | None,
    name: str,
    tables: Sequence[Callable[[argparse.Namespace], None]],
    add: Callable[[argparse.ArgumentParser], Any] = lambda parser: None,
) -> None:
    """Calls those of the `tables` that the command line names."""
    by_name = {each.__name__: each for each in tables}

    def add_all(parser: argparse.ArgumentParser) -> None:
        parser.add_argument("tables", nargs="+", choices=list(by_name))
        add(parser)

    options = parse_arguments(description, name, add_all)
    for chosen in options.tables:
        by_name[chosen](options)


def add_unity_samples(parser: argparse.ArgumentParser) -> None:
    default = os.environ.get("UNITY_SAMPLES")
    parser.add_argument("--unity-samples", type=Path, default=default, required=not default)


def steady_config(trainer: str) -> dict[str, Any]:
    """A shipped config without what hurries a fresh start along. No fresh start on it is a baseline."""
    config = shipped_config(trainer)
    hyperparameters = config["default_settings"]["hyperparameters"]
    hyperparameters.pop("first_buffer_size", None)
    hyperparameters.pop("entcoef_learning_rate", None)
    return config


def exporting_config(trainer: str, steps: int, every: int) -> dict[str, Any]:
    """The start of a run, with every checkpoint kept."""
    config = steady_config(trainer)
    config["default_settings"].update(max_steps=steps, checkpoint_interval=every, keep_checkpoints=0)
    # A linear schedule would run down within this short run, and steady it more than a user's is.
    config["default_settings"]["hyperparameters"]["learning_rate_schedule"] = "constant"
    return config


def median_and_range(values: Sequence[float], form: str) -> str:
    return f"{statistics.median(values):{form}} ({min(values):{form}} to {max(values):{form}})"


def mean_and_error(values: Sequence[float], form: str = ",.0f") -> str:
    error = statistics.stdev(values) / len(values) ** 0.5 if len(values) > 1 else float("nan")
    return f"{statistics.mean(values):{form}} ± {error:{form}}"


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print()
    for row in [header, ["---"] * len(header), *rows]:
        print(f"| {' | '.join(row)} |")
