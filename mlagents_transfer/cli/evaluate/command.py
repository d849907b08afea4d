"""mlagents-transfer evaluate"""

import argparse
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from mlagents_transfer.cli.command import add_results_dir, at_least, in_columns
from mlagents_transfer.cli.connection import GameOptions, add_game_arguments
from mlagents_transfer.cli.evaluate.evaluation import Evaluation, PlayOptions, evaluate, rank
from mlagents_transfer.cli.evaluate.levels import DEFAULT_SHARES, PROMISE, Levels, make_levels
from mlagents_transfer.cli.report import Report
from mlagents_transfer.cli.statistics import CONFIDENCE, Estimate
from mlagents_transfer.errors import Refusal
from mlagents_transfer.figures import figure
from mlagents_transfer.paths import tidied

FAILED, NOT_KNOWN = 1, 3  # exit statuses


def _parameter(typed: str) -> tuple[str, float]:
    name, _, value = typed.rpartition("=")
    try:
        if name.strip():
            return name.strip(), float(value)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"it is {typed}. Give a name and a number, as in wall_height=4.5.")


def _share(typed: str) -> float:
    try:
        return float(typed.removesuffix("%")) / (100 if typed.endswith("%") else 1)
    except ValueError:
        raise argparse.ArgumentTypeError(f"it is {typed}. Give a share, such as 0.3 or 30%.") from None


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add, usual = parser.add_argument, PlayOptions()
    add("model", nargs="?", help="an .onnx file, or a run for the model that it says to ship")
    add("--run-id", help="the same, as mlagents-learn names a run")
    add("--episodes", type=at_least(1), default=usual.episodes, help="default: %(default)s")
    add(
        "--max-decisions",
        type=at_least(1),
        default=usual.max_decisions,
        help="cuts an episode short, and the wait for a behaviour (default: %(default)s)",
    )
    add("--deterministic", action="store_true", help="as Deterministic Inference in the Inspector")
    add("--behavior", help="the one that it plays (default: the model's name, or the game's only one)")
    add(
        "--parameter",
        type=_parameter,
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="an environment parameter (default: as in the run's last lesson)",
    )
    add("--opponent", metavar="MODEL", help="plays the other team")
    add("--min-score", type=float, help="the exit status is 1 if the model scores less")
    for flag, side in [("--min-stat", "less"), ("--max-stat", "more")]:
        add(
            flag,
            type=_parameter,
            action="append",
            default=[],
            metavar="NAME=VALUE",
            help=f"the exit status is 1 if the game's StatsRecorder gives {side} under this name",
        )
    add(
        "--baseline",
        metavar="MODEL",
        help="the exit status is 1 if the model is worse than this one, and 3 if that is not known",
    )
    add(
        "--tolerance",
        type=_share,
        default=usual.tolerance,
        help="the share of the baseline's score whose loss fails a model (default: %(default)s)",
    )
    task = parser.add_mutually_exclusive_group().add_argument
    task("--all", action="store_true", help="ranks every export that the run has kept")
    task("--record", type=tidied, metavar="DEMO", help="writes its play to this .demo file, and with --game a GIF too")
    task(
        "--levels",
        type=_share,
        nargs="*",
        metavar="SHARE",
        help="writes easy, medium and hard models, at these shares of its skill (default: 0.3 0.6 0.9)",
    )
    add_results_dir(parser)
    add_game_arguments(parser)


def run(arguments: argparse.Namespace) -> Report:
    if (model := arguments.model or arguments.run_id) is None:
        raise Refusal("Name the model to play: an .onnx file, or a run's id.")
    game, gates = GameOptions.of(arguments), {"min_score": arguments.min_score, "baseline": arguments.baseline}
    keys = "episodes", "max_decisions", "deterministic", "tolerance", "behavior", "opponent", "results_dir"
    given = {key: getattr(arguments, key) for key in keys}
    given.update(
        parameters=dict(arguments.parameter), min_stat=dict(arguments.min_stat), max_stat=dict(arguments.max_stat)
    )
    options = PlayOptions(**given, tell=partial(print, flush=True))
    is_gated = any(each is not None for each in gates.values()) or bool(options.min_stat or options.max_stat)
    if arguments.levels is not None:
        if is_gated:
            raise Refusal(
                "--levels makes models, and goes with no gate, such as --min-score or --baseline. Leave it out."
            )
        return _levels_report(make_levels(model, game, options, arguments.levels or DEFAULT_SHARES))
    if arguments.all:
        ranking = rank(model, game, options, **gates)
        rows = [[Path(each.model).name, f"{each.step or 0:,}", _with_interval(each.score)] for each in ranking]
        table = in_columns([["model", "step", "score"], *rows])
        data = {**_as_data(ranking[0]), "ranking": list(map(_as_data, ranking))}
        return Report(data, f"{table}\n\n{_in_words(ranking[0], is_gated)}", _status(ranking[0]))
    found = evaluate(model, game, options, **gates, record=arguments.record)
    return Report(_as_data(found), _in_words(found, is_gated), _status(found))


