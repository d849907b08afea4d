"""Action noise for distillation: now and then, an agent holds a random action for a few decisions."""

import numpy as np

from mlagents_transfer.spec import Actions
from mlagents_transfer.transfer.decisions import Decisions

LONGEST_PUSH = 8  # decisions
CALM = (4, 16)  # decisions between two bursts of noise


class ActionNoise:
    """A skilled teacher seldom gets into trouble, so without noise the student would never see how to recover."""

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
        """Returns the decisions until the next burst ends, its length, its continuous action and option priorities."""
        rng = self._rng
        length = int((LONGEST_PUSH + 1) ** rng.random())  # log-uniform, since games differ in time scale
        held = rng.uniform(-1, 1, self._actions.continuous), rng.random(self._actions.options)
        return int(rng.integers(*CALM)) + length, length, *held

    def end_episode(self, agent: str) -> None:
        self._pushes.pop(agent, None)
