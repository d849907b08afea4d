"""Transfers beside a plain resume and a fresh start, on games that nobody here wrote. Nothing is timed."""

import argparse

from benchmarks.support.common import parse_arguments, print_table
from benchmarks.support.jobs import measure_all
from benchmarks.support.real_cases import ARMS, CASES
from benchmarks.support.real_picture import draw
from benchmarks.support.real_runs import real
from benchmarks.support.real_tables import TABLES, Runs, useless_edits


def main() -> None:
    def add(parser: argparse.ArgumentParser) -> None:
        parser.add_argument("--jobs", type=int, default=1)
        parser.add_argument("--useless-edits", nargs="+", metavar="GAME-TRAINER", help="only these rows of that table")

    options = parse_arguments(__doc__, "real_games", add)
    cases = [(*case, arm) for case, arms in CASES.items() for arm in arms.split()]
    if options.useless_edits:
        arms = ("fresh", "resume", "surgery", "teacher")
        cases = [case for case in cases if "-".join(case[:2]) in options.useless_edits and case[2] in arms]
    found = {}
    for is_fresh in (True, False):  # the fresh starts leave the sources
        some = [case for case in cases if (ARMS[case[-1]].source is None) == is_fresh]
        found.update(measure_all(real, some, options, options.jobs))
    runs = Runs(found)
    for table in [useless_edits] if options.useless_edits else TABLES:
        print_table(*table(runs))
    if not options.useless_edits:
        draw(runs).savefig(options.results_dir / "real_games.png", dpi=110)


if __name__ == "__main__":
    main()
