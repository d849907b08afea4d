"""Games whose branches choose among the rows of a list. Each decision brings a new one."""

import numpy as np

from mlagents_transfer.player.games.riddles import Riddle
from mlagents_transfer.spec import Actions


class Targets(Riddle):
    """A point for each attack on the weakest target. A row is a position and a health. The last option is "none"."""

    behavior = "Targets"
    default_sensors = "state,things"
    places = max_decisions = 10
    rows, fewest, columns = 12, 3, 3
    actions = Actions(branches=(rows + 1,))

    def __init__(self, agents: int, rng: np.random.Generator) -> None:
        super().__init__(agents, rng)
        self._things = np.zeros((agents, self.rows, self.columns))

    def reset(self, who: np.ndarray) -> None:
        self.place[who] = 0
        self._deal(who)

    def _deal(self, who: np.ndarray) -> None:
        is_there = np.arange(self.rows) < self.rng.integers(self.fewest, self.rows + 1, (len(who), 1))
        self._things[who] = self.rng.uniform(-1, 1, (len(who), self.rows, self.columns)) * is_there[..., None]

    def _reward(self, who: np.ndarray, discrete: np.ndarray) -> np.ndarray:
        health = np.where(self._things[who].any(axis=2), self._things[who, :, -1], np.inf)
        return (discrete[:, 0] == health.argmin(axis=1)).astype(float)

    def step(self, who: np.ndarray, continuous: np.ndarray, discrete: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        reward = self._reward(who, discrete)
        self.place[who] += 1
        self._deal(who)
        return reward, self.place[who] == self.places

    def state(self, who: np.ndarray) -> np.ndarray:
        return self.extra(who)

    def listed(self, who: np.ndarray) -> np.ndarray:
        return self._things[who]


class FewTargets(Targets):
    rows = 8
    actions = Actions(branches=(rows + 1,))


class ManyTargets(Targets):
    rows = 32
    actions = Actions(branches=(rows + 1,))


class Shop(Targets):
    """Offer a customer 3 of 20 wares. The reward is their value to that taste, as a share of the best three's."""

    behavior = "Shop"
    rows, fewest, columns = 20, 20, 4
    actions = Actions(branches=(rows,) * 3)

    def __init__(self, agents: int, rng: np.random.Generator) -> None:
        super().__init__(agents, rng)
        self._taste = np.zeros((agents, self.columns))

    def _deal(self, who: np.ndarray) -> None:
        super()._deal(who)
        self._taste[who] = self.rng.uniform(-1, 1, (len(who), self.columns))

    def _reward(self, who: np.ndarray, discrete: np.ndarray) -> np.ndarray:
        values = np.einsum("arc,ac->ar", self._things[who], self._taste[who])
        is_offered = (discrete[:, :, None] == np.arange(self.rows)).any(axis=1)
        return (values * is_offered).sum(axis=1) / np.sort(values)[:, -discrete.shape[1] :].sum(axis=1)

    def state(self, who: np.ndarray) -> np.ndarray:
        return np.hstack([self._taste[who], self.extra(who)])
