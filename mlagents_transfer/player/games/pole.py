"""Push a cart left or right to keep the pole on it upright. The constants are those of Barto, Sutton and Anderson."""

import numpy as np

from mlagents_transfer.player.games.game import Game, Scene
from mlagents_transfer.spec import Actions

GRAVITY, PUSH = 9.8, 10.0
CART_MASS, POLE_MASS, HALF_LENGTH = 1.0, 0.1, 0.5
TIME_STEP = 0.02
TRACK, MOST_LEAN = 2.4, np.radians(12)


class Pole(Game):
    behavior = "Pole"
    actions = Actions(branches=(2,))  # left or right
    agents = 8
    max_decisions = 200
    shot_reward = 0.05

    def __init__(self, agents: int, rng: np.random.Generator) -> None:
        super().__init__(agents, rng)
        self.position = np.zeros((agents, 2))  # the cart's position and the pole's angle
        self.velocity = np.zeros((agents, 2))

    def reset(self, who: np.ndarray) -> None:
        self.position[who], self.velocity[who] = self.rng.uniform(-0.05, 0.05, (2, len(who), 2))

    def step(self, who: np.ndarray, continuous: np.ndarray, discrete: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        sin, cos, mass = np.sin(self.position[who, 1]), np.cos(self.position[who, 1]), CART_MASS + POLE_MASS
        shove = (PUSH * (2 * discrete[:, 0] - 1) + POLE_MASS * HALF_LENGTH * self.velocity[who, 1] ** 2 * sin) / mass
        tipping = (GRAVITY * sin - cos * shove) / (HALF_LENGTH * (4 / 3 - POLE_MASS * cos**2 / mass))
        sliding = shove - POLE_MASS * HALF_LENGTH * tipping * cos / mass
        self.position[who] += self.pace * TIME_STEP * self.velocity[who]
        self.velocity[who] += self.pace * TIME_STEP * np.column_stack([sliding, tipping])
        fell = (np.abs(self.position[who]) > [TRACK, MOST_LEAN]).any(axis=1)
        return np.where(fell, -1.0, 0.1), fell

    def pose(self, who: np.ndarray) -> np.ndarray:
        return self.position[who]

    def state(self, who: np.ndarray) -> np.ndarray:
        return np.hstack([self.position[who], self.velocity[who]])

    def extra(self, who: np.ndarray) -> np.ndarray:
        """Returns the position of the pole's tip."""
        place, lean = self.position[who].T
        return np.column_stack([place + 2 * HALF_LENGTH * np.sin(lean), 2 * HALF_LENGTH * np.cos(lean)])

    def on_target(self, who: np.ndarray) -> np.ndarray:
        """A shot is rewarded while the pole leans to the right."""
        return self.position[who, 1] > 0

    def scene(self, who: np.ndarray) -> Scene:
        """Shows the cart, the pole's tip and a marker whose position encodes their speeds, from the side."""
        place, lean = self.position[who].T
        cart = np.column_stack([place / TRACK, np.full(len(who), -0.6)])
        tip = cart + 1.2 * np.column_stack([np.sin(lean), np.cos(lean)])
        return Scene(
            centres=np.stack([cart, tip, np.tanh(self.velocity[who] / 3)], axis=1),
            radii=np.array([0.2, 0.15, 0.15]),
            tags=np.arange(3),
            eye=np.tile([0.0, -1.0], (len(who), 1)),
            heading=np.full(len(who), np.pi / 2),
        )
