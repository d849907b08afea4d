"""The picture of the benchmark on games that nobody here wrote."""

from matplotlib.figure import Figure

from benchmarks.support.real_tables import Runs

GAMES = {"cheetah": "HalfCheetah", "lander": "LunarLander", "doom": "ViZDoom"}
LINES = {
    "added": ("transfer: a sensor added", "tab:blue"),
    "swapped": ("transfer: a sensor swapped", "tab:green"),
    "resume": ("--resume, with no edit", "tab:orange"),
    "fresh": ("fresh start", "grey"),
}


def draw(runs: Runs) -> Figure:
    pairs = [pair for pair in runs.with_arm("resume") if pair[0] in GAMES]
    figure = Figure(figsize=(11, 3.2), layout="constrained")
    panels = figure.subplots(1, len(pairs), squeeze=False)[0]
    for panel, pair in zip(panels, pairs):
        panel.spines[["top", "right"]].set_visible(False)
        panel.set(title=f"{GAMES[pair[0]]}, {pair[1].upper()}", xlabel="thousand steps")
        for arm, (label, colour) in LINES.items():
            scores, steps = runs.figure(pair, arm, "scores"), runs.figure(pair, arm, "steps").mean(axis=0) / 1000
            mean, error = scores.mean(axis=0), scores.std(axis=0, ddof=1) / len(scores) ** 0.5
            panel.plot(steps, mean, color=colour, label=label)
            panel.fill_between(steps, mean - error, mean + error, color=colour, alpha=0.15, linewidth=0)
    panels[0].set_ylabel("score")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=4, frameon=False)
    return figure
