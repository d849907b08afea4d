"""Walk to the goal and not into the pit. Moves off the board are masked."""

import numpy as np

from mlagents_transfer.player.games.game import Game, Scene
from mlagents_transfer.spec import Actions

SIDE = 5
MOVES = np.array([[0, 0], [0, 1], [0, -1], [-1, 0], [1, 0]])
WALKER, GOAL, PIT = range(3)


class Grid(Game):
    behavior = "Grid"
    actions = Actions(branches=(len(MOVES),))
    agents = 9
    max_decisions = 40
    shot_reward = 0.01

    def __init__(self, agents: int, rng: np.random.Generator) -> None:
        super().__init__(agents, rng)
        self.cells = np.zeros((agents, 3, 2), int)

    def reset(self, who: np.ndarray) -> None:
        distinct = self.rng.random((len(who), SIDE * SIDE)).argsort(axis=1)[:, :3]
        self.cells[who] = np.stack(np.divmod(distinct, SIDE), axis=2)

    def allowed(self, who: np.ndarray) -> np.ndarray:
        reached = self.cells[who, WALKER, None] + MOVES
        return ((reached >= 0) & (reached < SIDE)).all(axis=2)

    def step(self, who: np.ndarray, continuous: np.ndarray, discrete: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if not self.allowed(who)[np.arange(len(who)), discrete[:, 0]].all():
            raise ValueError("An agent took a masked action.")
        self.cells[who, WALKER] += MOVES[discrete[:, 0]]
        _, won, lost = (self.cells[who] == self.cells[who, WALKER, None]).all(axis=2).T
        return np.select([won, lost], [1.0, -1.0], -0.01), won | lost

    def _centres(self, who: np.ndarray) -> np.ndarray:
        return (2 * self.cells[who] + 1) / SIDE - 1

    def state(self, who: np.ndarray) -> np.ndarray:
        """Returns the walker's position, and the vector from it to the goal."""
        centres = self._centres(who)
        return np.column_stack([centres[:, WALKER], centres[:, GOAL] - centres[:, WALKER]])

    def extra(self, who: np.ndarray) -> np.ndarray:
        """Returns the vector from the walker to the pit."""
        centres = self._centres(who)
        return centres[:, PIT] - centres[:, WALKER]

    def on_target(self, who: np.ndarray) -> np.ndarray:
        """A shot is rewarded from the goal's row or column."""
        return (self.cells[who, WALKER] == self.cells[who, GOAL]).any(axis=1)

    def scene(self, who: np.ndarray) -> Scene:
        centres = self._centres(who)
        return Scene(centres, np.full(3, 1 / SIDE), np.array([2, 0, 1]), centres[:, WALKER], np.zeros(len(who)))
