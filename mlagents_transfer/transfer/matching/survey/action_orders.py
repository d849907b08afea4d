"""Which old action each new one may be. The protocol names no actuator."""

from collections.abc import Iterator
from dataclasses import replace

from mlagents_transfer.transfer.matching.actions import ActionChanges, Branch
from mlagents_transfer.transfer.matching.survey.dynamics import Link
from mlagents_transfer.transfer.matching.survey.orders import CUT, EDIT, nearby_orders, order_cost


def action_links(changes: ActionChanges) -> list[Link]:
    """Numbers the options after the continuous actions, as a recording does."""
    options = [None if was is None else changes.old.continuous + was for was in changes.options]
    origins = enumerate([*changes.continuous, *options])
    return [Link(was, now, -1 if now in changes.inverted else 1) for now, was in origins if was is not None]


def edit_cost(changes: ActionChanges) -> float:
    branches = [each for each in changes.branches if each.old is not None and not each.rows]
    resized = sum(len(each.options) != changes.old.branches[each.old or 0] for each in branches)
    orders = [changes.continuous, [each.old for each in changes.branches], *(each.options for each in branches)]
    unpaired = 2 * EDIT * (*changes.continuous, *changes.options).count(None)
    return (EDIT + CUT) * (len(changes.inverted) + resized) + sum(map(order_cost, orders)) + unpaired


def nearby_actions(changes: ActionChanges) -> Iterator[ActionChanges]:
    old, branches = changes.old, changes.branches

    def plain(was: int | None, size: int) -> Branch:
        return Branch(was, tuple(n if was is not None and n < old.branches[was] else None for n in range(size)))

    for now, was in enumerate(changes.continuous):
        if was is not None:
            yield replace(changes, inverted=changes.inverted ^ {now})
    for order in nearby_orders(changes.continuous, range(old.continuous)):
        yield replace(changes, continuous=order)
    for order in nearby_orders(tuple(each.old for each in branches), range(len(old.branches))):
        moved = (each if each.old == was else plain(was, len(each.options)) for each, was in zip(branches, order))
        yield replace(changes, branches=tuple(moved))
    for index, branch in enumerate(branches):
        if branch.old is not None and not branch.rows:
            for order in nearby_orders(branch.options, range(old.branches[branch.old])):
                changed = replace(branch, options=order)
                yield replace(changes, branches=(*branches[:index], changed, *branches[index + 1 :]))
