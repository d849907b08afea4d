"""Finds each of the source's actions among the changed agent's."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from mlagents_transfer.errors import Refusal
from mlagents_transfer.layout import Names
from mlagents_transfer.spec import Actions
from mlagents_transfer.transfer.matching.actuators import Found, find_actions, find_options
from mlagents_transfer.transfer.matching.map_lines import written
from mlagents_transfer.transfer.matching.names import Origins

# A new action is explored enough for its use to be discovered, but not so much that the skill is lost.
NEW_SPREAD = 0.2  # its standard deviation around 0, where actions range from -1 to 1
NEW_ODDS = 0.05  # the total odds of a branch's new options, relative to its likeliest old or its neutral option


@dataclass(frozen=True)
class Branch:
    old: int | None
    options: Origins
    neutral: int = 0  # the option that a new branch mostly takes
    rows: int = 0  # how many of its first options are a Buffer Sensor's rows, as in the source. None of them is new.

    @property
    def added_rows(self) -> int:
        return self.options[: self.rows].count(None)

    @property
    def start_odds(self) -> list[float]:
        """The initial odds of each new option. An option that the source had gets 0."""
        odds = [1.0 if self.old is None and index == self.neutral else 0.0 for index in range(len(self.options))]
        tried = [index for index, was in enumerate(self.options) if was is None and not odds[index]][self.added_rows :]
        return [NEW_ODDS / len(tried) if index in tried else each for index, each in enumerate(odds)]


@dataclass(frozen=True)
class ActionChanges:
    old: Actions
    new: Actions
    continuous: Origins
    branches: tuple[Branch, ...]
    inverted: frozenset[int] = frozenset()  # the new places of the continuous actions that now do the opposite
    guessed: bool = field(default=False, compare=False)  # whether some have gone, and nothing says which

    @property
    def signs(self) -> np.ndarray:
        return np.array([-1 if now in self.inverted else 1 for now in range(len(self.continuous))], np.float32)

    @property
    def as_map(self) -> dict[str, Any]:
        """The action_map that states all of it."""
        branches = [
            {
                "from": each.old,
                "options": None if each.old is None else list(each.options),
                "neutral": each.neutral or None,
            }
            for each in self.branches
        ]
        inverted = {"inverted": sorted(self.inverted)} if self.inverted else {}
        return {"continuous": list(self.continuous), "branches": branches, **inverted}

    @property
    def map_line(self) -> str:
        """The same, as a user would write it."""

        def branch(each: Branch) -> str:
            if each.old is None:
                return f"{{neutral: {each.neutral}}}" if each.neutral else "new"
            is_plain = each.options == tuple(range(self.old.branches[each.old]))
            return str(each.old) if is_plain else f"{{from: {each.old}, options: {written(each.options)}}}"

        keys = [f"continuous: {written(self.continuous)}"] * bool(self.continuous)
        keys += [f"branches: [{', '.join(map(branch, self.branches))}]"] * bool(self.branches)
        keys += [f"inverted: {sorted(self.inverted)}"] * bool(self.inverted)
        return f"`action_map: {{{', '.join(keys)}}}`"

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
        names = self.old.continuous_names, self.new.continuous_names
        lines = _differences("continuous action", self.continuous, *names, "starts near 0")
        lines += [f"continuous action {_label(now, names[1])} is inverted" for now in sorted(self.inverted)]
        (old_names, old_options), (new_names, new_options) = self.old.branch_names, self.new.branch_names
        for index, branch in enumerate(self.branches):
            label = f"branch {_label(index, new_names)}"
            if branch.old is None:
                lines.append(
                    f"{label} is new, and starts mostly at option {_label(branch.neutral, new_options[index])}"
                )
                continue
            lines += [f"{label} was branch {branch.old}"] if branch.old != index else []
            had = self.old.rows_of(branch.old) if branch.rows else 0
            lines += [f"{label} chooses among {branch.rows} rows, where it had {had}"] * (branch.rows != had)
            others = tuple(None if was is None else was - had for was in branch.options[branch.rows :])
            names = old_options[branch.old][had:], new_options[index][branch.rows :]
            what = "further option" if branch.rows else "option"
            lines += [f"{label}: {line}" for line in _differences(what, others, *names, "is tried now and then")]
        gone = set(range(len(old_names))).difference(branch.old for branch in self.branches)
        return lines + [f"old branch {_label(index, old_names)} is removed" for index in sorted(gone)]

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
            inherited[: branch.rows] = [0] * branch.rows
            newest = max((each + 1 for each in inherited if each is not None), default=0)
            generations += [newest if each is None else each for each in inherited]
        return tuple(generations) if any(generations) else ()


def _label(place: int, names: Names) -> str:
    return f"`{names[place]}`" if names[place] else str(place)


def _differences(what: str, origins: Origins, old: Names, new: Names, start: str) -> list[str]:
    moved = [
        f"`{new[now]}` has moved to {now}" if new[now] else f"{now} was {was}"
        for now, was in enumerate(origins)
        if was not in (None, now)
    ]
    lines = [f"{what} {', '.join(moved)}"] if moved else []
    lines += [f"{what} {_label(now, new)} is new, and {start}" for now, was in enumerate(origins) if was is None]
    return lines + [f"old {what} {_label(was, old)} is removed" for was in range(len(old)) if was not in origins]


def match_actions(
    old: Actions, new: Actions, action_map: Mapping[str, Any] | None = None, may_guess: bool = False
) -> ActionChanges:
    """`action_map` goes first, and then the game's names. Other actions keep their order, and extra ones are the last.

    Unless it `may_guess`, it refuses where some have gone and nothing says which.
    """
    stated, guesses = action_map or {}, []

    def origins(what: str, given: Sequence[int | None] | None, found: Found, was: int) -> Origins:
        if given is not None:
            return _stated(what, given, was, len(found.origins))
        if found.lost_unnamed:
            guesses.append(f"The agent has {len(found.origins)} {what}, and the old model had {was}.")
        return found.origins

    found, entries = find_actions(old, new), stated.get("branches")
    continuous = origins("continuous actions", stated.get("continuous"), found[0], old.continuous)
    listed = None if entries is None else [entry["from"] for entry in entries]
    branches, old_options, new_options = [], old.branch_names[1], new.branch_names[1]
    for index, was in enumerate(origins("branches", listed, found[1], len(old.branches))):
        entry, size = entries[index] if entries else {}, new.branches[index]
        if was is None:
            neutral = entry.get("neutral") or 0
            if neutral >= size:
                raise Refusal(f"action_map has `neutral: {neutral}`, but branch {index} has options 0 to {size - 1}.")
            branches.append(Branch(None, (None,) * size, neutral))
        else:
            had, rows = (old.rows_of(was), new.rows_of(index)) if old.rows_of(was) and new.rows_of(index) else (0, 0)
            found_options = find_options(old_options[was][had:], new_options[index][rows:])
            own_rows = tuple(row if row < had else None for row in range(rows))
            others = tuple(None if each is None else had + each for each in found_options.origins)
            found_options = replace(found_options, origins=own_rows + others)
            options = origins(f"options in branch {index}", entry.get("options"), found_options, old.branches[was])
            branches.append(Branch(was, (*own_rows, *options[rows:]), rows=rows))
    if max(inverted := stated.get("inverted") or [], default=-1) >= new.continuous:
        raise Refusal(
            f"action_map has `inverted: {inverted}`, but the agent has {new.continuous} continuous actions, from 0."
        )
    changes = ActionChanges(old, new, continuous, tuple(branches), frozenset(inverted), bool(guesses))
    if guesses and not may_guess:
        raise Refusal(
            f"{guesses[0]} Under hyperparameters, give each action's old position, counted from 0. If the last ones "
            f"went, that is {changes.map_line}"
        )
    if all(was is None for was in continuous + changes.options):
        raise Refusal(
            f"None of the old model's actions ({old}) is among the agent's ({new}), so no skill can carry over. Check "
            "--initialize-from, or train afresh without one."
        )
    return changes


def _stated(what: str, stated: Sequence[int | None], was: int, now: int) -> Origins:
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
