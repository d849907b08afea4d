"""Whether a check hangs on its seed: runs it with each of many, and counts the passes.

`tests` are those of the suite that are marked statistical. `learning` are the longer checks in benchmarks/learning.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from xml.etree import ElementTree

from mlagents_transfer.cli.learn import ONE_THREAD

ROOT = Path(__file__).parents[1]
CHECKS = {"tests": ["tests", "-m", "statistical"], "learning": ["benchmarks/learning"]}


def outcomes(checks: list[str], seed: int) -> dict[str, str | None]:
    """By check, why it failed, or None. Those that were skipped are left out."""
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "report.xml")
        command = [sys.executable, "-m", "pytest", *checks, f"--seed={seed}", f"--junitxml={report}"]
        subprocess.run(
            [*command, f"--basetemp={folder}/runs"], cwd=ROOT, env={**os.environ, **ONE_THREAD}, capture_output=True
        )
        cases = [case for case in ElementTree.parse(report).iter("testcase") if case.find("skipped") is None]
    found = {}
    for case in cases:
        faults = [each.get("message", "") for each in case if each.tag in ("failure", "error")]
        found[name := f"{case.get('classname', '').rpartition('.')[2]}::{case.get('name')}"] = next(iter(faults), None)
        if faults:
            print(f"seed {seed}: {name}: {faults[0].splitlines()[0][:200]}", flush=True)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checks", choices=CHECKS)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("-k", dest="only", default="", help="as pytest's")
    options = parser.parse_args()
    checks, passes = [*CHECKS[options.checks], "-k", options.only], defaultdict(list)
    with ThreadPoolExecutor(options.jobs) as pool:
        for found in pool.map(lambda seed: outcomes(checks, seed), range(options.seeds)):
            for name, fault in found.items():
                passes[name].append(fault is None)
    for name, each in passes.items():
        print(f"{sum(each):>3} of {len(each)}  {name}")
    sys.exit(not passes or not all(map(all, passes.values())))


if __name__ == "__main__":
    main()
