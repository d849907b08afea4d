"""Trains on a shipped config with one key set, and records how an export plays."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks.support.goals import config_with
from benchmarks.support.in_process import train
from mlagents_transfer.cli.scores import SCORING_SEED
from mlagents_transfer.player.world import Rules, World
from mlagents_transfer.storage.behavior_folder import BehaviorFolder
from mlagents_transfer.training.shipped.model import load_model


@dataclass(frozen=True)
class Task:
    trainer: str
    game: str
    fresh_steps: int
    transfer_steps: int = 0
    episodes: int = 16  # for each score
    sensors: str = "state"
    max_step: int | None = None

    def world(self, seed: int, agents: int | None = None, more_sensors: str = "", kind: type[World] = World) -> World:
        return kind(self.game, f"{self.sensors},{more_sensors}", agents, seed, rules=Rules(max_step=self.max_step))


TASKS = {
    "Hopper": Task("ppo", "gym:Hopper-v5", 150_000, 70_000),
    "LunarLander": Task("ppo", "gym:LunarLander-v3", 60_000, 40_000, 32, max_step=400),
    "Pendulum": Task("sac", "gym:Pendulum-v1", 6000, 10_000, 32),
    "Acrobot": Task("dqn", "gym:Acrobot-v1", 25_000, 20_000, 40),
    "fork": Task("dqn", "fork", 16_000, 14_000, 400),
}


@contextmanager
def trained(task: Task, world: World, seed: int, source: Path | None = None, **keys: Any) -> Iterator[BehaviorFolder]:
    """Yields the folder of a fresh run, or of a transfer from `source`."""
    with tempfile.TemporaryDirectory() as folder:
        keys.update({"transfer_from": str(source)} if source else {})
        yield _train(task, Path(folder), "run", world, seed, task.transfer_steps if source else task.fresh_steps, keys)


def _train(
    task: Task, results: Path, run: str, world: World, seed: int, steps: int, keys: dict[str, Any]
) -> BehaviorFolder:
    config = config_with(task.trainer, keys)
    ended = train(results, run, config, world=world, seed=seed, until=lambda each: each.policy.decisions >= steps)
    world.game.close()
    return ended.folder


def source_of(results: Path, name: str, seed: int) -> Path:
    """Returns the best model of a plain run, which all the tables share."""
    task, run = TASKS[name], f"source-{name}-{seed}"
    if not (note := results / run / "ended").exists():
        note.write_text(_train(task, results, run, task.world(seed), seed, task.fresh_steps, {}).best_export.name)
    return (results / run / note.read_text()).resolve()


class Episode(NamedTuple):
    states: np.ndarray  # the game's own, after each step
    actions: np.ndarray  # the continuous ones
    score: float
    has_ended: bool  # and was not timed out


def play(task: Task, model: Path, deterministic: bool = False, seed: int = SCORING_SEED) -> list[Episode]:
    """Plays one episode with each of the task's number of agents."""
    world, policy = task.world(seed, task.episodes), load_model(model, seed=seed)
    steps: list[list[Any]] = [[] for _ in world.everyone]
    playing = world.everyone
    while len(playing):
        decision = policy.act(world.observations, world.allowed(), deterministic=deterministic)
        continuous = decision.continuous[playing]
        reward, over, timed_out = world.step(playing, continuous, decision.discrete[playing].astype(int))
        for agent, *step in zip(playing, world.game.state(playing), continuous, reward, over & ~timed_out):
            steps[agent].append(step)
        playing = playing[~over]
    world.game.close()
    columns = (map(np.array, zip(*each)) for each in steps)
    return [Episode(states, actions, float(paid.sum()), bool(ends[-1])) for states, actions, paid, ends in columns]


def mean_score(episodes: list[Episode]) -> float:
    return float(np.mean([each.score for each in episodes]))
