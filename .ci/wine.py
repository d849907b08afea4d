"""`python run.py python .ci/wine.py` builds the Windows installation under Wine, and tries it as a user would.

It needs micromamba, and Debian's wine, wine64 and gcc-mingw-w64-x86-64-win32. The installation is kept in .wine, so a
second run takes only the project anew. Name steps to run those alone.
"""

import argparse
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement

ROOT = Path(__file__).resolve().parents[1]
HOME = ROOT / ".wine"
PYTHON, WHEELS = HOME / "python", HOME / "wheels"
WINE, COMPILER = "/usr/lib/wine/wine64", "x86_64-w64-mingw32-gcc"
ON_WINDOWS = {"sys_platform": "win32", "platform_system": "Windows", "os_name": "nt", "extra": ""}
WANTED = ["mlagents-transfer", "pytest", "hypothesis"]
WITHOUT_WHEELS = {"gym", "pettingzoo"}
# Wine 8 lacks this library, of which safetensors wants one function.
RANDOM_BYTES = """#include <windows.h>
BOOLEAN NTAPI SystemFunction036(PVOID, ULONG);
__declspec(dllexport) BOOL WINAPI ProcessPrng(PBYTE data, SIZE_T size) { return SystemFunction036(data, size); }
"""
ENVIRON = {
    **{key: value for key, value in os.environ.items() if not key.startswith(("PYTHON", "PIP_"))},
    "WINEPREFIX": str(HOME / "prefix"),
    "WINEPATH": ";".join(
        f"Z:{folder}".replace("/", "\\") for folder in (PYTHON, PYTHON / "Library/bin", PYTHON / "Scripts")
    ),
    "WINEDEBUG": "-all",
    "WINEDLLOVERRIDES": "ucrtbase=n,b",
    "KMP_AFFINITY": "disabled",
    "OMP_NUM_THREADS": "1",
    "PYTHONUNBUFFERED": "1",
}
CONFIG = """default_settings:
  trainer_type: ppo_transfer
  max_steps: {}
  summary_freq: 500
  checkpoint_interval: 500
  keep_checkpoints: 2
  hyperparameters: {{batch_size: 32, buffer_size: 256}}
"""
SWEEP = "config: short.yaml\ngame: pole\nseeds: 2\nvariants:\n  afresh: {}\n"


def start(command: str) -> subprocess.Popen[str]:
    """Wine's PATHEXT is in lower case, and so would hide what the upper case of Windows breaks."""
    return subprocess.Popen(
        [WINE, "cmd", "/c", f"set PATHEXT=.COM;.EXE;.BAT;.CMD&& {command}"],
        env=ENVIRON,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="cp1252",
        errors="replace",
        start_new_session=True,
    )


def call(command: str, *expected: str) -> str:
    print(">", command[:150], flush=True)
    process = start(command)
    printed = process.communicate()[0]
    if process.returncode != 0 or "Traceback" in printed or not all(each in printed for each in expected):
        sys.exit(f"{printed}\nIt ended with {process.returncode}, and was to print: {', '.join(expected)}")
    return printed


def requirements() -> dict[str, str]:
    """What WANTED needs on Windows, in the versions of this environment where it has them."""
    pins, due = {"pywin32": "pywin32"}, list(WANTED)
    while due:
        if (name := due.pop().lower().replace("_", "-")) not in pins:
            try:
                pins[name], needs = f"{name}=={metadata.version(name)}", metadata.requires(name)
            except metadata.PackageNotFoundError:
                pins[name], needs = name, None
            parsed = map(Requirement, needs or ())
            due += [each.name for each in parsed if each.marker is None or each.marker.evaluate(ON_WINDOWS)]
    return {name: pin for name, pin in pins.items() if name not in ("mlagents-transfer", "pip", "setuptools")}


def pip(*arguments: str | Path) -> None:
    subprocess.run([sys.executable, "-m", "pip", "--quiet", *map(str, arguments), "--no-deps"], check=True)


def install(wheels: Path) -> None:
    """With the Windows Python's own pip, which writes the .exe launchers."""
    (wheels / "all.txt").write_text("\n".join(f"Z:{each}" for each in wheels.glob("*.whl")))
    call(f"python -m pip install --quiet --no-index --no-deps --force-reinstall -r Z:{wheels / 'all.txt'}")


