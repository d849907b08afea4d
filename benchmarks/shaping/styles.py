"""Whether four styles all play well, and can be told apart."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from matplotlib.figure import Figure
from matplotlib.patches import Circle
from torch import nn

from benchmarks.shaping.runs import TASKS, Episode, mean_score, play, source_of, trained
from mlagents_transfer.player.games.yard import BLOCK, GOAL, GOAL_RADIUS, START

STYLES, CLIP = 4, 20  # A classifier sees clips of this many steps.


def styles(results: Path, seed: int, name: str) -> dict[str, Any]:
    task = TASKS[name]
    with trained(task, task.world(seed + 100), seed + 100, source_of(results, name, seed), styles=STYLES) as folder:
        models = [folder.style(number + 1) for number in range(STYLES)]
        lessons, exam = ([play(task, model, seed=first + n) for n, model in enumerate(models)] for first in (10, 20))
    if name == "yard":
        draw_paths(exam).savefig(results / f"styles-{seed}.png", dpi=100)
    return {"scores": list(map(mean_score, exam)), **told_apart(lessons, exam)}


def told_apart(lessons: list[list[Episode]], exam: list[list[Episode]]) -> dict[str, float]:
    """A new classifier learns from single states of the game. Its votes are added up over a clip, or an episode."""
    torch.manual_seed(0)
    by_style = [np.concatenate([each.states for each in episodes]) for episodes in lessons]
    mean, spread = np.concatenate(by_style).mean(axis=0), np.concatenate(by_style).std(axis=0) + 1e-6
    network = nn.Sequential(nn.Linear(len(mean), 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, STYLES))
    adam, rng = torch.optim.Adam(network.parameters(), 3e-3), np.random.default_rng(0)

    def votes(states: np.ndarray) -> torch.Tensor:
        return network(torch.from_numpy((states - mean) / spread).float()).log_softmax(dim=1)

    for _ in range(600):
        drawn = np.concatenate([rng.choice(states, 64) for states in by_style])
        adam.zero_grad()
        nn.functional.nll_loss(votes(drawn), torch.arange(STYLES).repeat_interleave(64)).backward()
        adam.step()

    def share_right(length: int) -> float:
        right = [
            [bool(clip.sum(dim=0).argmax() == style) for each in episodes for clip in votes(each.states).split(length)]
            for style, episodes in enumerate(exam)
        ]
        return float(np.mean([np.mean(each) for each in right]))

    return {"episodes": share_right(10**6), "clips": share_right(CLIP)}


def draw_paths(by_style: list[list[Episode]]) -> Figure:
    figure = Figure(figsize=(10, 2.9), layout="constrained")
    for number, (panel, episodes) in enumerate(zip(figure.subplots(1, len(by_style)), by_style)):
        panel.add_patch(Circle((0, 0), BLOCK, color="grey"))
        panel.add_patch(Circle(tuple(GOAL), GOAL_RADIUS, color="gold"))
        for each in episodes:
            panel.plot(*np.vstack([START, each.states]).T, color=f"C{number}", alpha=0.35, linewidth=1)
        title = f"Yard-style{number + 1}.onnx scores {mean_score(episodes):.2f}"
        panel.set(title=title, xlim=(-1, 1), ylim=(-1, 1), xticks=[], yticks=[], aspect="equal")
        panel.title.set_fontsize(10)
    return figure
