"""How much action_smoothing calms an export, and at what price: as Unity plays it, and with Deterministic Inference."""

from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.shaping.runs import TASKS, Episode, Task, mean_score, play, source_of, trained


def _change(episodes: list[Episode]) -> float:
    return float(np.concatenate([np.abs(np.diff(each.actions, axis=0)) for each in episodes]).mean())


def _figures(task: Task, model: Path) -> dict[str, Any]:
    usual, ticked = play(task, model), play(task, model, deterministic=True)
    return {
        "change": _change(usual),
        "score": mean_score(usual),
        "ticked change": _change(ticked),
        "ticked score": mean_score(ticked),
    }


def transferred(results: Path, seed: int, name: str, smoothing: str) -> dict[str, Any]:
    task, source = TASKS[name], source_of(results, name, seed)
    with trained(task, task.world(seed + 100), seed + 100, source, action_smoothing=smoothing) as folder:
        return _figures(task, folder.best_export)