def _status(found: Evaluation) -> int:
    return FAILED if found.failures else NOT_KNOWN if found.doubts else 0


def _as_data(found: Evaluation) -> dict[str, Any]:
    baseline = found.baseline and _as_data(found.baseline)
    return {**asdict(found), "score": found.score._asdict(), "baseline": baseline, "passed": found.passed}


def _with_interval(score: Estimate) -> str:
    if score.low is None or score.high is None:
        return figure(score.value)
    return f"{figure(score.value)} ({CONFIDENCE:.0%} interval: {figure(score.low)} to {figure(score.high)})"


def _amount(cost: float | None) -> str:
    return "not known, since it was NaN or infinite in some steps" if cost is None else f"{figure(cost)} an episode"


def _statistic_line(name: str, found: Evaluation) -> str:
    own, other = found.statistics[name], found.baseline.statistics.get(name) if found.baseline else None
    value, baselines = ("no number" if each is None else figure(each) for each in (own, other))
    return f"The game's '{name}' is {value}{f', and {baselines} for the baseline' * (other is not None)}."


def _in_words(found: Evaluation, is_gated: bool) -> str:
    scores, length = found.scores, sum(found.lengths) / len(found.lengths)
    lines = [
        f"{found.model} scores {_with_interval(found.score)}.",
        f"Episodes: {len(scores)}, from {figure(min(scores))} to {figure(max(scores))}, with a mean of "
        f"{figure(length)} decisions. Actions: {'deterministic' if found.deterministic else 'sampled'}.",
        *(f"The cost '{name}' is {_amount(cost)}." for name, cost in found.costs.items()),
        *(_statistic_line(name, found) for name in found.statistics),
        *(f"Parameter {name}: {value}" for name, value in found.parameters.items()),
        *found.warnings,
    ]
    if found.outcomes:
        lines.append(
            "Against its opponent, it has {wins} wins, {draws} draws and {losses} losses.".format(**found.outcomes)
        )
    if found.cut_short:
        lines.append(f"{found.cut_short} had not ended after {max(found.lengths):,} decisions (--max-decisions).")
    if found.was_stopped:
        lines.append("It was stopped early, so short episodes count for more than their share.")
    if found.baseline:
        lines.append(f"The baseline, {found.baseline.model}, scores {_with_interval(found.baseline.score)}.")
        lines += [each for each in found.baseline.warnings if each not in found.warnings]
    lines += [f"Recorded: {each}" for each in found.recordings]
    if is_gated:
        lines += (
            [f"Failed. {each}" for each in found.failures]
            or [f"Not known. {each}" for each in found.doubts]
            or ["Passed."]
        )
    return "\n".join(lines)


def _levels_report(found: Levels) -> Report:
    rows = [
        [
            each.model,
            f"{each.wanted:.0%}",
            f"{each.share:.0%} ± {each.error:.0%}",
            figure(each.score),
            f"{each.clumsiness:.1%}",
        ]
        for each in found.levels
    ]
    missed = [each.name for each in found.levels if not each.is_on_target]
    lines = [
        f"{found.model} scores {figure(found.score)}, and random play {figure(found.random_score)}.",
        in_columns([["model", "asked for", "measured", "score", "clumsiness"], *rows]),
        *(f"{name} is over {100 * PROMISE:.0f} points off. Try again with more --episodes." for name in missed),
    ]
    return Report(asdict(found), "\n".join(lines), int(bool(missed)))
