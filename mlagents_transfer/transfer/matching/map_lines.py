"""Builds sensor_map entries, and formats them as YAML that the user can paste from a message."""

import json
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from mlagents_transfer.spec import Sensor, labels
from mlagents_transfer.transfer.matching.names import Origins

Entry = Mapping[str, Any]  # in the long form that converters.sensor_map gives


def entry_for(old: str | None, origins: Origins = (), old_width: int = 0) -> dict[str, Any]:
    if (kept := [was for was in origins if was is not None]) != sorted(kept):
        return {"from": old, "inserted": [], "removed": [], "order": list(origins)}
    inserted = [now for now, was in enumerate(origins) if was is None]
    return {"from": old, "inserted": inserted, "removed": sorted(set(range(old_width)).difference(origins))}


def states_columns(entry: Entry | None) -> bool:
    return bool(entry and (entry["inserted"] or entry["removed"] or "rays" in entry or "order" in entry))


def written(origins: Origins) -> str:
    """As a config states them, such as [1, new, 0]."""
    return f"[{', '.join('new' if was is None else str(was) for was in origins)}]"


def at_the_end(old_width: int, new_width: int) -> Origins:
    """Returns each new column's origin, assuming that columns were only added or removed at the end."""
    return tuple(column if column < old_width else None for column in range(new_width))


def map_line(entries: Mapping[str, Entry]) -> str:
    return f"`sensor_map: {_braced({_quoted(name): _written(entry) for name, entry in entries.items()})}`"


def map_example(olds: Sequence[Sensor], news: Sequence[Sensor], old_index: int, new_index: int) -> str:
    """Returns an example sensor_map line, which assumes that any change of length is at the vector's end."""
    old, new = olds[old_index], news[new_index]
    origins = at_the_end(old.width, new.width)
    return map_line({labels(news)[new_index]: entry_for(labels(olds)[old_index], origins, old.width)})


def spans(positions: Collection[int]) -> str:
    """Formats [0, 1, 2, 5] as '0-2, 5'."""
    known = set(positions)
    firsts = sorted(position for position in known if position - 1 not in known)
    lasts = sorted(position for position in known if position + 1 not in known)
    return ", ".join(str(first) if first == last else f"{first}-{last}" for first, last in zip(firsts, lasts))


def _quoted(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def _written(entry: Entry) -> str:
    details = [f'{key}: ["{spans(entry[key])}"]' for key in ("inserted", "removed") if entry[key]]
    if "order" in entry:
        details.append(f"order: {written(entry['order'])}")
    if "scaled" in entry:
        details.append(f"scaled: {_braced({place: f'{factor:g}' for place, factor in entry['scaled'].items()})}")
    if "rays" in entry:
        sides = {
            side: _braced({key: _quoted(each) for key, each in keys.items()}) for side, keys in entry["rays"].items()
        }
        details.append(f"rays: {_braced(sides)}")
    return f"{{from: {_quoted(entry['from'])}, {', '.join(details)}}}" if details else _quoted(entry["from"])


def _braced(pairs: Mapping[str, str]) -> str:
    return "{" + ", ".join(f"{key}: {value}" for key, value in pairs.items()) + "}"
