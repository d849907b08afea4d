"""Plays the runs of a sweep file in this process, and scores exports on the way.

`mlagents-transfer sweep` trains the very same runs through gRPC. That takes both cores for each, and scores no export.
"""

import argparse
import json
import logging
import os
import tempfile
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mlagents.trainers.torch_entities.model_serialization import ModelSerializer

from benchmarks.support.in_process import train
from mlagents_transfer.cli.learn import ONE_THREAD
from mlagents_transfer.cli.scores import score
from mlagents_transfer.cli.sweep.file import Job, SweepFile
from mlagents_transfer.player.world import World
from mlagents_transfer.storage.onnx.export import export_onnx
from mlagents_transfer.training.trainer import TransferTrainer

SWEEPS = Path(__file__).parents[1] / "sweeps"
Scores = list[tuple[int, float]]  # by the steps that the game has played, the probe's and a teacher's included


@dataclass(frozen=True)
class Looks:
    steps: Sequence[int]  # the run ends at the last
    episodes: int
    # Or at this score. An export that has under half of it after a fifth of the episodes is not scored further.
    goal: float | None = None

    def is_whole(self, scores: Scores) -> bool:
        has_arrived = self.goal is not None and any(each >= self.goal for _, each in scores)
        return has_arrived or len(scores) == len(self.steps)


def jobs_of(name: str, seeds: int) -> list[Job]:
    return [job for job in SweepFile(SWEEPS / f"{name}.yaml").jobs if job.seed < seeds]


def max_steps(job: Job) -> int:
    return int(job.config["default_settings"]["max_steps"])


class CountingWorld(World):
    """The host's own count lags by up to an episode of each agent."""

    steps = 0

    def step(self, who: np.ndarray, *actions: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        self.steps += len(who)
        return super().step(who, *actions)


def exported(trainer: Any) -> bytes:
    if isinstance(trainer, TransferTrainer):
        return export_onnx(trainer.run.graph)
    with tempfile.TemporaryDirectory() as folder:
        ModelSerializer(trainer.policy).export_policy_model(str(Path(folder, "model")))
        return Path(folder, "model.onnx").read_bytes()


def _play(job: Job, results: Path, looks: Looks) -> Scores:
    assert job.game is not None and job.sensors is not None
    game, world, scores = job.game, CountingWorld(job.game, job.sensors, seed=job.seed), Scores()
    own_sensors = ",".join(each for each in job.sensors.split(",") if not each.startswith("teacher/"))

    def judge(model: bytes) -> float:
        if looks.goal is not None and (rough := score(model, game, own_sensors, looks.episodes // 5)) < looks.goal / 2:
            return rough
        return score(model, game, own_sensors, looks.episodes)

    def is_over(trainer: Any) -> bool:
        if world.steps >= looks.steps[len(scores)]:
            scores.append((world.steps, judge(exported(trainer))))
        return looks.is_whole(scores)

    train(results, job.run_id, job.config, world=world, seed=job.seed, until=is_over, initialize_from=job.after)
    if not looks.is_whole(scores):  # the host swallows Ctrl-C
        raise KeyboardInterrupt
    return scores


def _outcome(job: Job, results: Path, looks: Looks) -> Scores:
    record = results / f"{job.run_id}.json"
    if not record.exists():
        torch.set_num_threads(1)
        logging.disable(logging.WARNING)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            record.write_text(json.dumps(_play(job, results, looks)))
        print(job.run_id, *(f"{steps}:{each:.3g}" for steps, each in json.loads(record.read_text())), flush=True)
    return [(steps, each) for steps, each in json.loads(record.read_text())]


def play_all(
    jobs: Sequence[Job], looks_for: Callable[[Job], Looks], results: Path, options: argparse.Namespace
) -> dict[str, list[Scores]]:
    """By variant, the scores of each seed. A stopped benchmark goes on where it was."""
    results.mkdir(parents=True, exist_ok=True)
    os.environ.update(ONE_THREAD)
    waiting, running, done = list(jobs), dict[Future[Scores], Job](), dict[str, Scores]()
    with ProcessPoolExecutor(options.jobs, get_context("spawn")) as pool:
        while waiting or running:
            for job in [each for each in waiting if each.after in (None, *done)][: options.jobs - len(running)]:
                waiting.remove(job)
                running[pool.submit(_outcome, job, results, looks_for(job))] = job
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                done[running.pop(future).run_id] = future.result()
    return {job.variant: [done[each.run_id] for each in jobs if each.variant == job.variant] for job in jobs}
