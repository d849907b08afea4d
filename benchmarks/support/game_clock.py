"""Times the real mlagents-learn from the game's side of gRPC."""

import gc
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from mlagents_transfer.player.academy import Academy
from mlagents_transfer.player.client import play
from mlagents_transfer.player.main import EDITOR_PORT
from mlagents_transfer.player.world import World

OVERRUN = 1.1  # Our runs learn nothing in their last steps, so those are not timed.


class _TimedAcademy(Academy):
    def __init__(self, world: World) -> None:
        super().__init__(world, 0)
        self.moments: list[tuple[float, float, int]] = []  # when it was asked, when it answered, and the decisions

    def answer(self, command: Any) -> Any:
        asked, output = time.perf_counter(), super().answer(command)
        self.moments.append((asked, time.perf_counter(), len(self._asked)))
        return output


def as_the_game_sees_it(
    settings: dict[str, Any], steps: int, world: World, step_seconds: float = 0.0
) -> tuple[float, float]:
    """Steps a second, and the longest wait for an answer, once the networks are built, and with no save."""
    academy = _TimedAcademy(world)
    with tempfile.TemporaryDirectory() as folder:
        config = Path(folder, "config.yaml")
        length = {"max_steps": round(OVERRUN * steps), "checkpoint_interval": 10**9}
        config.write_text(yaml.safe_dump({"default_settings": settings | length}))
        command = [sys.executable, "-W", "ignore", "-m", "benchmarks.support.idle_trainer", str(config)]
        with subprocess.Popen([*command, f"--results-dir={folder}", "--seed=0"], stdout=subprocess.DEVNULL):
            gc.disable()  # or this process's own pauses would count
            play(EDITOR_PORT, 60, lambda _: academy, step_seconds)
            gc.enable()
    timed = np.searchsorted(np.cumsum([decisions for *_, decisions in academy.moments]), steps)
    asked, answered, decisions = zip(*academy.moments[2:timed])
    longest = max(end - start for start, end in zip(answered, asked[1:]))
    return sum(decisions) / (asked[-1] - asked[0]), longest - step_seconds
