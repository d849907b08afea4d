"""Transfers beside a plain resume and a fresh start, on games that nobody here wrote. Nothing is timed."""

import argparse

from benchmarks.support.common import parse_arguments, print_table
from benchmarks.support.jobs import measure_all
from benchmarks.support.real_cases import ARMS, CASES
from benchmarks.support.real_picture import draw
from benchmarks.support.real_runs import real
from benchmarks.support.real_tables import TABLES, Runs


def main() -> None:
    names = ["-".join(pair) for pair in CASES]

    def add(parser: argparse.ArgumentParser) -> None:
        parser.add_argument("--games", nargs="+", choices=names, default=names, help="only these games and trainers")

    options = parse_arguments(__doc__, "real_games", add)
    cases = [(*pair, arm) for pair, arms in CASES.items() if "-".join(pair) in options.games for arm in arms.split()]
    first = [case for case in cases if ARMS[case[-1]].source is None and not ARMS[case[-1]].goal]
    sources = measure_all(real, first, options, options.jobs)
    runs = Runs(sources | measure_all(real, [case for case in cases if case not in first], options, options.jobs))
    for table in TABLES:
        print_table(*table(runs))
    if runs.with_arm("resume"):
        draw(runs).savefig(options.results_dir / "real_games.png", dpi=110)


if __name__ == "__main__":
    main()
