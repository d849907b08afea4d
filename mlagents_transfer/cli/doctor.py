"""mlagents-transfer doctor. It must run in a broken installation, so it uses only Python 3.9's standard library."""

from __future__ import annotations

import argparse
import math
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from importlib import metadata

from mlagents_transfer.cli.report import Report

PYTHONS = (3, 10, 1), (3, 10, 12)
# The lowest version that works, the lowest that no longer does, and why.
PACKAGES = {
    "mlagents": ("1.1.0", "1.2.0.dev1", "this plugin is written for these versions"),
    "torch": ("2.1.1", "2.9", "from 2.9 on, ML-Agents cannot export a model"),
    "numpy": ("1.23.5", "1.24", "ML-Agents asks for this range"),
    "protobuf": ("3.6", "3.21", "later versions cannot read ML-Agents' messages"),
    "setuptools": ("0", "81", "ML-Agents imports pkg_resources"),
    "onnx": ("1.15", "1.16", "ML-Agents asks for this one"),
    "onnxruntime": ("1.16", "1.24", "it runs teachers and checks exports"),
    "safetensors": ("0.4.5", "", "checkpoints are written with it"),
}
HOSTS_OWN = ("numpy", "protobuf", "onnx")  # their bounds are read from the installed ML-Agents, as they vary by version
REINSTALL = "in the project's folder, or with the wheel or git URL in place of the dot"
TRIAL_SECONDS = 300
NO_ANSWER = f"no answer in {TRIAL_SECONDS} seconds"
BUSY = "Close programs that keep the machine busy, let any virus scan of the new files end, and try again."


@dataclass(frozen=True)
class Finding:
    check: str
    state: str  # ok, warning, problem or skipped
    found: str
    fix: str = ""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """This command has no arguments of its own."""


def run(options: argparse.Namespace) -> Report:
    findings = [_python()]
    if findings[0].state == "ok":  # with the wrong Python, the whole environment must be replaced anyway
        findings += map(_package, PACKAGES)
        findings += _trials(is_a_version_wrong=any(each.state == "problem" for each in findings))
        findings.append(_command())
    problems = sum(each.state == "problem" for each in findings)
    lines = []
    for each in findings:
        lines.append(f"{each.state:<8} {each.check:<14} {each.found}")
        lines += [f"{'':<8} {'fix:':<14} {each.fix}"] * bool(each.fix)
    lines.append("Mend the problems from the top, and run this again." if problems else "Ready to train.")
    return Report({"problems": problems, "checks": list(map(asdict, findings))}, "\n".join(lines), min(problems, 1))


def _pip(arguments: str) -> str:
    python = f'"{sys.executable}"' if " " in sys.executable else sys.executable
    return f"{python} -m pip install {arguments}"


def _python() -> Finding:
    found = f"{'.'.join(map(str, sys.version_info[:3]))} at {sys.executable}"
    if PYTHONS[0] <= sys.version_info[:3] <= PYTHONS[1]:
        return Finding("Python", "ok", found)
    fix = "In the project's folder, `python run.py setup` builds an environment that has it, and all the rest."
    return Finding("Python", "problem", f"{found}, but ML-Agents installs only on 3.10.1 to 3.10.12", fix)


def _numbers(version: str) -> list[float]:
    """A development version sorts before the final one of its number."""
    numbers, development = [int(each) for each in re.findall(r"\d+", version)[:3]], re.search(r"\.dev(\d+)", version)
    return [*numbers, int(development[1]) if development else math.inf] if len(numbers) == 3 else [*numbers]


def _hosts_bounds(name: str) -> tuple[str, str] | None:
    """Returns the version bounds that ML-Agents declares, or None if it is missing or they cannot be parsed."""
    try:
        lines = [line for host in ("mlagents", "mlagents-envs") for line in metadata.requires(host) or ()]
    except metadata.PackageNotFoundError:
        return None
    stated = " ".join(line for line in lines if re.match(rf"{name}(?![\w-])", line))
    if not stated or re.search(r"<=|~=|!=", stated):
        return None
    exact = map(_numbers, re.findall(r"==([\d.]+)", stated))
    beyond = re.findall(r"<([\d.]+)", stated) + [f"{each[0]}.{each[1] + 1}" for each in exact]
    return max(re.findall(r"[>=]=([\d.]+)", stated), key=_numbers, default="0"), min(beyond, key=_numbers, default="")


