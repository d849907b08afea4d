"""Pairs the rays and tags of two ray sensors, and tells from its data whether a sensor has rays."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from mlagents_transfer.errors import Refusal
from mlagents_transfer.layout import UNITY_DEGREES, Rays
from mlagents_transfer.spec import Sensor
from mlagents_transfer.transfer.matching.names import Origins, counted

CLEAR_ORDER = 0.12  # the least difference in neighbour correlation that decides between the two ray orders
BLOCKS = 16  # blocks of rows from which that difference's standard error is estimated


def stated_rays(stated: Mapping[str, Mapping[str, Any]], old: Sensor, new: Sensor) -> tuple[Rays, Rays]:
    """Returns the old and new layout. An omitted key follows from the sensor's size, or from the other layout."""
    was, now = _stated(stated["old"], stated["new"], old, "old"), _stated(stated["new"], stated["old"], new, "new")
    if was.tags and now.tags and type(was.tags[0]) is not type(now.tags[0]):
        raise Refusal(f"sensor_map lists the tags of {new} on one side, and counts them on the other. List both.")
    return was, now


def _stated(own: Mapping[str, Any], other: Mapping[str, Any], sensor: Sensor, side: str) -> Rays:
    keys = {"degrees": UNITY_DEGREES, "alternating": True, **other, **own}
    counted = own if "tags" in own or "per_direction" in own else other
    if "tags" not in counted and "per_direction" not in counted:
        raise Refusal(f"sensor_map needs `tags` or `per_direction` among the rays of {sensor}. Give one of them.")
    tags = keys["tags"] if "tags" in counted else max(sensor.width // (2 * keys["per_direction"] + 1) - 2, 0)
    if "tags" not in counted and isinstance(other.get("tags"), list) and len(other["tags"]) == tags:
        tags = other["tags"]
    tags = tuple(range(tags) if isinstance(tags, int) else tags)
    per_direction = counted.get("per_direction", sensor.width // (len(tags) + 2) // 2)
    rays = Rays(tags, per_direction, keys["degrees"], keys["alternating"])
    if rays.width != sensor.width:
        raise Refusal(
            f"sensor_map does not add up for the {side} rays: {len(tags)} tags and {per_direction} rays per direction "
            f"make {rays.width} values, but {sensor} has {sensor.width} in a frame. Copy Detectable Tags and Rays Per "
            "Direction from the Inspector."
        )
    return rays


def ray_origins(old: Rays, new: Rays) -> Origins:
    """Returns each new column's old index. Two rays are paired when each is the other's nearest in angle."""
    straight = np.abs(old.angles[:, None] - new.angles)
    # The second term tells the rays at -180 and 180 apart; the third breaks ties alike on both sides of the centre.
    apart = np.minimum(straight, 360 - straight) + 1e-6 * straight + 1e-9 * np.abs(old.turns[:, None] - new.turns)
    places = {tag: place for place, tag in enumerate(counted(old.tags))}
    within = [*map(places.get, counted(new.tags)), old.period - 2, old.period - 1]
    return tuple(
        None if column is None or apart[was].argmin() != now else int(was) * old.period + column
        for now, was in enumerate(apart.argmin(axis=0))
        for column in within
    )


def ray_words(old: Rays, new: Rays) -> list[str]:
    words = [f"the tag {tag} is new" for tag in new.tags if tag not in old.tags]
    words += [f"the tag {tag} is removed" for tag in old.tags if tag not in new.tags]
    if [tag for tag in old.tags if tag in new.tags] != [tag for tag in new.tags if tag in old.tags]:
        words.append("the tags are in another order")
    if (old.per_direction, old.degrees) != (new.per_direction, new.degrees):
        paired = sum(was is not None for was in ray_origins(old, new)[new.period - 1 :: new.period])
        words.append(
            f"{len(old.turns)} rays to {old.degrees:g} degrees became {len(new.turns)} to {new.degrees:g}, "
            f"and {paired} are paired by nearest angle"
        )
    return words + ["the rays are in another order"] * (old.alternating != new.alternating)


def recognise(rows: np.ndarray) -> Rays | None:
    """Infers a ray sensor's layout from its observations, or returns None. The angles cannot be inferred."""
    width = rows.shape[1]
    for period in range(2, width // 3 + 1) if len(rows) else ():
        if width % period or width // period % 2 == 0 or not np.isin(rows[0, : period - 1], (0, 1)).all():
            continue
        rays = rows.reshape(-1, period)
        flags, missed, distance = rays[:, :-1], rays[:, -2] == 1, rays[:, -1]
        one_flag = np.isin(flags, (0, 1)).all() and flags.sum(axis=1).max() <= 1
        in_reach = distance.min() >= 0 and distance.max() <= 1 and (distance[missed] == 1).all()
        if one_flag and in_reach and (missed.any() or (distance % 1).any()):
            return Rays(tuple(range(period - 2)), width // period // 2)
    return None


def alternation(rows: np.ndarray, rays: Rays) -> float:
    """Tests the ray order by the correlation of neighbours: above 1 means alternating, and below -1 left to right."""
    distances = rows[:, rays.period - 1 :: rays.period]
    scores = (distances - distances.mean(axis=0)) / (distances.std(axis=0) + 1e-3)
    likeness = []
    for alternating in (True, False):
        in_a_row = scores[:, Rays(rays.tags, rays.per_direction, alternating=alternating).turns.argsort()]
        likeness.append((in_a_row[:, 1:] * in_a_row[:, :-1]).mean(axis=1))
    if len(rows) < BLOCKS:
        return 0.0
    leads = [block.mean() for block in np.array_split(likeness[0] - likeness[1], BLOCKS)]
    lead, error = float(np.mean(leads)), float(np.std(leads, ddof=1)) / BLOCKS**0.5
    return lead / max(CLEAR_ORDER, 2.5 * error)
