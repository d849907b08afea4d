"""`python .ci/installed.py wheel|git|lowest` installs the project as a user would, and tries it far from the checkout.

The environment is a fresh one, without any extra. The git URL stands for the last commit. `lowest` takes the wheel,
and then the lowest version that setup.py allows of each requirement.
"""

from __future__ import annotations

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT))

import run  # noqa: E402


def check(source: str, home: Path) -> None:
    run.VENV = home / "environment"
    os.environ.pop("PYTHONPATH", None)
    environ = run.activated()

    def call(program: str, *arguments: str) -> str:
        print("$", program, *arguments, flush=True)
        command = [shutil.which(program, path=environ["PATH"]) or program, *arguments]
        done = subprocess.run(command, cwd=home, env=environ, capture_output=True, text=True, errors="replace")
        if done.returncode != 0:
            sys.exit(done.stdout + done.stderr)
        return done.stdout

    call(*run.creation_command())
    if source != "git":
        call("python", "-m", "pip", "wheel", "--no-deps", str(ROOT))
    run.install([str(next(home.glob("*.whl"))) if source != "git" else f"git+{ROOT.as_uri()}"])
    if source == "lowest":
        stated = (ROOT / "setup.py").read_text().partition("install_requires")[2].partition("]")[0]
        call("python", "-m", "pip", "install", *map("==".join, re.findall(r'"([\w-]+)>=([\d.]+)', stated)))
    print(call("mlagents-transfer", "doctor"))
    for trainer, name in [
        ("ppo", "transfer.yaml"),
        *((each, f"transfer_{each}.yaml") for each in ("sac", "dqn", "poca")),
    ]:
        call("mlagents-transfer", "init", f"--trainer={trainer}")
        assert (home / "config" / name).read_text() == (ROOT / "config" / name).read_text()

    # The demo's second run is a transfer, under the real mlagents-learn.
    print(demo := call("mlagents-transfer", "demo", "--steps=1000"))
    assert "teacher (picked by auto)" in demo and "pip install matplotlib" in demo
    (taught,) = json.loads(call("mlagents-transfer", "inspect", "results/demo/v2", "--json"))["behaviors"]
    assert taught["unity"]["loads"] and "v1" in taught["source"]["path"]
    assert "pip install matplotlib" in call("mlagents-transfer", "compare", "results/demo")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", choices=["wheel", "git", "lowest"])
    with tempfile.TemporaryDirectory() as folder:
        check(parser.parse_args().source, Path(folder))
