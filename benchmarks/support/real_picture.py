"""The picture of the benchmark on games that nobody here wrote."""

import numpy as np
from matplotlib.figure import Figure

from benchmarks.support.real_tables import Runs

GAMES = {"hopper": "Hopper", "lander": "LunarLander", "walker": "BipedalWalker", "doom": "ViZDoom"}
ROWS = {"score after a useless edit": "resume surgery teacher fresh", "score after a needed edit": "needed fresh"}
LINES = {
    "surgery": ("transfer: a sensor added", "tab:blue"),
    "needed": ("transfer: a sensor added", "tab:blue"),
    "teacher": ("transfer: a sensor swapped", "tab:green"),
    "resume": ("--resume, with no edit", "tab:orange"),
    "fresh": ("fresh start", "grey"),
}


def draw(runs: Runs) -> Figure:
    figure = Figure(figsize=(11, 5.2), layout="constrained")
    panels = figure.subplots(len(ROWS), len(GAMES), sharex="col")
    for row, (title, arms) in zip(panels, ROWS.items()):
        row[0].set_ylabel(title)
        for panel, game in zip(row, GAMES):
            panel.spines[["top", "right"]].set_visible(False)
            for arm in arms.split():
                scores, (label, colour) = runs.scores(game, "ppo", arm), LINES[arm]
                steps = np.mean(runs.found[game, "ppo", arm]["steps"], axis=0) / 1000
                mean, error = scores.mean(axis=0), scores.std(axis=0, ddof=1) / len(scores) ** 0.5
                panel.plot(steps, mean, color=colour, label=label)
                panel.fill_between(steps, mean - error, mean + error, color=colour, alpha=0.15, linewidth=0)
    for top, bottom, name in zip(*panels, GAMES.values()):
        top.set_title(name)
        bottom.set_xlabel("thousand steps")
    figure.legend(*panels[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=4, frameon=False)
    return figure
