"""Finds each of the source's actions among the changed agent's."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mlagents_transfer.errors import Refusal
from mlagents_transfer.spec import Actions

# A new action is explored enough for its use to be discovered, but not so much that the skill is lost.
NEW_SPREAD = 0.2  # its standard deviation around 0, where actions range from -1 to 1
NEW_ODDS = 0.05  # the total odds of a branch's new options, relative to its likeliest old or its neutral option

Origins = tuple[int | None, ...]  # for each new position, the old one, or None if it was added


@dataclass(frozen=True)
class Branch:
    old: int | None
    options: Origins
    neutral: int = 0  # the option that a new branch mostly takes

    @property
    def start_odds(self) -> list[float]:
        """The initial odds of each new option. An option that the source had gets 0."""
        odds = [1.0 if self.old is None and index == self.neutral else 0.0 for index in range(len(self.options))]
        tried = [index for index, was in enumerate(self.options) if was is None and not odds[index]]
        return [NEW_ODDS / len(tried) if index in tried else each for index, each in enumerate(odds)]


@dataclass(frozen=True)
class ActionChanges:
    old: Actions
    new: Actions
    continuous: Origins
    branches: tuple[Branch, ...]

    @property
    def options(self) -> Origins:
        """The origin of each option, with options numbered across all branches as in an action mask."""
        firsts = list(itertools.accumulate(self.old.branches, initial=0))
        return tuple(
            None if was is None or branch.old is None else firsts[branch.old] + was
            for branch in self.branches
            for was in branch.options
        )

    @property
    def words(self) -> list[str]:
        """One line of the printed plan for each difference."""
        lines = _differences("continuous action", self.continuous, self.old.continuous, "starts near 0")
        for index, branch in enumerate(self.branches):
            if branch.old is None:
                lines.append(f"branch {index} is new, and starts mostly at option {branch.neutral}")
                continue
            lines += [f"branch {index} was branch {branch.old}"] if branch.old != index else []
            options = _differences("option", branch.options, self.old.branches[branch.old], "is tried now and then")
            lines += [f"branch {index}: {line}" for line in options]
        kept = {branch.old for branch in self.branches}
        return lines + [
            f"old branch {index} is removed" for index in range(len(self.old.branches)) if index not in kept
        ]

    def allowed_of_old(self, allowed: np.ndarray) -> np.ndarray:
        """Returns the action mask in the old action space. Removed options are masked, so the next best is taken."""
        old = np.zeros((len(allowed), self.old.options), bool)
        for now, was in enumerate(self.options):
            if was is not None:
                old[:, was] = allowed[:, now]
        for branch in self.old.split(old):
            branch[~branch.any(axis=1)] = True
        return old

    def generations(self, old: Sequence[int]) -> tuple[int, ...]:
        """Returns `Blueprint.option_generations` for a loaded policy, given the source's in `old`."""
        known = iter([None if was is None else old[was] if old else 0 for was in self.options])
        generations: list[int] = []
        for branch in self.branches:
            inherited = list(itertools.islice(known, len(branch.options)))
            newest = max((each + 1 for each in inherited if each is not None), default=0)
            generations += [newest if each is None else each for each in inherited]
        return tuple(generations) if any(generations) else ()


def _differences(what: str, origins: Origins, old_count: int, start: str) -> list[str]:
    moved = [f"{now} was {was}" for now, was in enumerate(origins) if was not in (None, now)]
    lines = [f"{what} {', '.join(moved)}"] if moved else []
    lines += [f"{what} {now} is new, and {start}" for now, was in enumerate(origins) if was is None]
    return lines + [f"old {what} {was} is removed" for was in range(old_count) if was not in origins]


def match_actions(old: Actions, new: Actions, action_map: Mapping[str, Any] | None = None) -> ActionChanges:
    """Unless `action_map` says otherwise, actions keep their positions, and extra ones were added at the end."""
    stated = action_map or {}
    continuous = _origins("continuous actions", stated.get("continuous"), old.continuous, new.continuous, old, new)
    entries = stated.get("branches")
    listed = _by_size(old, new) if entries is None else [entry["from"] for entry in entries]
    branches = []
    for index, was in enumerate(_origins("branches", listed, len(old.branches), len(new.branches), old, new)):
        entry, size = entries[index] if entries else {}, new.branches[index]
        if was is None:
            neutral = entry.get("neutral") or 0
            if neutral >= size:
                raise Refusal(f"action_map has `neutral: {neutral}`, but branch {index} has options 0 to {size - 1}.")
            branches.append(Branch(None, (None,) * size, neutral))
        else:
            options = _origins(f"options in branch {index}", entry.get("options"), old.branches[was], size, old, new)
            branches.append(Branch(was, options))
    changes = ActionChanges(old, new, continuous, tuple(branches))
    if all(was is None for was in continuous + changes.options):
        raise Refusal(
            f"None of the old model's actions ({old}) is among the agent's ({new}), so no skill can carry over. Check "
            "--initialize-from, or train afresh without one."
        )
    return changes


def _by_size(old: Actions, new: Actions) -> list[int | None] | None:
    """Matches branches by size if they were permuted. Unity sorts actuators by name, so a rename can reorder them."""
    if all(was <= now for was, now in zip(old.branches, new.branches)) or sorted(old.branches) != sorted(new.branches):
        return None
    places = {size: iter([index for index, was in enumerate(old.branches) if was == size]) for size in old.branches}
    return [next(places[size]) for size in new.branches]


def _origins(what: str, stated: Sequence[int | None] | None, was: int, now: int, old: Actions, new: Actions) -> Origins:
    if stated is None:
        if 0 < now < was:
            raise Refusal(
                f"The agent has {now} {what}, and the old model had {was}. Under hyperparameters, give each action's "
                f"old position, counted from 0. If the last ones went, that is {_example(old, new)}"
            )
        return tuple(index if index < was else None for index in range(now))
    if len(stated) != now:
        raise Refusal(
            f"action_map lists {len(stated)} {what}, but the agent has {now}. Give one entry for each: its old "
            "position, or `new`. Or remove the map, if it is left from an earlier transfer."
        )
    for origin in stated:
        if origin is not None and origin >= was:
            raise Refusal(
                f"action_map has old position {origin} among the {what}, but the old model had {was}, from 0."
            )
        if origin is not None and stated.count(origin) > 1:
            raise Refusal(f"action_map has old position {origin} twice among the {what}. Write `new` for one of them.")
    return tuple(stated)


def _example(old: Actions, new: Actions) -> str:
    def places(was: int, now: int) -> list[str]:
        return [str(index) if index < was else "new" for index in range(now)]

    branches = places(len(old.branches), len(new.branches))
    for index, (was, now) in enumerate(zip(old.branches, new.branches)):
        if now < was:
            branches[index] = f"{{from: {index}, options: [{', '.join(places(was, now))}]}}"
    lists = {"continuous": places(old.continuous, new.continuous), "branches": branches}
    return f"`action_map: {{{', '.join(f'{key}: [' + ', '.join(each) + ']' for key, each in lists.items() if each)}}}`"