def _package(name: str) -> Finding:
    lowest, beyond, reason = PACKAGES[name]
    lowest, beyond = (name in HOSTS_OWN and _hosts_bounds(name)) or (lowest, beyond)
    bounds = [f">={lowest}"] * (lowest != "0") + [f"<{beyond}"] * bool(beyond)
    fix = _pip(f'"{name}{",".join(bounds)}"')
    try:
        version = metadata.version(name) or "damaged"
    except metadata.PackageNotFoundError:
        return Finding(name, "problem", f"not installed ({reason})", fix)
    if _numbers(version) < _numbers(lowest) or (beyond and _numbers(version) >= _numbers(beyond)):
        return Finding(name, "problem", f"{version} ({reason})", fix)
    return Finding(name, "ok", version)


def _trials(is_a_version_wrong: bool) -> Iterator[Finding]:
    """Runs the trials in a subprocess, since a broken library may crash, and outside any clone, like mlagents-learn."""
    trials = {
        "ML-Agents": ("it starts", _pip("--force-reinstall --no-deps mlagents==1.1.0 mlagents-envs==1.1.0")),
        "plugin": ("mlagents-learn finds its trainers", f"{_pip('--force-reinstall --no-deps .')}  ({REINSTALL})"),
        "export": (
            "a trial model runs, and keeps to Unity's format",
            _pip('--force-reinstall --no-deps "onnx==1.15.0" "onnxruntime<1.24"'),
        ),
    }
    passed, error = _run_trials()
    for number, (name, (success, fix)) in enumerate(trials.items()):
        if number < passed:
            yield Finding(name, "ok", success)
        elif number > passed:
            yield Finding(name, "skipped", "it needs the one above")
        elif error == NO_ANSWER:
            yield Finding("time", "problem", f"the trial of {name} gave {error}, which shows no fault in it", BUSY)
            yield Finding(name, "skipped", "it needs the one above")
        else:
            yield Finding(
                name, "problem", error, "Mend the versions above." if is_a_version_wrong else _cure(error, fix)
            )


def _run_trials() -> tuple[int, str]:
    """Returns how many trials passed, and the error message of the one that failed."""
    code = "import mlagents.trainers.learn; print('passed'); import mlagents_transfer.cli.trials as each; each.main()"
    with tempfile.TemporaryDirectory() as folder:
        try:
            done = subprocess.run(
                [sys.executable, "-u", "-W", "ignore", "-c", code],
                capture_output=True,
                cwd=folder,
                encoding="utf-8",
                errors="replace",
                env={**os.environ, "PYTHONIOENCODING": "utf-8"},
                timeout=TRIAL_SECONDS,
            )
        except subprocess.TimeoutExpired as hung:  # Its output is text on Windows, and bytes elsewhere.
            return str(hung.stdout).count("passed"), NO_ANSWER
    lines = done.stderr.strip().splitlines() or [f"Python ended with status {done.returncode}"]
    errors = [line for line in lines if re.match(r"[\w.]+(Error|Exception)\b", line)]
    return done.stdout.splitlines().count("passed"), (errors or lines)[-1]


def _cure(error: str, otherwise: str) -> str:
    if re.search(r"DLL load failed|WinError (126|1114)", error):
        return "Install Microsoft's Visual C++ Redistributable (x64), and open a new terminal."
    if "cygrpc" in error:  # the versions that ML-Agents asks for have no wheel for Apple silicon
        return _pip("grpcio==1.53.2")
    if "GLIBCXX" in error:
        return "A library wants a newer libstdc++. With conda: `conda install -c conda-forge libstdcxx-ng`."
    if "No module named" in error:
        return f"{_pip('.')}  ({REINSTALL})"
    return otherwise


def _command() -> Finding:
    name, folder = "mlagents-learn", sysconfig.get_path("scripts")
    own, on_path = shutil.which(name, path=folder), shutil.which(name)
    if own and on_path and os.path.samefile(own, on_path):
        return Finding(name, "ok", on_path)
    found = f"this terminal runs another installation's, {on_path}" if on_path else "not on this terminal's PATH"
    return Finding(name, "warning", found, f"Activate this environment, or run it from {folder}")
