"""Builds .venv once, then runs a command in it. Needs Python 3.9 or later, and nothing else.

python run.py demo           train, add sensors, transfer, and plot the result
python run.py test           run the tests (further arguments go to pytest)
python run.py setup          only build .venv
python run.py <command> ...  run python, mlagents-learn, tensorboard or any other command in .venv
"""

from __future__ import annotations

import hashlib
import json
import os
import platform
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
STAMP = VENV / "built-from.json"
# Beside .venv, because conda refuses to build in a folder that holds anything.
BUILDING = ROOT / ".venv.building"
IS_SUITABLE = "import sys; sys.exit(not (3, 10, 1) <= sys.version_info[:3] <= (3, 10, 12))"
IS_APPLE_SILICON = (sys.platform, platform.machine()) == ("darwin", "arm64")
# No grpcio that ML-Agents 1.1.0 allows has a wheel for it. This one is what ML-Agents' next version allows.
APPLE_GRPC = "grpcio==1.53.2"
LIST_REQUIREMENTS = """from importlib.metadata import requires
print(*requires("mlagents-envs"), *requires("mlagents"), *requires("mlagents-transfer"), sep="\\n")"""
NO_BUILDER = """ML-Agents needs Python 3.10.1 to 3.10.12, and this machine has nothing to get it with.
Install one of these, open a new terminal, and run this command again:
  micromamba, or conda    https://mamba.readthedocs.io
  uv                      https://docs.astral.sh/uv
  Python 3.10.11          https://www.python.org/downloads/release/python-31011"""


def program_folders() -> list[str]:
    if os.name == "nt":  # conda and venv lay a Windows environment out differently
        return [str(VENV), str(VENV / "Scripts"), str(VENV / "Library" / "bin")]
    return [str(VENV / "bin")]


def venv_python() -> str | None:
    for folder in program_folders():
        python = Path(folder, "python.exe" if os.name == "nt" else "python")
        if python.is_file():
            return str(python)
    return None


def activated() -> dict[str, str]:
    environ = {key: value for key, value in os.environ.items() if key != "PYTHONHOME"}
    environ["PATH"] = os.pathsep.join([*program_folders(), environ.get("PATH", "")])
    environ["PYTHONNOUSERSITE"] = "1"  # a numpy in the user's own folder would win over a conda environment's
    return environ


def is_suitable(python: list[str]) -> bool:
    try:
        return subprocess.run([*python, "-c", IS_SUITABLE], capture_output=True).returncode == 0
    except OSError:
        return False


def creation_command() -> list[str]:
    recipe = ["--prefix", str(VENV), "--file", str(ROOT / "environment.yml")]
    for name, arguments in [
        ("micromamba", ["create", "--yes", "--quiet", *recipe]),
        ("mamba", ["env", "create", "--quiet", *recipe]),
        ("conda", ["env", "create", "--quiet", *recipe]),
        ("uv", ["venv", "--seed", "--python", "3.10.12", str(VENV)]),
    ]:
        program = shutil.which(name)
        if program:
            return [program, *arguments]
    for python in ([sys.executable], ["python3.10"], ["py", "-3.10"], ["python3"], ["python"]):
        if is_suitable(python):
            return [*python, "-m", "venv", str(VENV)]
    sys.exit(NO_BUILDER)


def build_step(what: str, command: list[str], environ: dict[str, str]) -> None:
    print(f"run.py: {what} ...", file=sys.stderr, flush=True)
    done = subprocess.run(command, cwd=ROOT, env=environ, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    if done.returncode != 0:
        print(done.stdout.decode(errors="replace"), file=sys.stderr)
        sys.exit(f"run.py: {what} failed, for the reason above. Mend that, then run this command again.")


def fingerprints() -> dict[str, str]:
    def digest(name: str) -> str:
        return hashlib.sha256((ROOT / name).read_bytes().replace(b"\r\n", b"\n")).hexdigest()

    # An environment holds its own path, so one that was moved is built again.
    return {"environment": f"{digest('environment.yml')} {VENV}", "packages": digest("setup.py")}


def read_stamp() -> dict[str, str]:
    try:
        return json.loads(STAMP.read_text(encoding="utf-8"))
    except (OSError, ValueError):
        return {}


def create_environment() -> None:
    command = creation_command()
    BUILDING.touch()
    if VENV.exists():
        shutil.rmtree(VENV)
    always_yes = {**os.environ, "CONDA_ALWAYS_YES": "true", "MAMBA_ALWAYS_YES": "true"}
    build_step(f"building .venv with {Path(command[0]).stem} (once; it takes a few minutes)", command, always_yes)


def install(package: list[str]) -> None:
    what, pip = "installing ML-Agents and this plugin", [str(venv_python()), "-m", "pip", "install"]
    if IS_APPLE_SILICON:
        build_step(what, [*pip, "--no-deps", "mlagents==1.1.0", "mlagents-envs==1.1.0", *package], activated())
        listed = subprocess.check_output([pip[0], "-I", "-c", LIST_REQUIREMENTS], text=True)
        what, package = "installing what they need", with_apples_grpc(listed.splitlines(), "[dev]" in package[-1])
    build_step(what, [*pip, *package], activated())


def with_apples_grpc(requirements: list[str], for_development: bool) -> list[str]:
    if for_development:
        requirements = [re.sub(r"; *extra == .dev.$", "", each) for each in requirements]
    return [APPLE_GRPC, *(each for each in requirements if not re.search(r"^grpcio|^mlagents|extra ==", each))]


def set_up() -> None:
    wanted, built, python = fingerprints(), read_stamp(), venv_python()
    if python and wanted.items() <= built.items():
        return
    unmarked = not STAMP.exists() and not BUILDING.exists()
    if "adopted" in built or (unmarked and VENV.exists() and any(VENV.iterdir())):
        # Someone else made this environment: add to it, and never delete it.
        if not (python and is_suitable([python])):
            sys.exit(f"{VENV} was not built by run.py, and has no Python 3.10.1 to 3.10.12. Move it away, and retry.")
        wanted["adopted"] = "yes"
    elif not python or built.get("environment") != wanted["environment"]:
        create_environment()
    install(["--editable", ".[dev]"])
    STAMP.write_text(json.dumps(wanted), encoding="utf-8")
    BUILDING.unlink(missing_ok=True)


def run(command: list[str], folder: Path | None = None) -> int:
    environ = activated()
    program = shutil.which(command[0], path=environ["PATH"])
    if program is None:
        print(f"run.py: there is no command '{command[0]}'. `python run.py --help` has examples.", file=sys.stderr)
        return 127
    child = subprocess.Popen([program, *command[1:]], cwd=folder, env=environ)
    # Ctrl-C reaches the child too, and mlagents-learn needs time to save: wait for it.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, lambda *_: child.terminate())
    status = child.wait()
    return status if status >= 0 else 128 - status


def main(arguments: list[str]) -> int:
    if not arguments or arguments[0] in ("-h", "--help"):
        print(__doc__)
        return 0 if arguments else 2
    set_up()
    command, *rest = arguments
    if command == "setup":
        print(f"run.py: {VENV} is ready.")
        return 0
    if command == "test":
        # A file at a time, so that its trained sources are made once, and in order, which has the slow ones first.
        os.environ.update(dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1"))
        spread = ["--numprocesses=2", "--dist=loadfile", "--no-loadscope-reorder"]
        return run(["python", "-m", "pytest", *spread, *rest], ROOT)
    if command == "demo":
        return run(["mlagents-transfer", "demo", *rest])
    return run(arguments)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
