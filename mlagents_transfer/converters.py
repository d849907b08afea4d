"""Converts and validates config values, since ML-Agents reads the string "false" as true and checks no ranges."""

import math
from collections.abc import Callable, Mapping
from typing import Any

from mlagents.trainers.settings import ScheduleType

from mlagents_transfer.errors import did_you_mean
from mlagents_transfer.paths import BACKSLASH_ADVICE, has_control_character

# A converter returns the clean value, or raises a ValueError that says what to write. It must accept its own output,
# since ML-Agents converts default_settings again for each named behaviour.
Converter = Callable[[Any], Any]

_TRUTHS = {"true": True, "yes": True, "on": True, "1": True, "false": False, "no": False, "off": False, "0": False}
_LONGEST_VECTOR = 1_000_000
MOST_SOURCES = 32
SCORE, ELO, STATISTIC = "score", "elo", "stat:"


def flag(value: Any) -> bool:
    word = str(value).strip().lower()
    if word not in _TRUTHS:
        raise ValueError("Write true or false.")
    return _TRUTHS[word]


def _float(value: Any) -> float:
    """Returns NaN for anything that is not a finite number, so that every range check fails."""
    try:
        parsed = math.nan if isinstance(value, bool) else float(value)
    except (TypeError, ValueError, OverflowError):
        return math.nan
    return parsed if math.isfinite(parsed) else math.nan


def number(*, above: float | None = None, at_most: float = math.inf) -> Converter:
    """Returns a converter for a non-negative number. `above` is an exclusive bound, and `at_most` an inclusive one."""
    wanted = "of 0 or more" if above is None else f"above {above:g}"
    wanted += f", and at most {at_most:g}" if at_most < math.inf else ""

    def convert(value: Any) -> float:
        parsed = _float(value)
        if not (0 <= parsed <= at_most and (above is None or parsed > above)):
            raise ValueError(f"Write a number {wanted}.")
        return parsed

    return convert


def signed_number(value: Any) -> float:
    if math.isnan(parsed := _float(value)):
        raise ValueError("Write a number.")
    return parsed


def whole(at_least: int) -> Converter:
    def convert(value: Any) -> int:
        parsed = _float(value)
        if not (parsed >= at_least and parsed.is_integer()):
            raise ValueError(f"Write a whole number of {at_least} or more.")
        return int(parsed)

    return convert


def limits(value: Any) -> float | dict[str, float] | None:
    """Accepts one number, or a number for each name. A name whose number is left empty has no limit."""
    try:
        if not isinstance(value, Mapping):
            return number()(value)
        given = {str(name).strip(): optional(number())(each) for name, each in value.items()}
    except ValueError:
        raise ValueError("Write a number of 0 or more, or one for each cost, as in {Wall hits: 2}.") from None
    return {name: limit for name, limit in given.items() if limit is not None} or None


def one_of(*choices: str) -> Converter:
    def convert(value: Any) -> str:
        word = str(value).strip().lower()
        if word not in choices:
            raise ValueError(f"Write one of: {', '.join(choices)}.{did_you_mean(word, choices)}")
        return word

    return convert


def measure(value: Any) -> str:
    kind, colon, name = (word.strip() for word in str(value).partition(":"))
    if f"{kind.lower()}{colon}" == STATISTIC and name:
        return STATISTIC + name
    if colon or kind.lower() not in (SCORE, ELO):
        near = did_you_mean(kind, (SCORE, ELO))
        raise ValueError(f"Write {SCORE}, {ELO}, or a statistic of the game as in {STATISTIC}Coins.{near}")
    return kind.lower()


def schedule(value: Any) -> ScheduleType:
    return value if isinstance(value, ScheduleType) else ScheduleType(one_of(*(s.value for s in ScheduleType))(value))


def optional(convert: Converter) -> Converter:
    # ML-Agents prints an unset value as None, and people paste that back into their configs.
    return lambda value: None if str(value).strip().lower() in ("", "none", "null") else convert(value)


def path(value: Any) -> str:
    if isinstance(value, (bool, list, Mapping)):
        raise ValueError("Write one path, such as results/v1.")
    if has_control_character(str(value)):
        raise ValueError(BACKSLASH_ADVICE)
    return str(value).strip()


def paths(value: Any) -> list[str] | None:
    found = list(dict.fromkeys(filter(None, map(optional(path), value if isinstance(value, list) else [value]))))
    if len(found) > MOST_SOURCES:
        raise ValueError(f"List at most {MOST_SOURCES} old models.")
    return found or None


def path_or_paths(value: Any) -> str | list[str] | None:
    """Returns a list only for several different paths."""
    return found[0] if (found := paths(value)) and len(found) == 1 else found


def positions(value: Any) -> list[int]:
    """Parses 3, "4-6", "0, 4-6" or a list of these into sorted indices."""
    found: set[int] = set()
    for item in value if isinstance(value, (list, tuple)) else [value]:
        for piece in str(item).split(","):
            first, dash, last = (word.strip() for word in piece.partition("-"))
            last = last if dash else first
            if not (first.isdecimal() and last.isdecimal() and int(first) <= int(last) < _LONGEST_VECTOR):
                raise ValueError(f'{piece.strip()!r} is no position. Count from 0, and write [0, 1] or ["4-6"].')
            found.update(range(int(first), int(last) + 1))
    return sorted(found)


def sensor_map(value: Any) -> dict[str, dict[str, Any]]:
    """Expands every entry to its long form. `from` is None for a sensor that is declared new."""
    if not isinstance(value, Mapping):
        raise ValueError("Write {new_name: old_name}, or {new_name: {from: old_name, inserted: [0, 1]}}.")
    return {str(name): _sensor_entry(str(name), entry) for name, entry in value.items()}


