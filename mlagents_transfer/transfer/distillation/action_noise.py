"""Pushes an agent off its course now and then."""

import numpy as np

from mlagents_transfer.spec import Actions
from mlagents_transfer.transfer.method import Decisions

LONGEST_PUSH = 8  # decisions
CALM = (4, 16)


class ActionNoise:
    """A skilled agent never gets into trouble, so its student would never be shown the way out of any."""

    def __init__(self, actions: Actions, rng: np.random.Generator) -> None:
        self._actions, self._rng = actions, rng
        self._pushes: dict[str, tuple[int, int, np.ndarray, np.ndarray]] = {}

    def perturb(self, decisions: Decisions, rows: np.ndarray) -> None:
        for row in rows:
            agent = decisions.agents[row]
            left, length, continuous, lots = self._pushes.pop(agent) if agent in self._pushes else self._draw()
            if left <= length:
                decisions.continuous[row] = continuous
                branches = self._actions.split((lots + decisions.allowed[row])[None])
                decisions.discrete[row] = [branch.argmax() for branch in branches]
            if left > 1:
                self._pushes[agent] = (left - 1, length, continuous, lots)

    def _draw(self) -> tuple[int, int, np.ndarray, np.ndarray]:
        """The decisions until the push is over, how many of them it takes, and the action that it holds."""
        rng = self._rng
        length = int((LONGEST_PUSH + 1) ** rng.random())  # short and long alike, since games differ in pace
        held = rng.uniform(-1, 1, self._actions.continuous), rng.random(self._actions.options)
        return int(rng.integers(*CALM)) + length, length, *held

    def end_episode(self, agent: str) -> None:
        self._pushes.pop(agent, None)
