"""Finds the source's actions among the changed agent's, from their actuators and their names."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

from mlagents_transfer.layout import UNNAMED, Actuator, NamedBranch
from mlagents_transfer.spec import Actions
from mlagents_transfer.transfer.matching.names import Pairing, by_names, share_a_name


@dataclass(frozen=True)
class Found:
    origins: tuple[int | None, ...]
    lost_unnamed: bool  # whether some have gone that no name tells apart. The last ones are then taken to have.

    @staticmethod
    def of(pairing: Pairing) -> "Found":
        return Found(pairing.origins, pairing.is_open and len(pairing.new_rest) < len(pairing.old_rest))


def find_actions(old: Actions, new: Actions) -> tuple[Found, Found]:
    """Returns the origins of the continuous actions, and those of the branches."""
    was, now = old.actuators, new.actuators
    if not (was and now and (pairs := _paired_actuators(was, now))):
        was, now, pairs = (_as_one(old),), (_as_one(new),), [(0, 0)]
    own = [[each.continuous for each in side] for side in (was, now)]
    of_branches = [[tuple(branch.name for branch in each.branches) for each in side] for side in (was, now)]
    # If no action has kept its name, the names have changed and not the actions.
    if not share_a_name(*(list(itertools.chain(*a, *b)) for a, b in zip(own, of_branches))):
        own, of_branches = ([[(UNNAMED,) * len(each) for each in side] for side in kind] for kind in (own, of_branches))
    continuous, branches = (_find(kind[0], kind[1], pairs) for kind in (own, of_branches))
    return continuous, branches if old.actuators and new.actuators else _by_size(old, new) or branches


def find_options(old: Sequence[str], new: Sequence[str]) -> Found:
    return Found.of(by_names(*(side if share_a_name(old, new) else [UNNAMED] * len(side) for side in (old, new))))


def _as_one(actions: Actions) -> Actuator:
    return Actuator(UNNAMED, actions.continuous_names, tuple(map(NamedBranch, *actions.branch_names)))


def _paired_actuators(old: Sequence[Actuator], new: Sequence[Actuator]) -> list[tuple[int, int]]:
    """One of another name is the same actuator if it alone has those very actions."""
    pairing = by_names(*([each.name for each in side] for side in (old, new)))
    pairs = [(was, now) for now, was in enumerate(pairing.origins) if was is not None]
    alike = [
        (was, now)
        for was, now in itertools.product(pairing.old_rest, pairing.new_rest)
        if (old[was].continuous, old[was].branches) == (new[now].continuous, new[now].branches)
    ]
    return pairs + [(was, now) for was, now in alike if sum(a == was or b == now for a, b in alike) == 1]


def _find(old: Sequence[Sequence[str]], new: Sequence[Sequence[str]], pairs: Sequence[tuple[int, int]]) -> Found:
    """Takes the names in each actuator. A named action is also found in another actuator than it was in."""
    old_firsts, new_firsts = (list(itertools.accumulate(map(len, side), initial=0)) for side in (old, new))
    origins: list[int | None] = [None] * new_firsts[-1]
    within = {(was, now): Found.of(by_names(old[was], new[now])) for was, now in pairs}
    for (was, now), found in within.items():
        origins[new_firsts[now] : new_firsts[now + 1]] = [
            None if each is None else old_firsts[was] + each for each in found.origins
        ]
    left = {name: was for was, name in enumerate(itertools.chain(*old)) if name != UNNAMED and was not in origins}
    origins = [left.pop(name, None) if was is None else was for was, name in zip(origins, itertools.chain(*new))]
    return Found(tuple(origins), any(each.lost_unnamed for each in within.values()))


def _by_size(old: Actions, new: Actions) -> Found | None:
    """Matches branches by size if they were permuted. Unity sorts actuators by name, so a rename can reorder them."""
    if all(was <= now for was, now in zip(old.branches, new.branches)) or sorted(old.branches) != sorted(new.branches):
        return None
    places = {size: iter([index for index, was in enumerate(old.branches) if was == size]) for size in old.branches}
    return Found(tuple(next(places[size]) for size in new.branches), False)
