"""Ends the real mlagents-learn in every way, at random moments, and checks that the run resumes where it last saved.

It sends signals, so it needs Linux or macOS, and the full disk needs Linux.
"""

import contextlib
import re
import shutil
import signal
import subprocess
import threading
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from mlagents.trainers.settings import deep_update_dict

from benchmarks.support.common import parse_arguments, print_table
from benchmarks.support.in_process import train
from mlagents_transfer.cli.learn import PLAYER, Learn, free_port, shipped_config
from mlagents_transfer.player.world import World
from mlagents_transfer.storage.atomic import UNFINISHED
from mlagents_transfer.storage.behavior_folder import BehaviorFolder
from mlagents_transfer.storage.onnx.run import OnnxPolicy

LONGEST_WAIT, PATIENCE = 1.5, 120.0  # seconds: from its first save to the blow, and for a run to end after it
DURING_START_UP = 0.1  # the share of kills
SCENES: dict[str, tuple[str, str, dict[str, Any]]] = {
    "ppo": ("ppo_transfer", "state", {}),
    "sac with its buffer": ("sac_transfer", "state", {"save_replay_buffer": True}),
    "teacher": ("ppo_transfer", "mixed,teacher/state", {"transfer_from": "source"}),
    "align": ("sac_transfer", "shuffled", {"transfer_from": "source"}),
}


def _press_ctrl_c_twice(run: psutil.Process) -> None:
    for _ in range(2):  # a terminal sends it to all of a command's processes
        for process in [run, *run.children(recursive=True)]:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.send_signal(signal.SIGINT)
        time.sleep(0.05)


def _kill_the_player_twice(run: psutil.Process) -> None:
    """The host restarts it once in a minute, and gives up the second time."""
    for _ in range(2):
        players: list[psutil.Process] = []
        while not any(each.net_connections() for each in players):
            time.sleep(0.2)
            players = [each for each in run.children(recursive=True) if _is_the_player(each)]
        time.sleep(1)
        players[0].kill()
        players[0].wait(PATIENCE)


def _is_the_player(process: psutil.Process) -> bool:
    with contextlib.suppress(psutil.Error):
        return any(word.endswith(PLAYER) and not word.startswith("--") for word in process.cmdline())
    return False


def _fill_the_disk(run: psutil.Process) -> None:
    subprocess.run(
        ["prlimit", f"--pid={run.pid}", "--fsize=1000"], check=True
    )  # no file of the run's can grow beyond this
    time.sleep(1)
    with contextlib.suppress(psutil.NoSuchProcess):
        run.terminate()


BLOWS: dict[str, Callable[[psutil.Process], None]] = {
    "kill -9": psutil.Process.kill,
    "SIGTERM": psutil.Process.terminate,
    "Ctrl-C": lambda run: run.send_signal(signal.SIGINT),
    "Ctrl-C twice": _press_ctrl_c_twice,
    "the player dies": _kill_the_player_twice,
    "a full disk": _fill_the_disk,
}


@dataclass
class Outcome:
    blow: str
    printed: str
    status: int
    struck_a_save: bool
    losses: list[str] = field(default_factory=list)


