"""The demo's picture: what the agent saw, what it sees now, and how soon it plays well again."""

import numpy as np
from matplotlib.figure import Figure

from mlagents_transfer.player.world import World


def draw(game: str, source_score: float, taught: dict[int, float], afresh: dict[int, float]) -> Figure:
    figure = Figure(figsize=(9, 3.8), layout="constrained")
    panels = figure.subplot_mosaic([["numbers", "curves"], ["camera", "curves"]], width_ratios=[1, 3.6])
    numbers, camera, curves = (panels[name] for name in ("numbers", "camera", "curves"))

    world = World(game, "state,camera", agents=1, seed=3)
    for _ in range(9):  # until the ball rolls
        world.step(world.everyone, np.zeros((1, 2)), np.zeros((1, 0), int))
    frame, state = (observation[0] for observation in world.observations)
    rows = "\n".join("  ".join(f"{value:5.2f}" for value in pair) for pair in state.reshape(-1, 2))
    numbers.text(0.5, 0.5, rows, family="monospace", ha="center", va="center", linespacing=1.6)
    numbers.set(title=f"v1 reads {len(state)} numbers", xticks=[], yticks=[], box_aspect=1)
    camera.imshow(frame.transpose(1, 2, 0))
    camera.set(title="v2 sees only this", xticks=[], yticks=[])

    curves.axhline(source_score, color="dimgrey", linestyle="--", label="v1's score")
    for curve, label, colour in [
        (taught, "camera, taught by v1", "tab:blue"),
        (afresh, "camera, afresh", "tab:orange"),
    ]:
        curves.plot(list(curve), list(curve.values()), "o-", color=colour, label=label, markersize=4)
    curves.set(
        title="3DBall, after its sensor was swapped for a camera", xlabel="steps", xlim=(0, None), ylim=(-5, 105)
    )
    curves.set_ylabel("score of the exported ONNX")
    curves.xaxis.set_major_formatter("{x:,.0f}")
    curves.locator_params(axis="x", nbins=5)
    curves.grid(alpha=0.3)
    curves.legend(loc="center right")
    return figure