def build() -> None:
    if not (os.path.exists(WINE) and shutil.which(COMPILER) and shutil.which("micromamba")):
        sys.exit("Install micromamba, and Debian's wine, wine64 and gcc-mingw-w64-x86-64-win32.")
    shutil.rmtree(HOME, ignore_errors=True)
    WHEELS.mkdir(parents=True)
    subprocess.run([WINE, "winecfg", "-v", "win10"], env=ENVIRON, check=True, capture_output=True)
    conda = [
        "micromamba",
        "create",
        "--yes",
        "--quiet",
        "--platform=win-64",
        "--override-channels",
        "-c",
        "conda-forge",
    ]
    subprocess.run([*conda, "--prefix", PYTHON, "python=3.10.12", "pip", "setuptools<81"], check=True)
    # micromamba lays pure Python out for the system that it runs on.
    shutil.copytree(PYTHON / "lib/python3.10/site-packages", PYTHON / "Lib/site-packages", dirs_exist_ok=True)
    shutil.rmtree(PYTHON / "lib")
    library = [COMPILER, "-shared", "-xc", "-", "-ladvapi32", "-o", str(PYTHON / "bcryptprimitives.dll")]
    subprocess.run(library, input=RANDOM_BYTES, text=True, check=True)
    pins = requirements()
    pip("wheel", "--wheel-dir", WHEELS, *(pins.pop(name) for name in WITHOUT_WHEELS & pins.keys()))
    windows = ["--platform=win_amd64", "--python-version=3.10.12", "--only-binary=:all:"]
    pip("download", "--dest", WHEELS, *windows, *pins.values())
    install(WHEELS)
    (HOME / "built").touch()


def learn(config: str, flags: str, sensors: str = "state") -> str:
    player = f"--env=Z:{PYTHON}/Scripts/mlagents-transfer-player.exe --env-args --game pole --sensors {sensors}"
    return f"mlagents-learn {config} {flags} --base-port=6500 {player}"


def doctor() -> None:
    call("mlagents-transfer doctor", "Ready to train.")


def demo() -> None:
    call("mlagents-transfer demo --steps=1000", "teacher (picked by auto)", "The model for the game")


def transfer() -> None:
    call(learn("short.yaml", "--run-id=v1"), "The model for your game")
    call("mlagents-transfer plan v1 short.yaml --game pole --sensors state,noise", "surgery")
    call(learn("short.yaml", "--run-id=v2 --initialize-from=v1", "state,noise"), "surgery", "The model for your game")
    call("mlagents-transfer evaluate v2 --game pole --sensors state,noise --episodes 5", "scores")


def interrupt_and_resume() -> None:
    print(">", command := learn("long.yaml", "--run-id=stopped"), flush=True)
    process, printed = start(command), ""
    for line in process.stdout or ():
        printed += line
        if "Exported" in line and printed.count("Exported") == 1:
            os.killpg(process.pid, signal.SIGINT)  # Wine hands each process a Ctrl-C, as a console does
    if "Traceback" in printed or "The model for your game" not in printed:
        sys.exit(f"{printed}\nCtrl-C was to save the run, with no traceback.")
    (saved,) = json.loads(call("mlagents-transfer inspect stopped --json 2>nul"))["behaviors"]
    Path("longer.yaml").write_text(CONFIG.format(saved["step"] + 1000))
    call(learn("longer.yaml", "--run-id=stopped --resume"), f"at step {saved['step']}.", "The model for your game")


def sweep() -> None:
    Path("sweep.yaml").write_text(SWEEP)
    call("mlagents-transfer sweep sweep.yaml")


def storage() -> None:
    for name in ("tests", "benchmarks"):
        shutil.copytree(ROOT / name, name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "conftest.py"):
        shutil.copy(ROOT / name, ".")
    print(call("python -m pytest -q tests/storage").strip().splitlines()[-1])


STEPS: dict[str, Callable[[], None]] = {
    step.__name__: step for step in (doctor, demo, transfer, interrupt_and_resume, sweep, storage)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("steps", nargs="*", help=f"any of {', '.join(STEPS)}")
    steps = [STEPS[name] for name in parser.parse_args().steps or STEPS]
    with tempfile.TemporaryDirectory() as folder:
        try:
            if not (HOME / "built").exists():
                build()
            pip("wheel", "--wheel-dir", folder, ROOT)
            install(Path(folder))
            (project := Path(folder, "My Game [é]")).mkdir()  # as people name their folders
            os.chdir(project)
            Path("short.yaml").write_text(CONFIG.format(1500))
            Path("long.yaml").write_text(CONFIG.format(1_000_000))
            for step in steps:
                step()
        finally:
            subprocess.run(["wineserver", "-k"], env=ENVIRON)  # it ends this prefix's processes alone
    print("It all works under Wine.")


if __name__ == "__main__":
    main()
