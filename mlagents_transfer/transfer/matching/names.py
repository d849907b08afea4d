"""Pairs values, actions or options by the names that the game gave them, and says in those names what has changed."""

import difflib
import re
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from mlagents_transfer.layout import UNNAMED

Origins = tuple[int | None, ...]  # for each new position, the old one, or None if it was added
MOST_LISTED = 8
_COMPONENT = re.compile(r"(\.[xyzw]|\[\d+\])$")


@dataclass(frozen=True)
class Pairing:
    origins: tuple[int | None, ...]  # for each new place, the old one. Where that `is_open`, it is a guess.
    old_rest: list[int]  # the places that no name pairs
    new_rest: list[int]
    is_open: bool


def counted(names: Sequence[Hashable]) -> list[tuple[Hashable, int]]:
    """Tells apart the names that stand several times, as those from a loop do, by how often each came before."""
    seen: Counter[Hashable] = Counter()
    return [(name, seen.update([name]) or seen[name]) for name in names]


def by_names(old: Sequence[str], new: Sequence[str]) -> Pairing:
    """What has no name keeps its order among the others that have none."""
    places = {key: place for place, key in enumerate(counted(old)) if key[0] != UNNAMED}
    origins = [places.get(key) for key in counted(new)]
    rests = sorted(set(range(len(old))).difference(origins)), [now for now, was in enumerate(origins) if was is None]
    olds, news = ([place for place in rest if names[place] == UNNAMED] for rest, names in zip(rests, (old, new)))
    if len(olds) != len(news):  # Names may have been given or taken away.
        olds, news = rests
    for was, now in zip(olds, news):
        origins[now] = was
    return Pairing(tuple(origins), *rests, is_open=bool(olds and news) and len(olds) != len(news))


def share_a_name(old: Sequence[Hashable], new: Sequence[Hashable]) -> bool:
    return bool(set(old).intersection(new) - {UNNAMED})


def moved(origins: Sequence[int | None]) -> list[int]:
    """Returns the new places of those that have left their order, and have not just made room for others."""
    kept = [was for was in origins if was is not None]
    if kept == sorted(kept):
        return []
    blocks = difflib.SequenceMatcher(None, sorted(kept), kept, autojunk=False).get_matching_blocks()
    in_order = {was for block in blocks for was in kept[block.b : block.b + block.size]}
    displaced = {was for was, usual in zip(kept, sorted(kept)) if was != usual}
    # Of two that have changed places, both have moved.
    gone = displaced if len(displaced) <= 2 * (len(kept) - len(in_order)) else set(kept) - in_order
    return [now for now, was in enumerate(origins) if was in gone]


def named(places: Sequence[int], names: Sequence[str], verbs: tuple[str, str]) -> list[str]:
    """Returns a phrase such as "`speed` and `time` are new", or none. A whole vector stands for its components."""
    listed = [names[place] for place in places if names and names[place] != UNNAMED]
    wholes, parts = (Counter(_COMPONENT.sub("", name) for name in side) for side in (names, listed))
    shown = [whole if wholes[whole := _COMPONENT.sub("", name)] == parts[whole] else name for name in listed]
    words = [f"`{name}`" for name in dict.fromkeys(shown)]
    if len(words) > MOST_LISTED:
        words[MOST_LISTED - 1 :] = [f"{len(words) - MOST_LISTED + 1} more"]
    if len(words) < 2:
        return [f"{word} {verbs[0]}" for word in words]
    return [f"{', '.join(words[:-1])} and {words[-1]} {verbs[1]}"]


def unnamed(places: Sequence[int], names: Sequence[str]) -> list[int]:
    return [place for place in places if not names or names[place] == UNNAMED]
