"""What each way to shape an agent's play achieves, and what it costs."""

import argparse
from collections.abc import Iterable
from typing import Any

import numpy as np

from benchmarks.shaping import costs, routes, smoothing, styles, success
from benchmarks.support.common import mean_and_error, median_and_range, print_chosen_tables, print_table
from benchmarks.support.jobs import Case, Measure, measure_all


def _measured(measure: Measure, cases: Iterable[Case], options: argparse.Namespace) -> dict[Case, dict[str, Any]]:
    return measure_all(measure, [case for case in cases if options.only in case[0]], options, options.jobs)


def _smoothing_table(measure: Measure, names: list[str], options: argparse.Namespace) -> None:
    found, rows = _measured(measure, [(name, value) for name in names for value in "01"], options), []
    for name in dict.fromkeys(name for name, _ in found):
        row = [name]
        for figure, form in [("change", ".3f"), ("score", ",.0f"), ("ticked change", ""), ("ticked score", "")]:
            plain, smooth = (found[name, value][figure] for value in "01")
            row += [mean_and_error(each, form) for each in (plain, smooth) if form]
            row.append(f"{np.mean(smooth) / np.mean(plain):.2f}")
        rows.append(row)
    header = [word for kind in ("change", "score") for word in (f"{kind}: at 0", "at 1", "ratio")]
    print_table(["game", *header, "with Deterministic Inference: change", "score"], rows)


def action_smoothing(options: argparse.Namespace) -> None:
    _smoothing_table(smoothing.transferred, ["Hopper", "BipedalWalker", "Pendulum"], options)


def fresh_smoothing(options: argparse.Namespace) -> None:
    _smoothing_table(smoothing.fresh, ["Hopper"], options)


def cost_limit(options: argparse.Namespace) -> None:
    cases = [(name, str(arm)) for name, rule in costs.RULES.items() for arm in ("source", "limit", *rule.penalties)]
    rows = []
    for (name, arm), each in _measured(costs.costs, cases, options).items():
        kept = sum(cost <= 1.2 * costs.RULES[name].limit for cost in each["cost"])
        rows.append([name, arm, mean_and_error(each["cost"], ".1f"), str(kept), mean_and_error(each["score"])])
    print_table(["game", "limit or penalty", "cost", "seeds within 1.2 times the limit", "score"], rows)


def four_styles(options: argparse.Namespace) -> None:
    found, rows = _measured(styles.styles, [("yard",), ("Hopper",)], options), []
    for (name,), each in found.items():
        plain = _measured(smoothing.transferred, [(name, "0")], options)[name, "0"]["sampled"]
        scores = [mean_and_error(values, ".3g") for values in (plain, *zip(*each["scores"]))]
        lowest = median_and_range(np.min(each["scores"], axis=1) / np.mean(plain), ".2f")
        rows.append([name, *scores, lowest, *(mean_and_error(each[span], ".2f") for span in ("episodes", "clips"))])
    numbered = [f"style {number + 1}" for number in range(styles.STYLES)]
    print_table(["game", "plain", *numbered, "lowest, as a share", "told apart: by an episode", "by a clip"], rows)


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


def _add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--only", default="", help="only the rows whose name holds this text, such as Hopper")


def main() -> None:
    tables = action_smoothing, fresh_smoothing, cost_limit, four_styles, success_examples, soft_q
    print_chosen_tables(__doc__, "shaping", tables, _add_arguments)


if __name__ == "__main__":
    main()
