"""Finds an old sensor's columns in the new sensor that it became."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from mlagents_transfer.errors import Refusal
from mlagents_transfer.spec import Sensor
from mlagents_transfer.transfer.matching.map_lines import Entry, Origins, at_the_end, map_example, spans
from mlagents_transfer.transfer.matching.rays import ray_origins, ray_words, stated_rays
from mlagents_transfer.transfer.matching.teacher_sensors import unmarked

COLOURS = 3
_COLUMNS = {"vector": "values", "camera": "channels", "entities": "columns"}


@dataclass(frozen=True)
class Match:
    new: int  # indices among the agent's and the source's sensors
    old: int
    columns: tuple[int | None, ...] | None  # each column's old index; None for a camera or list with unchanged shape
    change: str  # a description for the printed plan; empty if nothing changed
    guessed: bool
    recoloured: bool = False  # from grey to RGB, or back. `columns` then holds the first channel of each old frame.
    resized: bool = False

    def links(self, old: Sensor) -> list[tuple[int, int]]:
        """Returns (old, new) pairs of columns that hold the same value. A grey channel pairs with each RGB channel."""
        columns = range(old.columns) if self.columns is None else self.columns
        each = range(COLOURS if self.recoloured and old.width == COLOURS else 1)
        return [(was + colour, now) for now, was in enumerate(columns) if was is not None for colour in each]


class Unfit(Exception):
    """The old sensor's weights cannot be reused for the new sensor."""


class Unplaced(Unfit):
    """The weights could be reused, but only the data or the user can tell which columns they belong to."""


def plain_name(sensor: Sensor) -> str:
    """Returns the sensor's name without the teacher prefix, and without the size and stacking that Unity adds."""
    return re.sub(r"^(StackingSensor_size\d+_)+|_size\d+", "", unmarked(sensor).name)


def is_picture(sensor: Sensor) -> bool:
    return sensor.kind == "camera" and not sensor.is_grid


def is_named_rays(sensor: Sensor) -> bool:
    return "RayPerception" in sensor.name


def match_columns(
    olds: Sequence[Sensor], news: Sequence[Sensor], old_index: int, new_index: int, entry: Entry | None
) -> Match:
    old, new = olds[old_index], news[new_index]
    stated = bool(entry and (entry["inserted"] or entry["removed"] or "rays" in entry))
    basis = [entry["basis"]] if entry and "basis" in entry else []
    if old.shape == new.shape and not stated and (entry or old.frames == new.frames):
        same = tuple(range(new.size)) if new.kind == "vector" else None
        renamed = old.name != unmarked(new).name
        return Match(new_index, old_index, same, "; ".join([f"was {old}"] * renamed + basis), renamed and not entry)
    if old.kind != new.kind:
        raise Unfit("it is another kind of sensor")
    is_grid = not (is_picture(old) and is_picture(new))
    resized = old.kind == "camera" and old.shape[1:] != new.shape[1:]
    if resized and is_grid:
        raise Unfit("a grid sensor cannot change its number of cells")
    recoloured = old.kind == "camera" and {old.width, new.width} == {1, COLOURS} and not (is_grid or stated)
    guessed = not entry and plain_name(old) != plain_name(new)

    frame: Origins
    if recoloured:
        frame, words = [0] * new.width, [f"it is {'grey' if new.width == 1 else 'in colour'} now"]
    elif entry and "rays" in entry:
        if old.kind != "vector":
            raise Refusal(f"sensor_map gives rays for {new}, which is no ray sensor. Remove them.")
        rays = stated_rays(entry["rays"], old, new)
        frame, words = ray_origins(*rays), ray_words(*rays)
    else:
        if entry and stated:
            frame = _stated_frame(old, new, entry["inserted"], entry["removed"])
        else:
            frame = _guessed_frame(olds, news, old_index, new_index)
            guessed |= old.width != new.width
        words = _frame_words(old, new, frame)
    words += _shape_words(old, new) + ["its convolutions are kept where they fit"] * (recoloured or resized)
    # The oldest frame comes first, so frames are paired from the end.
    columns = tuple(
        None if was is None or age < 0 else age * old.width + was
        for age in range(old.frames - new.frames, old.frames)
        for was in frame
    )
    return Match(new_index, old_index, columns, "; ".join([f"was {old}", *words, *basis]), guessed, recoloured, resized)


def _guessed_frame(olds: Sequence[Sensor], news: Sequence[Sensor], old_index: int, new_index: int) -> Origins:
    old, new = olds[old_index], news[new_index]
    if old.width != new.width and is_named_rays(new):
        raise Unplaced("a ray sensor does not grow at its end. Give its old and new `rays` in sensor_map")
    if new.width < old.width:
        example = map_example(olds, news, old_index, new_index)
        raise Unplaced(f"{_COLUMNS[old.kind]} were removed. Say which, as in {example}")
    return at_the_end(old.width, new.width)


def _stated_frame(old: Sensor, new: Sensor, inserted: list[int], removed: list[int]) -> Origins:
    for key, positions, sensor in [("inserted", inserted, new), ("removed", removed, old)]:
        if positions and positions[-1] >= sensor.width:
            raise Refusal(
                f"sensor_map has {key} position {positions[-1]}, but {sensor} has only 0 to {sensor.width - 1}."
            )
    if old.width - len(removed) + len(inserted) != new.width:
        raise Refusal(
            f"sensor_map does not add up for {new}: {old.width} old {_COLUMNS[old.kind]}, less {len(removed)} removed, "
            f"plus {len(inserted)} inserted, are not {new.width}. List every position that was inserted or removed."
        )
    kept, new_places = iter(sorted(set(range(old.width)).difference(removed))), set(inserted)
    return [None if position in new_places else next(kept) for position in range(new.width)]


def _frame_words(old: Sensor, new: Sensor, frame: Origins) -> list[str]:
    inserted = [now for now, was in enumerate(frame) if was is None]
    removed = set(range(old.width)).difference(frame)
    what, where = _COLUMNS[old.kind], " in each frame" if new.frames > 1 else ""
    held = ", and held at their mean" if old.kind == "vector" else ""
    words = [f"new {what} at {spans(inserted)}{where}"] if inserted else []
    return words + ([f"old {what} {spans(removed)} removed{held}{where}"] if removed else [])


def _shape_words(old: Sensor, new: Sensor) -> list[str]:
    words = []
    if old.frames != new.frames:
        words.append(f"the stack went from {old.frames} to {new.frames}, and the old weights go to the newest frames")
    if old.kind == "camera" and old.shape[1:] != new.shape[1:]:
        words.append("the old model teaches from resized frames")
    if old.kind == "entities" and old.shape[0] != new.shape[0]:
        words.append(f"it holds up to {new.shape[0]} entities now")
    return words
