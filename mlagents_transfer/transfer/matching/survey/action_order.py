"""Notices actions that changed places, from what each does to the sensors. The protocol names no actuator."""

from typing import Any

import numpy as np

from mlagents_transfer.spec import Actions
from mlagents_transfer.transfer.matching.survey.recording import Play

CHANCE = 2.5  # standard errors that count for nothing
# By how much the cosine of two actions' effects must beat that of the usual pair: for a closer look, and for a verdict.
HINT, PROOF = 0.2, 0.5
COMMON_SHARE = 0.8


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


def find_order(
    old: Actions, new: Actions, was: np.ndarray, now: np.ndarray, usual: dict[str, list[Any]], lead: float
) -> dict[str, list[Any]] | None:
    """An action_map, if the `effects` show another order than the `usual` origins. Else None."""
    old_groups, new_groups = _groups(old, was), _groups(new, now)
    found = {kind: _order(old_groups[kind], new_groups[kind], usual[kind], lead) for kind in usual}
    return None if found == usual else {kind: [*origins] for kind, origins in found.items() if origins}


def _groups(actions: Actions, found: np.ndarray) -> dict[str, list[np.ndarray]]:
    options = actions.split(found[actions.continuous :].T)
    continuous = found[: actions.continuous]
    # The effect that all actions share is mostly removed. Otherwise two that push the same way would look alike.
    own = continuous - COMMON_SHARE * continuous.sum(axis=0) / max(len(continuous), 2)
    return {"continuous": [row[None] for row in own], "branches": [each.T for each in options]}


def _order(olds: list[np.ndarray], news: list[np.ndarray], usual: list[int | None], lead: float) -> list[int | None]:
    likeness = {
        (was, now): max(_cosine(old, new[: len(old)]), 0) + lead * (usual[now] == was)
        for was, old in enumerate(olds)
        for now, new in enumerate(news)
        if was in usual and len(new) >= len(old)
    }
    placed: dict[int, int] = {}
    for was, now in sorted(likeness, key=likeness.__getitem__, reverse=True):
        if likeness[was, now] > lead and now not in placed and was not in placed.values():
            placed[now] = was
    # Actuators move whole, so the actions that show nothing keep their order among the places that are left.
    rest = iter(was for was in usual if was not in placed.values())
    found = [placed[now] if now in placed else next(rest) for now in range(len(news))]
    fits = all(was is None or len(olds[was]) <= len(new) for was, new in zip(found, news))
    return found if fits else usual


def _cosine(first: np.ndarray, second: np.ndarray) -> float:
    """A cosine similarity that shrinks to 0 for effects that hardly stand out from chance."""
    return float((first * second).sum() / np.sqrt((np.square(first).sum() + 4) * (np.square(second).sum() + 4)))
