"""Whether a goal is learnt from 30 examples of it, with no reward."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.shaping.runs import Episode, Task, play, trained
from mlagents_transfer.player.recorder import Choice, record_demo

EXAMPLES = 30
NOTHING = np.zeros((1, 0), int)


def _swing_up(state: np.ndarray, rng: np.random.Generator) -> Choice:
    cos, sin, speed = state
    lacking = 15 * (1 - cos) - speed**2 / 2  # the energy that is missing to reach the top
    torque = -5 * np.arctan2(sin, cos) - speed if cos > 0.85 else np.sign(speed + 1e-3) * lacking
    return np.clip([[torque + rng.normal(0, 0.2)]], -1, 1), NOTHING


def _pump(state: np.ndarray, rng: np.random.Generator) -> Choice:
    return NOTHING, np.array([[2 * (state[5] > 0) if rng.random() < 0.8 else rng.integers(3)]])


def _aim(state: np.ndarray, rng: np.random.Generator) -> Choice:
    side = state[6] - 0.02 * state[4]
    return NOTHING, np.array([[2 if abs(state[6]) < 0.05 else int(side > 0)]])


def _is_upright(episode: Episode) -> bool:
    return bool((episode.states[-20:, 0] > np.cos(np.radians(20))).all())


@dataclass(frozen=True)
class Goal:
    task: Task
    expert: Callable[[np.ndarray, np.random.Generator], Choice]  # a script, which sees the game's state
    is_reached: Callable[[Episode], bool] = lambda episode: episode.has_ended


GOALS = {
    "Pendulum": Goal(Task("sac", "gym:Pendulum-v1", 8000, episodes=40), _swing_up, _is_upright),
    "Acrobot": Goal(Task("ppo", "gym:Acrobot-v1", 30_000, episodes=40), _pump),
    "ViZDoom by camera": Goal(Task("ppo", "doom:basic", 16_000, 0, 20, "screen:side=30", max_step=30), _aim),
}


def success(results: Path, seed: int, name: str) -> dict[str, Any]:
    goal, examples, rng = GOALS[name], results / f"examples-{name}-{seed}.demo", np.random.default_rng(seed)
    shown = goal.task.world(seed + 100, 1)
    record_demo(examples, shown, EXAMPLES, lambda: goal.expert(shown.game.state(shown.everyone)[0], rng))
    shown.game.close()
    (unpaid := goal.task.world(seed)).rules.reward_scale = 0
    with trained(goal.task, unpaid, seed, success_examples=str(examples)) as folder:
        found = {"success": _share_reached(goal, folder.best_export)}
    with trained(replace(goal.task, fresh_steps=1000), goal.task.world(seed), seed, learning_rate=0) as folder:
        return {**found, "untrained": _share_reached(goal, folder.export)}


def _share_reached(goal: Goal, model: Path) -> float:
    return float(np.mean(list(map(goal.is_reached, play(goal.task, model)))))
