"""Which old action each new one may be, going by what each does to the sensors. The protocol names no actuator."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from mlagents_transfer.spec import Actions
from mlagents_transfer.transfer.matching.actions import ActionChanges, Branch
from mlagents_transfer.transfer.matching.survey.orders import CUT, EDIT, climb, nearby_orders, order_cost
from mlagents_transfer.transfer.matching.survey.recording import Play

CHANCE = 2.5  # standard errors that count for nothing
LIKENESS = 6.0  # what it saves to pair two actions whose effects are clear and the same


def effects(play: Play, values: np.ndarray) -> np.ndarray:
    """[actions and options, 2 · columns]: the t-values of each one's effect on the sign and size of a column's change.

    What the columns themselves predict is regressed out of both sides, so this holds for a skilled agent's play too.
    """
    steps = play.steps
    now, change = values[steps], values[steps + 1] - values[steps]
    known = np.column_stack([(now - now.mean(axis=0)) / (now.std(axis=0) + 1e-9), np.full(len(now), 100.0)])
    both = np.hstack([play.actions[steps], np.sign(change), np.sqrt(np.abs(change))])
    predicted = known @ np.linalg.solve(known.T @ known + np.eye(known.shape[1]), known.T @ both)
    causes, results = np.split(both - predicted, [play.actions.shape[1]], axis=1)
    t_values = causes.T @ results / np.sqrt(np.square(causes).T @ np.square(results) + 1e-12)
    return np.sign(t_values) * np.maximum(np.abs(t_values) - CHANCE, 0)


def action_options(
    usual: ActionChanges, was: np.ndarray, now: np.ndarray, others: Iterable[ActionChanges] = ()
) -> dict[ActionChanges, float]:
    """Takes the old and the new `effects`. Returns each option with its cost, the cheapest first."""
    old = usual.old
    was, now = was / _sizes(was), now / _sizes(now)
    likeness = was @ now.T

    def cost(changes: ActionChanges) -> float:
        options = [None if each is None else old.continuous + each for each in changes.options]
        signs = [*changes.signs.tolist(), *[1] * len(options)]
        pairs = enumerate([*changes.continuous, *options])
        alike = sum(signs[new] * likeness[each, new] for new, each in pairs if each is not None)
        edits = (EDIT + CUT) * (len(changes.inverted) + _changes_of_size(changes))
        edits += sum(map(order_cost, _orders(changes)))
        return edits - LIKENESS * alike

    return climb([usual, *others], cost, _nearby)


def _sizes(found: np.ndarray) -> np.ndarray:
    """With these, a product is a cosine that shrinks to 0 for effects that hardly stand out from chance."""
    return np.sqrt(np.square(found).sum(axis=1, keepdims=True) + 4)


def _orders(changes: ActionChanges) -> list[tuple[int | None, ...]]:
    branches = changes.branches
    return [
        changes.continuous,
        tuple(each.old for each in branches),
        *(each.options for each in branches if not each.rows),
    ]


def _changes_of_size(changes: ActionChanges) -> int:
    return sum(
        each.old is not None and not each.rows and len(each.options) != changes.old.branches[each.old]
        for each in changes.branches
    )


def _nearby(changes: ActionChanges) -> Iterator[ActionChanges]:
    old, branches = changes.old, changes.branches
    for now, was in enumerate(changes.continuous):
        if was is not None:
            yield replace(changes, inverted=changes.inverted ^ {now})
    yield from (replace(changes, continuous=order) for order in nearby_orders(changes.continuous, old.continuous))
    for order in nearby_orders(tuple(each.old for each in branches), len(old.branches)):
        moved = (each if each.old == was else _plain(old, was, len(each.options)) for each, was in zip(branches, order))
        yield replace(changes, branches=tuple(moved))
    for index, branch in enumerate(branches):
        for order in (
            () if branch.old is None or branch.rows else nearby_orders(branch.options, old.branches[branch.old])
        ):
            yield replace(changes, branches=(*branches[:index], replace(branch, options=order), *branches[index + 1 :]))


def _plain(old: Actions, was: int | None, size: int) -> Branch:
    return Branch(was, tuple(each if was is not None and each < old.branches[was] else None for each in range(size)))
