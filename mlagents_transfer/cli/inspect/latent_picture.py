"""The picture of `inspect --latent`."""

import io
from collections.abc import Sequence

import numpy as np
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from mlagents_transfer.cli.inspect.latents import LatentMap

OUTLIERS = 1  # percent clipped at each end of the colour scale, so that outliers do not use up its range


def picture(maps: Sequence[LatentMap]) -> bytes:
    """Returns a PNG with a row for each behaviour."""
    figure = Figure(figsize=(10, 4.6 * len(maps)), layout="constrained")
    for row, each in zip(figure.subfigures(len(maps), squeeze=False)[:, 0], maps):
        row.suptitle(f"The latent of {each.behavior} at step {each.step:,}", parse_math=False)
        colours = Normalize(*np.percentile(np.concatenate([*each.values.values()]), [OUTLIERS, 100 - OUTLIERS]))
        panels = row.subplots(1, len(each.places), sharex=True, sharey=True, squeeze=False)[0]
        for panel, (name, places) in zip(panels, each.places.items()):
            dots = panel.scatter(*places.T, c=each.values[name], norm=colours, s=7, linewidths=0)
            panel.set_title(f"{name}, {len(places):,} steps", size="medium")
            panel.set_xlabel(f"first direction ({each.shares[0]:.0%} of the variance)")
        panels[0].set_ylabel(f"second direction ({each.shares[1]:.0%})")
        row.colorbar(dots, ax=panels, label="value: the return that the agent expects", extend="both")
    figure.savefig(png := io.BytesIO(), format="png", dpi=110)
    return png.getvalue()
