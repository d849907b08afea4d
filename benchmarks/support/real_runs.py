"""One run of the benchmark on games that nobody here wrote, on a shipped config, with its exports scored."""

import json
import shutil
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.support.in_process import train
from benchmarks.support.real_cases import ARMS, TASKS, Task
from mlagents_transfer.cli.learn import shipped_config
from mlagents_transfer.cli.scores import SCORING_SEED
from mlagents_transfer.player.scoring import Act, play_episodes
from mlagents_transfer.player.world import Rules, World
from mlagents_transfer.storage.onnx.export import export_onnx
from mlagents_transfer.storage.onnx.run import OnnxPolicy
from mlagents_transfer.training.trainer import TransferTrainer

LOOKS = np.linspace(0, 1, 7)[1:]  # as shares of a run
RACE_LOOKS = np.geomspace(0.02, 1, 18)  # for a run that stops at its goal
SOURCE_ROUNDS = 3  # of episodes, since every ratio hangs on a source's score


class Scorer:
    def __init__(self, task: Task, sensors: str, actions: str = "usual") -> None:
        shipped = ",".join(each for each in sensors.split(",") if not each.startswith("teacher/"))
        self.world = World(task.game, shipped, task.episodes, SCORING_SEED, actions, task.rules)

    def __call__(self, model: Path | bytes, rounds: int = 1) -> float:
        return self._of(OnnxPolicy(model), rounds)

    def of_random_play(self) -> float:
        actions, agents, rng = self.world.spec.actions, self.world.game.agents, np.random.default_rng(0)

        def act(observations: list[np.ndarray], allowed: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
            allowed = np.ones((agents, actions.options)) if allowed is None else allowed
            return rng.uniform(-1, 1, (agents, actions.continuous)), actions.random_choices(allowed, rng)

        return self._of(act, SOURCE_ROUNDS)

    def _of(self, act: Act, rounds: int) -> float:
        scores = []
        for _ in range(rounds):
            self.world.reset(self.world.everyone)
            scores.append(play_episodes(self.world, act))
        return float(np.mean(scores))


def source_folder(results: Path, name: str, trainer: str, arm: str, seed: int) -> Path:
    return results.resolve() / "sources" / f"{name}-{trainer}-{arm}-{seed}"


def model_to_ship(running: TransferTrainer) -> bytes:
    """What the run would name if it were stopped now, without a look at its newest play."""
    return export_onnx((running.progress.best.snapshot or running.run).graph)


def real(results: Path, seed: int, name: str, trainer: str, arm_name: str) -> dict[str, Any]:
    """An arm that others start from leaves its run. The usual source also scores that, and random play."""
    task, arm = TASKS[name], ARMS[arm_name]
    steps = arm.length * task.source_steps[trainer] * (task.later_share if arm.source else 1)
    sensors = arm.sensors.format(needed=task.needed, others=task.others)
    config, score = shipped_config(f"{trainer}_transfer"), Scorer(task, sensors, arm.actions)
    config["default_settings"].update(checkpoint_interval=10**9, keep_checkpoints=1)
    usual = source_folder(results, name, trainer, "fresh", seed)
    goal = np.inf
    if arm.goal:
        goal = arm.goal * json.loads((usual / "score.json").read_text()) + (1 - arm.goal) * score.of_random_play()
    is_source = any(each.source == arm_name for each in ARMS.values())
    looks = RACE_LOOKS if arm.goal else LOOKS[-1:] if is_source and arm_name != "fresh" else LOOKS
    found: dict[str, Any] = {"steps": [], "scores": []}
    shipped: dict[bytes, float] = {}

    def is_done(running: TransferTrainer) -> bool:
        # The host's count of steps lags behind what the game has played.
        if running.policy.decisions < looks[len(found["steps"])] * steps:
            return False
        found["steps"].append(running.policy.decisions)
        found["scores"].append(score(export_onnx(running.run.graph)))
        # During a survey there is no model yet, and a run that is stopped then saves none.
        if arm.keeps_skill and running.run.is_checked and (model := model_to_ship(running)) not in shipped:
            shipped[model] = score(model)
        return len(found["steps"]) == len(looks) or found["scores"][-1] >= goal

    with tempfile.TemporaryDirectory() as folder, ExitStack() as games:
        games.callback(score.world.game.close)
        flags: dict[str, Any] = {}
        if arm.source is not None:
            source = source_folder(results, name, trainer, arm.source, seed)
            shutil.copytree(source, Path(folder, "run" if arm.resumes else "source"))
            flags = {"resume": True} if arm.resumes else {"initialize_from": "source"}
        own_seed, rules = seed + 100 * bool(flags), Rules(reward_scale=arm.reward_scale)
        world = World(task.game, sensors, None, own_seed, arm.actions, rules, sends_layout=False)
        games.callback(world.game.close)
        ended = train(Path(folder), "run", config, world=world, seed=own_seed, until=is_done, **flags)
        if shipped:  # The lowest of several scores is partly bad luck, so that model plays again.
            found["shipped"] = score(min(shipped, key=shipped.__getitem__), SOURCE_ROUNDS)
        if is_source:
            shutil.copytree(ended.folder.run, source_folder(results, name, trainer, arm_name, seed), dirs_exist_ok=True)
        if arm_name == "fresh":
            found |= {"source": score(ended.folder.export, SOURCE_ROUNDS), "random": score.of_random_play()}
            (usual / "score.json").write_text(json.dumps(found["source"]))
    run = ended.trainer.run
    return {
        **found,
        "has_arrived": found["scores"][-1] >= goal,
        "method": run.plan.method,
        "dropped_at": (run.source or {}).get("dropped_at"),
    }
