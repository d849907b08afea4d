"""Two rooms joined by a door, as in Castro (2020). Walk to the far corner of the second, observing a noisy position."""

import numpy as np

from mlagents_transfer.player.games.game import Game, Scene
from mlagents_transfer.spec import Actions

FLOOR = np.array([[cell == "." for cell in row] for row in ["...#...", "...#...", ".......", "...#...", "...#..."]])
CELLS = np.argwhere(FLOOR)  # a place is an index into these
GOAL, DOOR = (CELLS.tolist().index(cell) for cell in ([4, 6], [2, 3]))
MOVES = np.array([[-1, 0], [1, 0], [0, -1], [0, 1]])
NOISE = 0.1  # in cells


def _after(place: int, move: np.ndarray) -> int:
    reached = (CELLS[place] + move).tolist()
    return CELLS.tolist().index(reached) if reached in CELLS.tolist() else place  # a wall stops the walker


NEXT = np.array([[_after(place, move) for move in MOVES] for place in range(len(CELLS))])  # by place and move
REWARDS = np.where(NEXT == GOAL, 1.0, -0.01)


class Rooms(Game):
    behavior = "Rooms"
    actions = Actions(branches=(len(MOVES),))
    agents = 8
    max_decisions = 40
    shot_reward = 0.01

    def __init__(self, agents: int, rng: np.random.Generator) -> None:
        super().__init__(agents, rng)
        self.places = np.zeros(agents, int)

    def reset(self, who: np.ndarray) -> None:
        self.places[who] = self.rng.choice(np.delete(np.arange(len(CELLS)), GOAL), len(who))

    def step(self, who: np.ndarray, continuous: np.ndarray, discrete: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        reward = REWARDS[self.places[who], discrete[:, 0]]
        self.places[who] = NEXT[self.places[who], discrete[:, 0]]
        return reward, self.places[who] == GOAL

    def state(self, who: np.ndarray) -> np.ndarray:
        return _centres(CELLS[self.places[who]] + self.rng.normal(0, NOISE, (len(who), 2)))

    def extra(self, who: np.ndarray) -> np.ndarray:
        """Returns the vector from the walker to the door."""
        return _centres(CELLS[DOOR]) - _centres(CELLS[self.places[who]])

    def scene(self, who: np.ndarray) -> Scene:
        centres = _centres(CELLS[np.column_stack(np.broadcast_arrays(GOAL, DOOR, self.places[who]))])
        return Scene(centres, np.full(3, 1 / max(FLOOR.shape)), np.arange(3), centres[:, 2], np.zeros(len(who)))


def _centres(cells: np.ndarray) -> np.ndarray:
    return (2 * cells + 1 - FLOOR.shape) / max(FLOOR.shape)
