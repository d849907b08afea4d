"""How evenly a DQN export takes two equal routes, and how much it varies its choices in Acrobot."""

from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.shaping.runs import TASKS, mean_score, play, source_of, trained
from mlagents_transfer.training.shipped.model import load_model

TEMPERATURE = 0.02


def routes(results: Path, seed: int, arm: str) -> dict[str, Any]:
    """`arm` is "plain", "fresh" or "transfer"."""
    task, source = TASKS["fork"], source_of(results, "fork", seed)
    if arm == "plain":
        episodes = play(task, source)
    else:
        start = source if arm == "transfer" else None
        with trained(task, task.world(seed), seed, start, soft_q_temperature=TEMPERATURE) as folder:
            episodes = play(task, folder.best_export)
    right = float(np.mean([each.states[-2, 0] > 0 for each in episodes]))
    return {"score": mean_score(episodes), "rarer": min(right, 1 - right)}


def variety(results: Path, seed: int, temperature: str) -> dict[str, Any]:
    task = TASKS["Acrobot"]
    source = source_of(results, "Acrobot", seed)
    with trained(task, task.world(seed + 100), seed + 100, source, soft_q_temperature=temperature) as folder:
        episodes, model = play(task, folder.best_export), load_model(folder.best_export, seed=seed)
    states = [np.concatenate([each.states for each in episodes]).astype(np.float32)]
    sampled, likeliest = (model.act(states, deterministic=each).discrete for each in (False, True))
    return {"score": mean_score(episodes), "varied": float(np.mean(sampled != likeliest))}
