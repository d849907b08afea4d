"""Finds an old sensor's columns in the new sensor that it became."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from mlagents_transfer.errors import Refusal
from mlagents_transfer.layout import UNNAMED, Rays
from mlagents_transfer.spec import Sensor
from mlagents_transfer.transfer.matching.map_lines import Entry, map_example, spans, states_columns
from mlagents_transfer.transfer.matching.names import Origins, Pairing, by_names, moved, named, share_a_name, unnamed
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
    factors: Mapping[int, float] = field(default_factory=dict)  # by new column: its values are so many times the old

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


def are_kin(old: Sensor, new: Sensor) -> bool:
    """Whether the game's layouts show that they hold some of the same values."""
    if old.rays and new.rays:
        return old.rays == new.rays or share_a_name(old.rays.tags, new.rays.tags)
    return old.kind == new.kind and share_a_name(old.values, new.values)


def paired_values(old: Sensor, new: Sensor) -> Pairing:
    """Of one frame. If no value has kept its name, either the names or the values have changed, which is left open."""
    if are_kin(old, new) and old.values and new.values:
        return by_names(old.values, new.values)
    pairing = by_names([UNNAMED] * old.width, [UNNAMED] * new.width)
    return replace(pairing, is_open=True) if old.is_named and new.is_named else pairing


def match_columns(
    olds: Sequence[Sensor], news: Sequence[Sensor], old_index: int, new_index: int, entry: Entry | None
) -> Match:
    old, new, stated = olds[old_index], news[new_index], states_columns(entry)
    if old.kind != new.kind:
        raise Unfit("it is another kind of sensor")
    if entry and not stated and old.shape == new.shape and old.frames != new.frames:  # An ONNX file hides its stacking.
        old = replace(old, name=new.name)
    is_grid = not (is_picture(old) and is_picture(new))
    resized = old.kind == "camera" and old.shape[1:] != new.shape[1:]
    if resized and is_grid:
        raise Unfit("a grid sensor cannot change its number of cells")
    recoloured = old.kind == "camera" and {old.width, new.width} == {1, COLOURS} and not (is_grid or stated)
    guessed = not (entry or are_kin(old, new)) and plain_name(old) != plain_name(new)

    frame: Origins
    if recoloured:
        frame, words = (0,) * new.width, [f"it is {'grey' if new.width == 1 else 'in colour'} now"]
    elif rays := _rays(old, new, entry):
        frame, words = ray_origins(*rays), ray_words(*rays)
    else:
        if entry and stated:
            frame = (
                _ordered_frame(old, new, tuple(entry["order"])) if "order" in entry else _stated_frame(old, new, entry)
            )
        else:
            pairing = _unstated_frame(olds, news, old, old_index, new_index)
            frame, guessed = pairing.origins, guessed or pairing.is_open and not (entry and old.width == new.width)
        words = _frame_words(old, new, frame)
    factors = _factors(new, entry)
    words += _shape_words(old, new) + ["its convolutions are kept where they fit"] * (recoloured or resized)
    words += [
        f"{_value(new, now)} is {factor:g} times what it was" for now, factor in factors.items() if now < new.width
    ]
    # The oldest frame comes first, so frames are paired from the end.
    columns = tuple(
        None if was is None or age < 0 else age * old.width + was
        for age in range(old.frames - new.frames, old.frames)
        for was in frame
    )
    is_as_before = old.shape == new.shape and columns == tuple(range(new.columns))
    is_renamed = olds[old_index].name != unmarked(new).name
    change = "; ".join([f"was {olds[old_index]}"] * (is_renamed or old.shape != new.shape) + words)
    kept = None if is_as_before and new.kind != "vector" else columns
    return Match(new_index, old_index, kept, change, guessed, recoloured, resized, factors)


def _rays(old: Sensor, new: Sensor, entry: Entry | None) -> tuple[Rays, Rays] | None:
    if entry and "rays" in entry:
        if old.kind != "vector":
            raise Refusal(f"sensor_map gives rays for {new}, which is no ray sensor. Remove them.")
        return stated_rays(entry["rays"], old, new)
    return (old.rays, new.rays) if old.rays and new.rays and not states_columns(entry) else None


def _unstated_frame(
    olds: Sequence[Sensor], news: Sequence[Sensor], old: Sensor, old_index: int, new_index: int
) -> Pairing:
    pairing = paired_values(old, new := news[new_index])
    if old.width != new.width and (is_named_rays(new) or new.rays):
        raise Unplaced("a ray sensor does not grow at its end. Give its old and new `rays` in sensor_map")
    if pairing.is_open and len(pairing.new_rest) < len(pairing.old_rest):
        example = map_example(olds, news, old_index, new_index)
        raise Unplaced(f"{_COLUMNS[old.kind]} were removed. Say which, as in {example}")
    return pairing


def _factors(new: Sensor, entry: Entry | None) -> dict[int, float]:
    scaled = {int(position): factor for position, factor in (entry or {}).get("scaled", {}).items()}
    if scaled and (new.kind != "vector" or max(scaled) >= new.width):
        raise Refusal(f"sensor_map has `scaled` position {max(scaled)}, which is no value of a vector in {new}.")
    return {age * new.width + now: factor for age in range(new.frames) for now, factor in scaled.items()}


def _value(sensor: Sensor, place: int) -> str:
    return f"`{sensor.values[place]}`" if sensor.values and sensor.values[place] else f"value {place}"


def _ordered_frame(old: Sensor, new: Sensor, order: Origins) -> Origins:
    kept = [was for was in order if was is not None]
    if len(order) != new.width or len(set(kept)) < len(kept) or max(kept, default=0) >= old.width:
        raise Refusal(
            f"sensor_map has an `order` that does not fit {new}. Give one entry for each of its {new.width} "
            f"{_COLUMNS[old.kind]}: `new`, or an old position from 0 to {old.width - 1} that no other entry has."
        )
    return order


def _stated_frame(old: Sensor, new: Sensor, entry: Entry) -> Origins:
    inserted, removed = entry["inserted"], entry["removed"]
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
    return tuple(None if position in new_places else next(kept) for position in range(new.width))


def _frame_words(old: Sensor, new: Sensor, frame: Origins) -> list[str]:
    inserted = [now for now, was in enumerate(frame) if was is None]
    removed, shifted = sorted(set(range(old.width)).difference(frame)), moved(frame)
    what, where = _COLUMNS[old.kind], " in each frame" if new.frames > 1 else ""
    held = ", and held at their mean" if old.kind == "vector" else ""
    words = named(inserted, new.values, ("is new", "are new")) + named(shifted, new.values, ("has moved", "have moved"))
    words += named(removed, old.values, ("is gone", "are gone"))
    if places := unnamed(inserted, new.values):
        words.append(f"new {what} at {spans(places)}{where}")
    if places := unnamed(shifted, new.values):
        words.append(f"the {what} at {spans(places)} have changed places{where}")
    if places := unnamed(removed, old.values):
        words.append(f"old {what} {spans(places)} removed{held}{where}")
    return words


def _shape_words(old: Sensor, new: Sensor) -> list[str]:
    words = []
    if old.frames != new.frames:
        words.append(f"the stack went from {old.frames} to {new.frames}, and the old weights go to the newest frames")
    if old.kind == "camera" and old.shape[1:] != new.shape[1:]:
        words.append("the old model teaches from resized frames")
    if old.kind == "entities" and old.shape[0] != new.shape[0]:
        words.append(f"it holds up to {new.shape[0]} entities now")
    return words
