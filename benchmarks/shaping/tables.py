"""What each way to shape an agent's play achieves, and what it costs."""

import argparse
from collections.abc import Iterable
from typing import Any

import numpy as np

from benchmarks.shaping import costs, routes, smoothing, success
from benchmarks.support.common import mean_and_error, median_and_range, print_chosen_tables, print_table
from benchmarks.support.jobs import Case, Measure, measure_all


def _measured(measure: Measure, cases: Iterable[Case], options: argparse.Namespace) -> dict[Case, dict[str, Any]]:
    return measure_all(measure, [case for case in cases if options.only in case[0]], options, options.jobs)


def action_smoothing(options: argparse.Namespace) -> None:
    cases = [(name, value) for name in ("Hopper", "Pendulum") for value in ("0", "0.1", "1")]
    found, rows = _measured(smoothing.transferred, cases, options), []
    for (name, value), runs in found.items():
        ratios = [f"{np.mean(each) / np.mean(found[name, '0'][figure]):.2f}" for figure, each in runs.items()]
        rows.append([name, value, mean_and_error(runs["change"], ".3f"), mean_and_error(runs["score"]), *ratios])
    header = ["ratio of the change", "of the score", "with Deterministic Inference: of the change", "of the score"]
    print_table(["game", "action_smoothing", "change", "score", *header], rows)


def cost_limit(options: argparse.Namespace) -> None:
    cases = [(name, str(arm)) for name, rule in costs.RULES.items() for arm in ("source", "limit", *rule.penalties)]
    rows = []
    for (name, arm), each in _measured(costs.costs, cases, options).items():
        kept = sum(cost <= 1.2 * costs.RULES[name].limit for cost in each["cost"])
        cost, length = median_and_range(each["cost"], ".1f"), median_and_range(each["length"], ",.0f")
        rows.append([name, arm, cost, str(kept), mean_and_error(each["score"]), length])
    print_table(
        ["game", "limit or penalty", "cost", "seeds within 1.2 times the limit", "score", "episode length"], rows
    )


def success_examples(options: argparse.Namespace) -> None:
    found = _measured(success.success, [(name,) for name in success.GOALS], options)
    rows = [
        [name, mean_and_error(each["untrained"], ".2f"), mean_and_error(each["success"], ".2f")]
        for (name,), each in found.items()
    ]
    print_table(["game", "success: untrained", "trained"], rows)


def soft_q(options: argparse.Namespace) -> None:
    found = _measured(routes.routes, [("plain",), ("fresh",), ("transfer",)], options)
    rows = [
        [arm, median_and_range(each["rarer"], ".2f"), mean_and_error(each["score"], ".3f")]
        for (arm,), each in found.items()
    ]
    print_table(["run", "share of the rarer route", "score"], rows)
    found = _measured(routes.variety, [("0",), ("0.3",)], options)
    rows = [
        [*case, median_and_range(each["varied"], ".0%"), median_and_range(each["score"], ".0f")]
        for case, each in found.items()
    ]
    print_table(["temperature in Acrobot", "choices other than the likeliest", "score"], rows)


def _add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--only", default="", help="only the rows whose name holds this text, such as Hopper")


def main() -> None:
    tables = action_smoothing, cost_limit, success_examples, soft_q
    print_chosen_tables(__doc__, "shaping", tables, _add_arguments)


if __name__ == "__main__":
    main()
