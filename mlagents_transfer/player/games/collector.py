"""Drive to the food and around the poison. The only reward comes from touching one."""

import numpy as np

from mlagents_transfer.player.games.game import Game, Scene
from mlagents_transfer.spec import Actions

FOOD, POISON = 0, 1
TAGS = np.array([FOOD] * 4 + [POISON] * 2)
RADIUS = 0.12
SPEED = 0.06
TURN = np.radians(15)


class Collector(Game):
    behavior = "Collector"
    actions = Actions(branches=(3, 3))  # stay, forward or back; straight, left or right
    agents = 16
    max_decisions = 100
    default_sensors = "rays"
    shot_reward = 0.1

    def __init__(self, agents: int, rng: np.random.Generator) -> None:
        super().__init__(agents, rng)
        self.position = np.zeros((agents, 2))
        self.heading = np.zeros(agents)
        self.items = np.zeros((agents, len(TAGS), 2))

    def reset(self, who: np.ndarray) -> None:
        self.position[who] = self.rng.uniform(-0.9, 0.9, (len(who), 2))
        self.heading[who] = self.rng.uniform(-np.pi, np.pi, len(who))
        self.items[who] = self.rng.uniform(-0.9, 0.9, (len(who), len(TAGS), 2))

    def _steering(self, continuous: np.ndarray, discrete: np.ndarray) -> np.ndarray:
        return np.array([0, 1, -1])[discrete[:, 1]]

    def step(self, who: np.ndarray, continuous: np.ndarray, discrete: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        self.heading[who] += self.pace * TURN * self._steering(continuous, discrete)
        speed = self.pace * SPEED * np.array([0, 1, -0.5])[discrete[:, 0]]
        self.position[who] = np.clip(self.position[who] + speed[:, None] * self._forward(who), -0.95, 0.95)
        touched = np.linalg.norm(self.items[who] - self.position[who, None], axis=2) < RADIUS
        agent, item = np.nonzero(touched)
        self.items[who[agent], item] = self.rng.uniform(-0.9, 0.9, (len(agent), 2))
        return touched @ np.where(TAGS == FOOD, 1.0, -1.0), np.zeros(len(who), bool)

    def _forward(self, who: np.ndarray) -> np.ndarray:
        return np.column_stack([np.cos(self.heading[who]), np.sin(self.heading[who])])

    def state(self, who: np.ndarray) -> np.ndarray:
        """Returns the agent's position and heading, which say nothing about the food."""
        return np.column_stack([self.position[who], self._forward(who)])

    def extra(self, who: np.ndarray) -> np.ndarray:
        """Returns how far ahead, and how far to the left, the nearest food is."""
        ways = self.items[who][:, TAGS == FOOD] - self.position[who, None]
        x, y = ways[np.arange(len(who)), np.linalg.norm(ways, axis=2).argmin(axis=1)].T
        cos, sin = self._forward(who).T
        return np.column_stack([x * cos + y * sin, y * cos - x * sin])

    def on_target(self, who: np.ndarray) -> np.ndarray:
        """A shot is rewarded while there is food straight ahead."""
        x, y = (self.items[who][:, TAGS == FOOD] - self.position[who, None]).transpose(2, 0, 1)
        cos, sin = self._forward(who).T[..., None]
        return ((x * cos + y * sin > 0) & (np.abs(y * cos - x * sin) < RADIUS)).any(axis=1)

    def scene(self, who: np.ndarray) -> Scene:
        # The agent's own body, with a nose that shows a camera its heading. Rays start inside both, and miss them.
        body = np.stack([self.position[who], self.position[who] + 0.06 * self._forward(who)], axis=1)
        return Scene(
            centres=np.concatenate([self.items[who], body], axis=1),
            radii=np.array([RADIUS] * len(TAGS) + [0.1, 0.07]),
            tags=np.array([*TAGS, 2, 2]),
            eye=self.position[who],
            heading=self.heading[who],
        )


class HybridCollector(Collector):
    """Steers with a continuous action."""

    behavior = "HybridCollector"
    actions = Actions(continuous=1, branches=(3,))

    def _steering(self, continuous: np.ndarray, discrete: np.ndarray) -> np.ndarray:
        return np.clip(continuous[:, 0], -1, 1)