class Ordeal:
    """One run, which is resumed after each blow: on the same port, and with its source gone."""

    def __init__(self, results: Path, scene: str, seed: int) -> None:
        trainer, sensors, hyperparameters = SCENES[scene]
        config = shipped_config(trainer)
        small = {"network_settings": {"hidden_units": 32}, "hyperparameters": {"batch_size": 64}}
        deep_update_dict(config["default_settings"], {**small, "max_steps": 10_000})
        if "transfer_from" in hyperparameters:
            train(results, "source", config)
        # So often that a good share of the time goes into saving.
        changes = {
            "hyperparameters": hyperparameters,
            "max_steps": 10**7,
            "checkpoint_interval": 60,
            "keep_checkpoints": 1,
        }
        deep_update_dict(config["default_settings"], changes)
        self._learn = Learn(results, "run", config, "3dball", sensors, seed, [f"--base-port={free_port()}"])
        self._rng = np.random.default_rng(seed)
        self._folder = BehaviorFolder(results / "run" / "3DBall")
        self._step = 0

    def strike(self, blow: str) -> Outcome:
        resumes, lines = self._step > 0, list[str]()
        is_early = resumes and blow == "kill -9" and self._rng.random() < DURING_START_UP
        is_ready, began = threading.Event(), time.time()

        def read(process: subprocess.Popen[str]) -> None:
            for line in process.stdout or ():
                lines.append(line)
                if "Exported" in line or (is_early and "PyTorch" in line):
                    is_ready.set()
            is_ready.set()

        with replace(self._learn, flags=[*self._learn.flags, *["--resume"] * resumes]).start() as process:
            (reader := threading.Thread(target=read, args=[process], daemon=True)).start()
            is_ready.wait(PATIENCE)
            time.sleep(self._rng.uniform(0, LONGEST_WAIT))
            ended_by_itself = process.poll() is not None
            try:
                if not ended_by_itself:
                    BLOWS[blow](psutil.Process(process.pid))
                reader.join(PATIENCE)  # until its workers have gone too
            finally:
                if hangs := reader.is_alive():
                    process.kill()
        shutil.rmtree(self._learn.results / "source", ignore_errors=True)
        in_a_save = any(each.stat().st_mtime > began for each in self._folder.path.glob(f".*{UNFINISHED}"))
        outcome = Outcome(blow, "".join(lines), process.returncode, in_a_save)
        outcome.losses = ["it ended by itself"] * ended_by_itself + ["it hung"] * hangs + self._losses(outcome.printed)
        return outcome

    def _losses(self, printed: str) -> list[str]:
        resumed_at = [int(step) for step in re.findall(r"resumes from .*, at step (\d+)", printed)]
        losses = [f"it resumed at {step}, and not at {self._step}" for step in resumed_at if step != self._step]
        promised = max([self._step, *map(int, re.findall(r"Exported .*-(\d+)\.onnx", printed))])
        checkpoint = self._folder.newest()
        if checkpoint is None or checkpoint.manifest.step < promised:
            return [*losses, f"the checkpoint of step {promised} is gone"]
        self._step = checkpoint.manifest.step
        sensors = self._learn.sensors.partition(",")[0]
        for model in (checkpoint.path.with_suffix(".onnx"), self._folder.export):
            if not np.isfinite(OnnxPolicy(model)(World("3dball", sensors).observations, None)[0]).all():
                losses.append(f"{model.name} gives no actions")
        return losses


def endure(results: Path, scene: str, blows: Sequence[str], seed: int = 0) -> list[Outcome]:
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job would pass "ignore" on to the runs
    ordeal = Ordeal(results, scene, seed)
    return [ordeal.strike(blow) for blow in blows]


def main() -> None:
    options = parse_arguments(__doc__, "kills", lambda parser: parser.add_argument("--kills", type=int, default=100))
    options.results_dir.mkdir(parents=True)
    counts: Counter[tuple[str, str]] = Counter()
    for seed, scene in enumerate(SCENES):
        blows = ["kill -9"] * (options.kills // len(SCENES)) + list(BLOWS)[:0:-1]  # the last shows that all resume
        for number, outcome in enumerate(endure(options.results_dir / scene, scene, blows, seed)):
            (options.results_dir / scene / f"{number}.log").write_text(outcome.printed, encoding="utf-8")
            print(scene, number, outcome.blow, outcome.status, outcome.losses, flush=True)
            for figure, holds in [("times", 1), ("in a save", outcome.struck_a_save), ("lost", bool(outcome.losses))]:
                counts[outcome.blow, figure] += holds
    figures = ["times", "in a save", "lost"]
    print_table(["ending", *figures], [[blow, *(str(counts[blow, each]) for each in figures)] for blow in BLOWS])


if __name__ == "__main__":
    main()
