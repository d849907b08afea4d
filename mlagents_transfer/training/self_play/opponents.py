"""The opponents of self-play, drawn by prioritised fictitious self-play (Vinyals et al., 2019)."""

from collections import deque
from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np

from mlagents_transfer.networks.graph import Graph
from mlagents_transfer.transfer.distillation.teacher import Teacher

# The share of the results that outlasts a draw. So an opponent that was easy long ago is in time tried again.
RESULT_MEMORY = 0.9
REPORTED_GAMES = 200


@dataclass(eq=False)
class Opponent:
    player: Graph | Teacher | None  # a snapshot, an old model, or random play
    elo: float
    games: float = 0.0
    wins: float = 0.0  # its own, where a draw is half of one
    results: deque[float] = field(default_factory=lambda: deque(maxlen=REPORTED_GAMES))  # its own latest

    def note_game(self, result: float) -> None:
        self.games, self.wins = self.games + 1, self.wins + result
        self.results.append(result)

    @property
    def hardness(self) -> float:
        """The square of its chance to win, which is taken to be even until games say otherwise."""
        return ((self.wins + 1) / (self.games + 2)) ** 2


class Pool:
    """Holds the newest snapshots, and the source and the fixed opponents, which are never pushed out."""

    def __init__(self, window: int, is_prioritized: bool, rng: np.random.Generator) -> None:
        self.snapshots: deque[Opponent] = deque(maxlen=window)
        self.source: Opponent | None = None
        self.fixed: Collection[Opponent] = ()
        self._is_prioritized, self._rng = is_prioritized, rng

    def draw(self) -> Opponent:
        members = [*self.snapshots, *filter(None, [self.source]), *self.fixed]
        weights = np.array([each.hardness if self._is_prioritized else 1.0 for each in members])
        for each in members:
            each.games, each.wins = RESULT_MEMORY * each.games, RESULT_MEMORY * each.wins
        return members[self._rng.choice(len(members), p=weights / weights.sum())]
