"""The mlagents-transfer command."""

import argparse
import sys
from pathlib import Path

from mlagents_transfer.cli import demo

FEWEST_DEMO_STEPS = 1000


def main() -> None:
    parser = argparse.ArgumentParser(prog="mlagents-transfer", description="Tools beside the transfer trainers.")
    commands = parser.add_subparsers(dest="command", required=True)
    shown = commands.add_parser("demo", help=demo.__doc__, description=demo.__doc__)
    shown.add_argument("--results-dir", type=Path, default=Path("results"), help="default: %(default)s")
    shown.add_argument(
        "--steps", type=int, default=demo.STEPS, help="for the first run; the camera's get half (default: %(default)s)"
    )
    options = parser.parse_args()
    if options.steps < FEWEST_DEMO_STEPS:
        shown.error(f"--steps is {options.steps}. Give {FEWEST_DEMO_STEPS} or more.")
    try:
        demo.run_demo(options.results_dir.expanduser(), options.steps)
    except KeyboardInterrupt:
        sys.exit(130)
