"""Edits that can be applied to any game's action space. An added action fires a shot."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mlagents_transfer.errors import Refusal
from mlagents_transfer.layout import Actuator, NamedBranch
from mlagents_transfer.spec import Actions

Branches = list[tuple[int, range]]  # each one's number, and those of its options


@dataclass(frozen=True)
class ActionEdit:
    """Lists the agent's actions by their numbers in the game as it comes. A number beyond the game's own fires."""

    usual: Actions
    continuous: range
    branches: Branches
    first_sign: int = 1  # of the continuous actions. No name shows it.

    @staticmethod
    def none(usual: Actions) -> "ActionEdit":
        return ActionEdit(usual, range(usual.continuous), list(enumerate(map(range, usual.branches))))

    @cached_property
    def _changes_nothing(self) -> bool:
        return self == ActionEdit.none(self.usual)

    @property
    def actions(self) -> Actions:
        branches = (NamedBranch(f"branch {n}", tuple(f"option {each}" for each in own)) for n, own in self.branches)
        actuator = Actuator("Agent", tuple(f"action {n}" for n in self.continuous), tuple(branches))
        return Actions(*actuator.sizes, (actuator,))

    def read(self, continuous: np.ndarray, discrete: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray | float]:
        """Returns the game's original continuous and discrete actions, and how hard each agent fires, from 0 to 1."""
        if self._changes_nothing:
            return continuous, discrete, 0.0
        usual, sticks, choices = self.usual, continuous[:, self.continuous].copy(), np.zeros_like(discrete)
        sticks[:, :1] *= self.first_sign
        for place, (branch, options) in enumerate(self.branches):
            choices[:, branch] = options.start + options.step * discrete[:, place]
        fires = choices >= (*usual.branches, 1)[: len(self.branches)]
        fired = fires.sum(axis=1) + sticks[:, usual.continuous :].clip(0, 1).sum(axis=1)
        return sticks[:, : usual.continuous], (choices * ~fires)[:, : len(usual.branches)], fired

    def allowed(self, usual: np.ndarray) -> np.ndarray:
        if self._changes_nothing:
            return usual
        masks = [
            np.pad(each, [(0, 0), (0, 2)], constant_values=True) for each in (*self.usual.split(usual), usual[:, :0])
        ]
        return np.hstack([masks[branch][:, options] for branch, options in self.branches])


def _added_option(edit: ActionEdit) -> ActionEdit:
    """Adds an option to the last branch. It acts like option 0, and also fires."""
    if not edit.branches:
        raise Refusal("This game has no discrete branch to add an option to. Choose added_branch.")
    *others, (last, options) = edit.branches
    return replace(edit, branches=[*others, (last, range(len(options) + 1))])


def _swapped(edit: ActionEdit) -> ActionEdit:
    """Reverses the continuous actions and the branches but not the options, as renaming actuators can in Unity."""
    return replace(edit, continuous=edit.continuous[::-1], branches=edit.branches[::-1])


def _inverted(edit: ActionEdit) -> ActionEdit:
    """Inverts the first continuous action. Where there is none, the first branch's options are reversed."""
    if edit.continuous:
        return replace(edit, first_sign=-1)
    return replace(edit, branches=_backwards(edit.branches[:1]) + edit.branches[1:])


def _backwards(branches: Branches) -> Branches:
    return [(branch, options[::-1]) for branch, options in branches]


ACTION_EDITS: dict[str, Callable[[ActionEdit], ActionEdit]] = {
    "usual": lambda edit: edit,
    "added_continuous": lambda edit: replace(edit, continuous=range(len(edit.continuous) + 1)),
    "added_branch": lambda edit: replace(edit, branches=[*edit.branches, (len(edit.branches), range(2))]),
    "added_option": _added_option,
    "reversed": lambda edit: _swapped(replace(edit, branches=_backwards(edit.branches))),
    "swapped": _swapped,
    "inverted": _inverted,
}
