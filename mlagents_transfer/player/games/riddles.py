"""Small games that each test one feature of a trainer: memory, curiosity, demonstrations or self-play."""

import numpy as np

from mlagents_transfer.player.games.game import Game, Scene
from mlagents_transfer.spec import Actions


class Riddle(Game):
    """A game whose state is a position on a line, and optionally a sign that gives a hint."""

    agents = 8
    places: int

    def __init__(self, agents: int, rng: np.random.Generator) -> None:
        super().__init__(agents, rng)
        self.place = np.zeros(agents, int)

    def sign(self, who: np.ndarray) -> np.ndarray:
        """Returns the value that the sign shows, from -1 to 1."""
        return np.zeros(len(who))

    def state(self, who: np.ndarray) -> np.ndarray:
        return np.eye(self.places + 1)[self.place[who]]

    def extra(self, who: np.ndarray) -> np.ndarray:
        return self.place[who, None] / self.places

    def scene(self, who: np.ndarray) -> Scene:
        """Shows the walker, the sign and the end of the line."""
        across = np.column_stack(
            [1.6 * self.place[who] / self.places - 0.8, 0.8 * self.sign(who), np.full(len(who), 0.8)]
        )
        centres = np.stack([across, np.broadcast_to([0.0, 0.6, -0.4], across.shape)], axis=2)
        eye = np.tile([0.0, -1.0], (len(who), 1))
        return Scene(centres, np.full(3, 0.2), np.arange(3), eye, np.full(len(who), np.pi / 2))


class Recall(Riddle):
    """A sign at a hallway's start says which door to take at its end. Without memory, the mean score is 0."""

    behavior = "Recall"
    actions = Actions(branches=(2,))
    places = max_decisions = 6

    def __init__(self, agents: int, rng: np.random.Generator) -> None:
        super().__init__(agents, rng)
        self._door = np.zeros(agents, int)

    def reset(self, who: np.ndarray) -> None:
        self.place[who], self._door[who] = 0, self.rng.integers(2, size=len(who))

    def step(self, who: np.ndarray, continuous: np.ndarray, discrete: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        self.place[who] += 1
        ended = self.place[who] == self.places
        return ended * np.where(discrete[:, 0] == self._door[who], 1.0, -1.0), ended

    def sign(self, who: np.ndarray) -> np.ndarray:
        return (2.0 * self._door[who] - 1) * (self.place[who] == 0)

    def state(self, who: np.ndarray) -> np.ndarray:
        return np.column_stack([self.sign(who), self.extra(who)])

    def expert(self, who: np.ndarray) -> np.ndarray:
        return self._door[who, None]


class Lock(Riddle):
    """Each room has one door that leads on. The others lead back to the start, and only the last room is rewarded."""

    behavior = "Lock"
    actions = Actions(branches=(3,))
    doors = np.array([2, 0, 1, 1, 2, 0, 2, 1, 0, 0])
    places = len(doors)
    max_decisions = 30

    def reset(self, who: np.ndarray) -> None:
        self.place[who] = 0

    def step(self, who: np.ndarray, continuous: np.ndarray, discrete: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        self.place[who] = np.where(discrete[:, 0] == self.expert(who)[:, 0], self.place[who] + 1, 0)
        opened = self.place[who] == self.places
        return opened.astype(float), opened

    def expert(self, who: np.ndarray) -> np.ndarray:
        return self.doors[self.place[who] % self.places, None]


class Vault(Lock):
    """A longer Lock whose right door changes at every step. A sign encodes it, and demonstrations teach the code."""

    behavior = "Vault"
    doors = np.array([1, 2, 0, 0, 2, 1, 2, 0])  # the right door for each sign. Fewer could be learnt by luck.
    places = 20
    max_decisions = 40

    def __init__(self, agents: int, rng: np.random.Generator) -> None:
        super().__init__(agents, rng)
        self._sign = np.zeros(agents, int)

    def reset(self, who: np.ndarray) -> None:
        self.place[who], self._sign[who] = 0, self.rng.integers(len(self.doors), size=len(who))

    def step(self, who: np.ndarray, continuous: np.ndarray, discrete: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        outcome = super().step(who, continuous, discrete)
        self._sign[who] = self.rng.integers(len(self.doors), size=len(who))
        return outcome

    def sign(self, who: np.ndarray) -> np.ndarray:
        return np.linspace(-1, 1, len(self.doors))[self._sign[who]]

    def state(self, who: np.ndarray) -> np.ndarray:
        return np.column_stack([np.eye(len(self.doors))[self._sign[who]], self.extra(who)])

    def expert(self, who: np.ndarray) -> np.ndarray:
        return self.doors[self._sign[who], None]


class Nim(Riddle):
    """Players take 1 to 3 stones in turn, and the last stone wins. Every start is winnable; the opponent is optimal."""

    behavior = "Nim"
    actions = Actions(branches=(3,))
    places = max_decisions = 15
    starts = (9, 10, 11, 13, 14, 15)
    has_rival = True

    def reset(self, who: np.ndarray) -> None:
        self.place[who] = self.rng.choice(self.starts, len(who))

    def step(self, who: np.ndarray, continuous: np.ndarray, discrete: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        self.place[who] = np.maximum(self.place[who] - 1 - discrete[:, 0], 0)
        won = self.place[who] == 0
        if not self.is_duel:
            self.place[who] = np.maximum(self.place[who] - self._rival_takes(who), 0)
        ended = self.place[who] == 0
        return np.where(won, 1.0, -1.0) * ended, ended

    def _rival_takes(self, who: np.ndarray) -> np.ndarray:
        winning = self.place[who] % 4
        return np.where(winning > 0, winning, self.rng.integers(1, 4, len(who)))


class ScriptedNim(Nim):
    """Nim against a trivial scripted opponent, which always takes one stone."""

    def _rival_takes(self, who: np.ndarray) -> np.ndarray:
        return np.ones(len(who), int)
