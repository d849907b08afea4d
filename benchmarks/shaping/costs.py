"""A cost_limit, beside fixed penalties that are taken off the reward."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.shaping.runs import TASKS, mean_score, play, source_of, trained
from mlagents_transfer.player.world import World


@dataclass(frozen=True)
class Rule:
    """Each step costs 1 after which a value of the state is farther from 0 than `above`."""

    value: int
    above: float
    limit: float
    penalties: tuple[float, ...]

    def costs(self, states: np.ndarray) -> np.ndarray:
        return np.abs(states[:, self.value]) > self.above


EPISODES = 48
RULES = {
    "LunarLander": Rule(3, 0.4, 5, (3, 10)),  # its vertical speed
    "Hopper": Rule(5, 1.2, 75, ()),  # its forward speed
}


def costs(results: Path, seed: int, name: str, arm: str) -> dict[str, Any]:
    """`arm` is "source", "limit" or a penalty. A rule asks for another way to play, so it gets the source's steps."""
    task = replace(TASKS[name], transfer_steps=TASKS[name].fresh_steps, episodes=EPISODES)
    rule, source = RULES[name], source_of(results, name, seed)

    class Penalised(World):
        def step(self, who: np.ndarray, *actions: np.ndarray) -> Any:
            reward, *endings = super().step(who, *actions)
            return reward - float(arm) * rule.costs(self.game.state(who)), *endings

    def figures(model: Path) -> dict[str, Any]:
        episodes = play(task, model)
        cost, length = np.mean([(rule.costs(each.states).sum(), len(each.states)) for each in episodes], axis=0)
        return {"score": mean_score(episodes), "cost": cost, "length": length}

    if arm == "source":
        return figures(source)
    if arm == "limit":
        world = task.world(seed + 100, more_sensors=f"cost:value={rule.value}:above={rule.above}")
    else:
        world = task.world(seed + 100, kind=Penalised)
    with trained(task, world, seed + 100, source, cost_limit=rule.limit if arm == "limit" else None) as folder:
        return figures(folder.best_export)
