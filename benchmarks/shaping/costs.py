"""A cost_limit, beside fixed penalties that are taken off the reward."""

from dataclasses import dataclass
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


RULES = {
    "LunarLander": Rule(3, 0.4, 5, (0.3, 1, 3, 10, 30)),  # its vertical speed
    "Hopper": Rule(5, 1.2, 75, (0.5, 1, 2, 4, 8)),  # its forward speed
}


def costs(results: Path, seed: int, name: str, arm: str) -> dict[str, Any]:
    """`arm` is "source", "limit" or a penalty."""
    task, rule, source = TASKS[name], RULES[name], source_of(results, name, seed)

    class Penalised(World):
        def step(self, who: np.ndarray, *actions: np.ndarray) -> Any:
            reward, *endings = super().step(who, *actions)
            return reward - float(arm) * rule.costs(self.game.state(who)), *endings

    def figures(model: Path) -> dict[str, Any]:
        episodes = play(task, model)
        return {"score": mean_score(episodes), "cost": float(np.mean([rule.costs(e.states).sum() for e in episodes]))}

    if arm == "source":
        return figures(source)
    if arm == "limit":
        world = task.world(seed + 100, more_sensors=f"cost:value={rule.value}:above={rule.above}")
    else:
        world = task.world(seed + 100, kind=Penalised)
    with trained(task, world, seed + 100, source, cost_limit=rule.limit if arm == "limit" else None) as folder:
        return figures(folder.best_export)
