"""The block `tune` of a sweep file: which settings are searched, and among which values."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from mlagents_transfer import converters

EXAMPLE = "Write a range such as {low: 0.0001, high: 0.01, log: true}, or a list such as [64, 128]."


@dataclass(frozen=True)
class Range:
    low: float  # If both ends are whole numbers, so is every value that is tried.
    high: float
    log: bool = False


Ranges = dict[str, Range | list[Any]]  # by the setting's keys, joined with dots


def ranges_in(block: Any) -> Ranges:
    if not isinstance(block, Mapping) or not block:
        raise ValueError(f"Write it like `settings`, with the values to try in place of each value. {EXAMPLE}")
    return dict(_leaves(block, ""))


def _leaves(block: Mapping[Any, Any], above: str) -> Iterator[tuple[str, Range | list[Any]]]:
    for key, value in block.items():
        if isinstance(value, list) and value:
            yield f"{above}{key}", value
        elif not isinstance(value, Mapping) or not value:
            raise ValueError(f"{key} has nothing to choose from. {EXAMPLE}")
        elif value.keys() & {"low", "high", "log", "min", "max"}:
            yield f"{above}{key}", _range(key, value)
        else:
            yield from _leaves(value, f"{above}{key}.")


def _range(key: str, given: Mapping[str, Any]) -> Range:
    try:  # YAML reads 1e-4 as text.
        low, high = (end if isinstance(end, int) else float(end) for end in (given["low"], given["high"]))
    except (KeyError, TypeError, ValueError):
        low = high = math.nan
    if given.keys() - {"low", "high", "log"} or not -math.inf < low < high < math.inf:
        raise ValueError(f"{key} needs the numbers `low` and `high`, with the lower one first. {EXAMPLE}")
    if (log := converters.flag(given.get("log", False))) and low <= 0:
        raise ValueError(f"{key} has `log: true`, so `low` must be above 0.")
    return Range(low, high, log)


def as_settings(values: Mapping[str, Any]) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    for path, value in values.items():
        *above, key = path.split(".")
        block = settings
        for name in above:
            block = block.setdefault(name, {})
        block[key] = value
    return settings
