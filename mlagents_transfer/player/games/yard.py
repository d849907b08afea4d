"""Walk from one side of a yard to the other, round the block in its middle. Both ways round are equally long."""

import numpy as np

from mlagents_transfer.player.games.game import Game, Scene
from mlagents_transfer.spec import Actions

START, GOAL = np.array([0.0, -0.8]), np.array([0.0, 0.8])
BLOCK, GOAL_RADIUS, STRIDE = 0.25, 0.15, 0.1
RING, MOVES = 2, np.array([[-1, 0], [1, 0], [0, -1], [0, 1]])


class Yard(Game):
    """The walker is paid for coming nearer to the goal and for reaching it, and loses a little at each step."""

    behavior = "Yard"
    actions = Actions(continuous=2)
    agents = 8
    max_decisions = 100
    shot_reward = 0.01

    def __init__(self, agents: int, rng: np.random.Generator) -> None:
        super().__init__(agents, rng)
        self.places = np.zeros((agents, 2))

    def reset(self, who: np.ndarray) -> None:
        self.places[who] = START

    def step(self, who: np.ndarray, continuous: np.ndarray, discrete: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        before = np.linalg.norm(self.places[who] - GOAL, axis=1)
        moved = (self.places[who] + self.pace * STRIDE * continuous).clip(-1, 1)
        self.places[who] = moved * np.maximum(BLOCK / (np.linalg.norm(moved, axis=1, keepdims=True) + 1e-9), 1)
        left = np.linalg.norm(self.places[who] - GOAL, axis=1)
        return (left < GOAL_RADIUS) + 0.2 * (before - left) - 0.005, left < GOAL_RADIUS

    def state(self, who: np.ndarray) -> np.ndarray:
        return self.places[who]

    def extra(self, who: np.ndarray) -> np.ndarray:
        """Returns the vector from the walker to the goal."""
        return GOAL - self.places[who]

    def scene(self, who: np.ndarray) -> Scene:
        return _scene(self.places[who])


class Fork(Game):
    """The same on a board, whose ring of cells gives two routes of eight moves."""

    behavior = "Fork"
    actions = Actions(branches=(len(MOVES),))
    agents = 8
    max_decisions = 40
    shot_reward = 0.01

    def __init__(self, agents: int, rng: np.random.Generator) -> None:
        super().__init__(agents, rng)
        self.cells = np.zeros((agents, 2), int)

    def reset(self, who: np.ndarray) -> None:
        self.cells[who] = 0, -RING

    def step(self, who: np.ndarray, continuous: np.ndarray, discrete: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        moved = self.cells[who] + MOVES[discrete[:, 0]]
        self.cells[who] = np.where(np.abs(moved).max(axis=1, keepdims=True) == RING, moved, self.cells[who])
        has_arrived = (self.cells[who] == (0, RING)).all(axis=1)
        return np.where(has_arrived, 1.0, -0.01), has_arrived

    def state(self, who: np.ndarray) -> np.ndarray:
        return self.cells[who] * GOAL[1] / RING

    def extra(self, who: np.ndarray) -> np.ndarray:
        return GOAL - self.state(who)

    def scene(self, who: np.ndarray) -> Scene:
        return _scene(self.state(who))


def _scene(walkers: np.ndarray) -> Scene:
    centres = np.stack(np.broadcast_arrays(GOAL, np.zeros(2), walkers), axis=1)
    return Scene(centres, np.array([GOAL_RADIUS, BLOCK, 0.1]), np.arange(3), walkers, np.zeros(len(walkers)))
