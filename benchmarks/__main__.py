"""Measures every figure that the manual quotes. All but the last two go on from what they have kept."""

import argparse
import subprocess
import sys

BENCHMARKS = [
    "real_games",
    "against_stock",
    "speed floor large beside_baselines3",
    "matching",
    "survey",
    "claims",
    "teams",
    "shaping.tables action_smoothing cost_limit success_examples soft_q",
    "entity_branches first_runs more_rows",
    "several_sources halves",
    "several_sources one_of_four --seeds 10",
    "meta_learning",
    "shipping levels imitation smaller",
    "unity_configs",
    "kills --kills 60",
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="only these benchmarks, such as real_games")
    names = parser.parse_args().names
    for module, *arguments in map(str.split, BENCHMARKS):
        if not names or module.partition(".")[0] in names:
            subprocess.run([sys.executable, "-m", f"benchmarks.{module}", *arguments], check=True)


if __name__ == "__main__":
    main()
