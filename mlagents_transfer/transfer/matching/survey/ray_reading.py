"""What a survey shows of a changed ray sensor."""

from dataclasses import replace
from typing import Any

import numpy as np

from mlagents_transfer.transfer.matching.map_lines import Origins, at_the_end
from mlagents_transfer.transfer.matching.rays import Rays
from mlagents_transfer.transfer.matching.survey.alignment import CLEAR, EDIT, UNLIKE, align
from mlagents_transfer.transfer.matching.survey.column_statistics import unlikeness
from mlagents_transfer.transfer.matching.survey.comparison import Comparison


def read_rays(
    comparison: Comparison, old: int, new: int, was: Rays | None, now: Rays | None
) -> tuple[dict[str, dict[str, Any]], bool]:
    """The likeliest `rays` for sensor_map, and whether the data leave no doubt of them."""
    known = was or now or Rays((0,), 3)
    old_width, new_width = comparison.before.values[old].shape[1], comparison.after.values[new].shape[1]
    rays = {"old": _fitted(was or known, old_width), "new": _fitted(now or known, new_width)}
    if not (was and now and was.per_direction == now.per_direction):
        return rays, False
    if (origins := _tag_origins(comparison, old, new, was, now)) is None:
        return rays, False
    rays["old"]["tags"] = [f"that was at {tag}" for tag in was.tags]
    rays["new"]["tags"] = [f"at {at}" if tag is None else f"that was at {tag}" for at, tag in enumerate(origins)]
    return rays, True


def _tag_origins(comparison: Comparison, old: int, new: int, was: Rays, now: Rays) -> Origins | None:
    if was.tags == now.tags or not (was.tags and now.tags):
        return at_the_end(len(was.tags), len(now.tags))
    if not comparison.has_enough_play:
        return None
    before, after = (
        play.values[index].reshape(len(play), -1, rays.period)[..., :-2].mean(axis=1)
        for play, index, rays in [(comparison.before, old, was), (comparison.after, new, now)]
    )
    every_pair = np.indices((before.shape[1], after.shape[1]))
    costs = unlikeness(*comparison.statistics(before, after), before.std(axis=0), *every_pair)
    costs += UNLIKE / 2 * (before.any(axis=0)[:, None] != after.any(axis=0))  # one is hit, and the other never
    best = align(costs, before.any(axis=0))
    return best.origins if best.lead >= CLEAR and best.cost < EDIT * abs(was.period - now.period) + UNLIKE else None


def _fitted(rays: Rays, width: int) -> dict[str, Any]:
    """As a config states them. Where the data showed nothing, the nearest that make up the width."""
    usual, counts = len(rays.turns), [count for count in range(1, width // 2 + 1, 2) if width % count == 0] or [1]
    count = min(counts, key=lambda each: (each != usual and width // each != rays.period, abs(each - usual)))
    return replace(rays, tags=tuple(range(width // count - 2)), per_direction=count // 2).as_config()
