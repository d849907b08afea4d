"""mlagents-transfer compare"""

import argparse
from typing import Any

from mlagents_transfer.cli.command import NO_PICTURE, add_results_dir, can_draw, in_columns, writing
from mlagents_transfer.cli.compare.comparison import Comparison
from mlagents_transfer.cli.compare.curves import SCORE
from mlagents_transfer.cli.compare.page import page, picture, table
from mlagents_transfer.cli.compare.runs import compare
from mlagents_transfer.cli.report import Report
from mlagents_transfer.cli.statistics import Estimate
from mlagents_transfer.paths import tidied
from mlagents_transfer.storage import atomic


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "runs",
        nargs="+",
        help="run ids, folders of runs or patterns. Runs called <name>-seed<n> form a group, and so do those after "
        "<name>=, as in old=v1-*",
    )
    parser.add_argument("--baseline", help="the group that the head start is over (default: the first)")
    parser.add_argument("--score", type=float, help="the one to reach (default: 90%% of the way to the best final one)")
    parser.add_argument("--tag", default=SCORE, help="the curve, by its name in TensorBoard (default: %(default)s)")
    parser.add_argument("--behavior", help="default: each")
    parser.add_argument("--out", type=tidied, help="the page, beside which goes a .png (default: results/compare.html)")
    add_results_dir(parser)


def run(options: argparse.Namespace) -> Report:
    keys = "baseline", "score", "tag", "behavior", "results_dir"
    found = compare(*options.runs, **{key: getattr(options, key) for key in keys})
    comparisons, notes = list(found.behaviors.values()), found.notes
    out = options.out or options.results_dir / "compare.html"
    out = out / "compare.html" if out.is_dir() else out
    stem = out.stem if out.suffix.lower() in (".html", ".htm", ".png") else out.name
    files, png = {"page": out.with_name(f"{stem}.html")}, picture(comparisons) if can_draw() else None
    with writing(out):
        if png is None:
            notes.append(NO_PICTURE)
        else:
            files["picture"] = out.with_name(f"{stem}.png")
            atomic.write_file(files["picture"], png)
        atomic.write_file(files["page"], page(comparisons, png, notes).encode(errors="replace"))
    tables = [f"{each.behavior}\n{in_columns(table(each))}\n" for each in comparisons]
    text = "\n".join([*tables, *notes, *(f"{f'The {name}:':<12} {path}" for name, path in files.items())])
    data = {each.behavior: _as_data(each) for each in comparisons}
    return Report({"behaviors": data, "notes": notes, **{name: str(path) for name, path in files.items()}}, text)


def _as_data(comparison: Comparison) -> dict[str, Any]:
    groups = [
        {key: value._asdict() if isinstance(value, Estimate) else value for key, value in vars(each).items()}
        for each in comparison.standings
    ]
    return {"tag": comparison.tag, "goal": comparison.goal, "groups": groups}
