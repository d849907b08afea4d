"""Runs the real mlagents-learn against our player."""

import os
import re
import shutil
import socket
import subprocess
import sys
import sysconfig
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from mlagents_transfer.errors import Refusal
from mlagents_transfer.training.host.environment import launchable

PLAYER = "mlagents-transfer-player"
SHIPPED_CONFIGS = {
    "ppo_transfer": "transfer.yaml",
    "sac_transfer": "transfer_sac.yaml",
    "dqn_transfer": "transfer_dqn.yaml",
    "poca_transfer": "transfer_poca.yaml",
}
# The networks are small and ML-Agents busy-waits on one core, so more threads only take time from the player.
ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")
PLAIN_OUTPUT = {"PYTHONUNBUFFERED": "1", "PYTHONIOENCODING": "utf-8"}


def shipped_file(trainer: str) -> Path:
    package = Path(__file__).parents[1]
    folder = package / "config" if (package / "config").is_dir() else package.parent / "config"  # installed, or a clone
    return folder / SHIPPED_CONFIGS[trainer]


def shipped_config(trainer: str) -> dict[str, Any]:
    return yaml.safe_load(shipped_file(trainer).read_text(encoding="utf-8"))


def program(name: str) -> str:
    """Returns a command's path. It prefers this Python's environment, whether or not that is activated."""
    found = shutil.which(name, path=sysconfig.get_path("scripts")) or shutil.which(name)
    if found is None:
        raise Refusal(f"The command {name} is not installed. Run `pip install .` in the project's folder.")
    return found


def player_build(folder: Path) -> str:
    """Returns the player's path for --env. On macOS ML-Agents launches only an .app, so one is made in `folder`."""
    if sys.platform != "darwin":
        return launchable(program(PLAYER))
    inside = folder / f"{PLAYER}.app" / "Contents" / "MacOS"
    inside.mkdir(parents=True, exist_ok=True)
    shutil.copy(program(PLAYER), inside)
    return str(folder.resolve() / PLAYER)


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@dataclass(frozen=True)
class Learn:
    results: Path
    run_id: str
    config: dict[str, Any]
    game: str
    sensors: str
    seed: int = 0
    flags: Sequence[str] = ()
    player_flags: Sequence[str] = ()

    @contextmanager
    def start(self) -> Iterator[subprocess.Popen[str]]:
        """Yields the process. The caller must read its `stdout`, which includes stderr, to the end."""
        self.results.mkdir(parents=True, exist_ok=True)
        config = self.results / f"{self.run_id}.yaml"
        config.write_text(yaml.safe_dump(self.config, sort_keys=False), encoding="utf-8")
        command = [program("mlagents-learn"), str(config), f"--run-id={self.run_id}", f"--results-dir={self.results}"]
        command += [f"--seed={self.seed}", f"--base-port={free_port()}", f"--env={player_build(self.results)}"]
        command += [*self.flags, "--env-args", "--game", self.game, "--sensors", self.sensors, *self.player_flags]
        environ = {**os.environ, **ONE_THREAD, **PLAIN_OUTPUT}
        with subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, encoding="utf-8", errors="replace", env=environ
        ) as process:
            yield process

    def lines(self) -> Iterator[str]:
        """Runs mlagents-learn, and yields each line as it is printed."""
        printed = []
        with self.start() as process:
            for line in process.stdout or ():
                printed.append(line)
                yield line.rstrip()
        if process.returncode != 0:
            raise Refusal(f"mlagents-learn failed in the run {self.run_id}:\n{''.join(printed[-15:])}")

    def run(self) -> str:
        return "\n".join(self.lines())


def progress_of(line: str) -> tuple[int, float | None] | None:
    """Returns the step and the mean reward from an ML-Agents summary line, or None for any other line."""
    step, reward = re.search(r"\. Step: (\d+)\.", line), re.search(r"Mean Reward: (-?\d+\.\d+)", line)
    return (int(step[1]), float(reward[1]) if reward else None) if step else None


def last_words(folder: Path) -> str:
    """Returns the end of each game log under `folder`, since ML-Agents discards a build's output."""
    logs = [each.read_text(encoding="utf-8", errors="replace").strip() for each in folder.rglob("Player-*.log")]
    return "".join(f"\nThe game's log ends with: {log[-1000:]}" for log in dict.fromkeys(logs) if log)
