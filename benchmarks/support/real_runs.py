"""One run of the benchmark on games that nobody here wrote, on a shipped config, with its exports scored."""

import shutil
import tempfile
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.support.in_process import train
from benchmarks.support.real_cases import ARMS, TASKS, Arm, Task
from mlagents_transfer.cli.learn import shipped_config
from mlagents_transfer.cli.scores import SCORING_SEED
from mlagents_transfer.errors import Refusal
from mlagents_transfer.player.scoring import play_episodes
from mlagents_transfer.player.world import World
from mlagents_transfer.storage.onnx.export import export_onnx
from mlagents_transfer.storage.onnx.run import OnnxPolicy
from mlagents_transfer.training.trainer import TransferTrainer

LOOKS = (0.1, 0.2, 0.35, 0.5, *np.arange(0.75, 10, 0.25))  # in the source's steps
SOURCE_ROUNDS = 3  # of episodes, since every ratio hangs on a source's score
ENDLESS_DECISIONS = 1000  # that are scored


class Scorer:
    def __init__(self, task: Task, sensors: str) -> None:
        shipped = ",".join(each for each in sensors.split(",") if not each.startswith("teacher/"))
        rules = replace(task.rules, max_step=ENDLESS_DECISIONS) if task.rules.endless else task.rules
        self.world = World(task.game, shipped, task.episodes, SCORING_SEED, rules=rules)

    def __call__(self, model: Path | bytes, rounds: int = 1, is_deterministic: bool = False) -> float:
        policy, scores = OnnxPolicy(model, is_deterministic), []
        for _ in range(rounds):
            self.world.reset(self.world.everyone)
            scores.append(play_episodes(self.world, policy))
        return float(np.mean(scores))


def sensors_of(task: Task, arm: Arm) -> str:
    return arm.sensors.format(full=task.full, needed=task.needed, others=task.others)


def source_folder(results: Path, name: str, trainer: str, arm: str, seed: int) -> Path:
    return results.resolve() / "sources" / f"{name}-{trainer}-{arm}-{seed}"


def real(results: Path, seed: int, name: str, trainer: str, arm_name: str) -> dict[str, Any]:
    """A fresh start also leaves its checkpoint at the source's steps, and that checkpoint's score."""
    task, arm = TASKS[name], ARMS[arm_name]
    steps, sensors = task.source_steps[trainer], sensors_of(task, arm)
    config, score = shipped_config(f"{trainer}_transfer"), Scorer(task, sensors)
    config["default_settings"].update(checkpoint_interval=steps, keep_checkpoints=0)
    goal = np.inf
    if arm.stops_at_goal:
        goal = float((source_folder(results, name, trainer, "fresh", seed) / "score.txt").read_text())
    found: dict[str, Any] = {"steps": [], "scores": [], "is_export": []}

    def is_done(running: TransferTrainer) -> bool:
        look = LOOKS[len(found["steps"])]
        if running.policy.decisions < look * steps:  # the host's count lags behind what the game has played
            return False
        found["steps"].append(running.policy.decisions)
        found["scores"].append(score(export_onnx(running.run.graph)))
        found["is_export"].append(running.controller.stage.is_worth_saving)
        return look >= arm.length or found["scores"][-1] >= goal

    with tempfile.TemporaryDirectory() as folder, ExitStack() as games:
        games.callback(score.world.game.close)
        flags: dict[str, Any] = {}
        if arm.source is not None:
            source = source_folder(results, arm.source_task or name, trainer, arm.source, seed)
            shutil.copytree(source, Path(folder, "run" if arm.resumes else "source"))
            flags = {"resume": True} if arm.resumes else {"initialize_from": "source"}
        own_seed = seed + 100 * bool(flags)
        world = World(
            task.game, sensors, arm.agents, own_seed, rules=replace(task.rules, reward_scale=arm.reward_scale)
        )
        games.callback(world.game.close)
        try:
            ended = train(Path(folder), "run", config, world=world, seed=own_seed, until=is_done, **flags)
        except Refusal:  # it counts as a run that never had its goal
            last = {"steps": [round(arm.length * steps)], "scores": [-np.inf], "is_export": [False]}
            return {**last, "method": "refused", "factor": None}
        if arm.source is None and not arm.stops_at_goal:
            parts = next(iter(ended.folder.checkpoints().values()))
            found["source"] = score(parts.with_suffix(".onnx"), SOURCE_ROUNDS)
            kept = source_folder(results, name, trainer, arm_name, seed)
            shutil.copytree(parts, kept / ended.folder.path.name / parts.name, dirs_exist_ok=True)
            (kept / "score.txt").write_text(str(found["source"]))
    run = ended.trainer.run
    return {**found, "method": run.plan.method, "factor": run.reward_factor}
