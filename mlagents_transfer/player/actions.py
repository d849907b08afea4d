"""Edits that can be applied to any game's action space. An added action fires a shot."""

from abc import ABC, abstractmethod
from dataclasses import replace

import numpy as np

from mlagents_transfer.errors import Refusal
from mlagents_transfer.layout import Actuator, NamedBranch
from mlagents_transfer.spec import Actions


class ActionEdit(ABC):
    def __init__(self, usual: Actions) -> None:
        self.usual = usual

    @property
    @abstractmethod
    def actions(self) -> Actions:
        """The agent's action space after the edit."""

    @abstractmethod
    def read(self, continuous: np.ndarray, discrete: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray | float]:
        """Returns the game's original continuous and discrete actions, and how hard each agent fires, from 0 to 1."""

    @property
    def named_actions(self) -> Actions:
        """Each is named by its number in the game as it comes, and what has been added by its own."""
        actions = self.actions
        options = [tuple(f"option {n}" for n in range(size)) for size in self._sizes_as_named]
        branches = tuple(NamedBranch(f"branch {n}", each) for n, each in enumerate(options))
        usual = Actuator("Agent", tuple(f"action {n}" for n in range(actions.continuous)), branches)
        return replace(actions, actuators=(self._rearranged(usual),))

    @property
    def _sizes_as_named(self) -> tuple[int, ...]:
        return self.actions.branches

    def _rearranged(self, usual: Actuator) -> Actuator:
        return usual

    def allowed(self, usual: np.ndarray) -> np.ndarray:
        return np.pad(usual, [(0, 0), (0, self.actions.options - self.usual.options)], constant_values=True)


class Usual(ActionEdit):
    @property
    def actions(self) -> Actions:
        return self.usual

    def read(self, continuous: np.ndarray, discrete: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
        return continuous, discrete, 0.0


class AddedContinuous(ActionEdit):
    @property
    def actions(self) -> Actions:
        return Actions(self.usual.continuous + 1, self.usual.branches)

    def read(self, continuous: np.ndarray, discrete: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return continuous[:, :-1], discrete, np.clip(continuous[:, -1], 0, 1)


class AddedBranch(ActionEdit):
    @property
    def actions(self) -> Actions:
        return Actions(self.usual.continuous, (*self.usual.branches, 2))

    def read(self, continuous: np.ndarray, discrete: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return continuous, discrete[:, :-1], discrete[:, -1]


class AddedOption(ActionEdit):
    """Adds an option to the last branch. It acts like option 0, and also fires."""

    @property
    def actions(self) -> Actions:
        if not self.usual.branches:
            raise Refusal("This game has no discrete branch to add an option to. Choose added_branch.")
        return Actions(self.usual.continuous, (*self.usual.branches[:-1], self.usual.branches[-1] + 1))

    def read(self, continuous: np.ndarray, discrete: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        fires = discrete[:, -1] == self.usual.branches[-1]
        return continuous, np.column_stack([discrete[:, :-1], discrete[:, -1] * ~fires]), fires


class Reversed(ActionEdit):
    """Reverses the order of the continuous actions, of the branches, and of each branch's options."""

    @property
    def actions(self) -> Actions:
        return Actions(self.usual.continuous, self.usual.branches[::-1])

    def read(self, continuous: np.ndarray, discrete: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
        return continuous[:, ::-1], np.array(self.usual.branches, int) - 1 - discrete[:, ::-1], 0.0

    def allowed(self, usual: np.ndarray) -> np.ndarray:
        return usual[:, ::-1]

    @property
    def _sizes_as_named(self) -> tuple[int, ...]:
        return self.usual.branches

    def _rearranged(self, usual: Actuator) -> Actuator:
        return Actuator(usual.name, usual.continuous[::-1], tuple(map(_backwards, usual.branches[::-1])))


class Swapped(Reversed):
    """Reverses the continuous actions and the branches but not the options, as renaming actuators can in Unity."""

    def read(self, continuous: np.ndarray, discrete: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
        return continuous[:, ::-1], discrete[:, ::-1], 0.0

    def allowed(self, usual: np.ndarray) -> np.ndarray:
        return np.hstack(self.usual.split(usual)[::-1])

    def _rearranged(self, usual: Actuator) -> Actuator:
        return Actuator(usual.name, usual.continuous[::-1], usual.branches[::-1])


class Inverted(Usual):
    """Inverts the first continuous action. Where there is none, the first branch's options are reversed."""

    def read(self, continuous: np.ndarray, discrete: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
        if self.usual.continuous:
            return np.column_stack([-continuous[:, 0], continuous[:, 1:]]), discrete, 0.0
        return continuous, np.column_stack([self.usual.branches[0] - 1 - discrete[:, 0], discrete[:, 1:]]), 0.0

    def allowed(self, usual: np.ndarray) -> np.ndarray:
        first, *others = self.usual.split(usual)
        return usual if self.usual.continuous else np.hstack([first[:, ::-1], *others])

    def _rearranged(self, usual: Actuator) -> Actuator:
        """No name shows that a continuous action is inverted."""
        return (
            usual if usual.continuous else replace(usual, branches=(_backwards(usual.branches[0]), *usual.branches[1:]))
        )


def _backwards(branch: NamedBranch) -> NamedBranch:
    return NamedBranch(branch.name, branch.options[::-1])


ACTION_EDITS: dict[str, type[ActionEdit]] = {
    "usual": Usual,
    "added_continuous": AddedContinuous,
    "added_branch": AddedBranch,
    "added_option": AddedOption,
    "reversed": Reversed,
    "swapped": Swapped,
    "inverted": Inverted,
}
