"""A Gymnasium action space as Unity's actions: continuous ones from -1 to 1, and discrete branches."""

from collections.abc import Callable
from typing import Any

import numpy as np

from mlagents_transfer.errors import Refusal
from mlagents_transfer.spec import Actions

Reader = Callable[[np.ndarray, np.ndarray], Any]  # converts one agent's actions to Gymnasium's form


class GymActions:
    def __init__(self, space: Any, game: str) -> None:
        self._game = game
        self.actions = Actions()
        self.read = self._reader(space)

    def _reader(self, space: Any) -> Reader:
        from gymnasium import spaces

        if isinstance(space, spaces.Tuple):
            each = [self._reader(part) for part in space.spaces]
            return lambda *given: tuple(read(*given) for read in each)
        if isinstance(space, spaces.Dict):
            named = {name: self._reader(part) for name, part in space.spaces.items()}
            return lambda *given: {name: read(*given) for name, read in named.items()}
        if isinstance(space, spaces.Box):
            return self._continuous(space)
        if isinstance(space, spaces.Discrete):
            return self._branches(space, space.n, space.start)
        if isinstance(space, spaces.MultiDiscrete):
            return self._branches(space, space.nvec, space.start)
        if isinstance(space, spaces.MultiBinary):
            return self._branches(space, np.full(space.shape, 2), 0)
        raise Refusal(f"{self._game} takes actions of {space}, which Unity's cannot express. Choose another game.")

    def _continuous(self, space: Any) -> Reader:
        own = slice(self.actions.continuous, self.actions.continuous + space.low.size)
        self.actions = Actions(own.stop, self.actions.branches)
        is_bounded = np.isfinite(space.low) & np.isfinite(space.high)
        low, high = np.where(is_bounded, space.low, -1), np.where(is_bounded, space.high, 1)

        def read(continuous: np.ndarray, _: np.ndarray) -> np.ndarray:
            spread = low + (continuous[own].reshape(space.shape) + 1) / 2 * (high - low)
            return np.minimum(np.maximum(spread, space.low), space.high).astype(space.dtype)  # `clip` is slow

        return read

    def _branches(self, space: Any, sizes: Any, first: Any) -> Reader:
        own = slice(len(self.actions.branches), len(self.actions.branches) + np.size(sizes))
        self.actions = Actions(self.actions.continuous, (*self.actions.branches, *np.ravel(sizes).tolist()))
        return lambda _, discrete: (discrete[own].reshape(space.shape) + first).astype(space.dtype)
