"""How evenly a DQN export takes two equal routes."""

from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.shaping.runs import TASKS, mean_score, play, source_of, trained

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