def _sensor_entry(name: str, entry: Any) -> dict[str, Any]:
    entry = {"from": name, **entry} if isinstance(entry, Mapping) else {"from": entry}
    given = _keys(entry, ("from", "inserted", "removed", "rays", "order", "scaled"), "")
    if isinstance(given["from"], (list, Mapping)):
        raise ValueError(f"Give {name} the name of one old sensor.")
    clean: dict[str, Any] = {key: optional(positions)(given[key]) or [] for key in ("inserted", "removed")}
    for key, convert in {"rays": _rays, "order": _origins, "scaled": _factors}.items():
        if given[key] is not None:
            clean[key] = convert(given[key])
    if bool(clean["inserted"] or clean["removed"]) + ("rays" in clean) + ("order" in clean) > 1:
        raise ValueError(f"Give {name} either `rays`, or `order`, or `inserted` and `removed`.")
    return {"from": None if given["from"] is None else str(given["from"]), **clean}


def _factors(value: Any) -> dict[str, float]:
    if not (isinstance(value, Mapping) and all(abs(_float(factor)) > 0 for factor in value.values())):
        raise ValueError('Give `scaled` a factor other than 0 for each position, as in {3: -1, "4-6": 0.1}.')
    return {str(position): float(factor) for some, factor in value.items() for position in positions(some)}


def _rays(value: Any) -> dict[str, dict[str, Any]]:
    """Keys written beside `old` and `new` apply to both. A single key may also be given as {old: …, new: …}."""
    converters = {"tags": _tags, "per_direction": whole(0), "degrees": number(at_most=180), "alternating": flag}
    example = "rays: {old: {per_direction: 3, degrees: 70}, new: {per_direction: 5, degrees: 90}}"
    given = _keys(value, ("old", "new", *converters), example)
    sides: dict[str, dict[str, Any]] = {"old": {}, "new": {}}
    for side, clean in sides.items():
        for key, own in _keys(given[side] or {}, tuple(converters), example).items():
            shared = _keys(given[key], tuple(sides), example)[side] if isinstance(given[key], Mapping) else given[key]
            if (typed := shared if own is None else own) is not None:
                try:
                    clean[key] = converters[key](typed)
                except ValueError as advice:
                    raise ValueError(f"The {side} rays have `{key}: {typed}`. {advice}") from None
    return sides


def _tags(value: Any) -> int | list[str]:
    if not isinstance(value, (list, tuple)) and _float(value) >= 0:
        return whole(0)(value)
    tags = [str(tag).strip() for tag in _entries(value)]
    if len(set(tags)) < len(tags) or any(isinstance(tag, (list, Mapping)) for tag in _entries(value)):
        raise ValueError("List the Detectable Tags in their order, each once, or give their number.")
    return tags


def names(value: Any) -> list[str]:
    """Accepts a list, a single name, or comma-separated names."""
    items = _entries(value)
    if any(item is None or isinstance(item, (bool, list, Mapping)) for item in items):
        raise ValueError(
            "Write a list of sensors' names, such as [RayPerceptionSensor]. Put a name with a colon in quotes."
        )
    return [name for item in items if (name := str(item).strip())]


def entity_branches(value: Any) -> dict[int, str] | None:
    if not isinstance(value, Mapping) or not all(
        str(branch).strip().isdecimal() and isinstance(name, (str, int)) for branch, name in value.items()
    ):
        raise ValueError("Give a branch's number and a Buffer Sensor's name, as in {0: Targets}.")
    return {int(branch): str(name).strip() for branch, name in value.items()} or None


def action_map(value: Any) -> dict[str, Any]:
    """Expands every branch to its long form, and turns `new` into None."""
    stated = _keys(value, ("continuous", "branches", "inverted"), "{continuous: [1, 0, new], branches: [0, new]}")
    branches = stated["branches"]
    return {
        "continuous": _origins(stated["continuous"]),
        "branches": None if branches is None else [_branch(entry) for entry in _entries(branches)],
        **({"inverted": inverted} if (inverted := optional(positions)(stated["inverted"])) else {}),
    }


def _keys(value: Any, keys: tuple[str, ...], example: str) -> dict[str, Any]:
    if not isinstance(value, Mapping):
        raise ValueError(f"Write it as in {example}.")
    for key in value:
        if key not in keys:
            raise ValueError(f"'{key}' is none of {', '.join(keys)}.{did_you_mean(str(key), keys)}")
    return {key: value.get(key) for key in keys}


def _entries(value: Any) -> list[Any]:
    return value.split(",") if isinstance(value, str) else list(value) if isinstance(value, (list, tuple)) else [value]


def _origin(value: Any) -> int | None:
    word = str(value).strip().lower()
    if word in ("new", "none", "null"):
        return None
    if not word.isdecimal():
        raise ValueError(f"{word!r} is no old position. Count from 0, and write `new` for what was added.")
    return int(word)


def _origins(value: Any) -> list[int | None] | None:
    return None if value is None else [_origin(entry) for entry in _entries(value)]


def _branch(entry: Any) -> dict[str, Any]:
    if not isinstance(entry, Mapping):
        entry = {"from": entry}
    given = _keys(entry, ("from", "options", "neutral"), "")
    branch = {
        "from": _origin(given["from"]),
        "options": _origins(given["options"]),
        "neutral": _origin(given["neutral"]),
    }
    if given["options"] is not None and (branch["from"] is None or set(_origins(given["options"]) or ()) <= {None}):
        raise ValueError("`options` needs `from`, and an old option. Write `new` for a branch that is all new.")
    if branch["neutral"] is not None and branch["from"] is not None:
        raise ValueError("`neutral` is for a new branch. Remove it, or `from`.")
    return branch
