"""How much action_smoothing calms an export's deterministic actions, and at what price."""

from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.shaping.runs import TASKS, Task, mean_score, play, source_of, trained


def _figures(task: Task, model: Path) -> dict[str, Any]:
    episodes = play(task, model, deterministic=True)
    change = np.concatenate([np.abs(np.diff(each.actions, axis=0)) for each in episodes]).mean()
    return {"change": float(change), "score": mean_score(episodes), "sampled": mean_score(play(task, model))}


def transferred(results: Path, seed: int, name: str, smoothing: str) -> dict[str, Any]:
    task, source = TASKS[name], source_of(results, name, seed)
    with trained(task, task.world(seed + 100), seed + 100, source, action_smoothing=smoothing) as folder:
        return _figures(task, folder.best_export)


def fresh(results: Path, seed: int, name: str, smoothing: str) -> dict[str, Any]:
    task = TASKS[name]
    if not float(smoothing):
        return _figures(task, source_of(results, name, seed))
    with trained(task, task.world(seed), seed, action_smoothing=smoothing) as folder:
        return _figures(task, folder.best_export)
