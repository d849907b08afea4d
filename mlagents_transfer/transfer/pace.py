"""How well someone plays, and how sure that is, from play in which not every episode has finished."""

import math
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np

from mlagents_transfer.experience.chunk import Actor, Chunk
from mlagents_transfer.experience.columns import NO_ROW
from mlagents_transfer.experience.rollout import Rollout
from mlagents_transfer.transfer.handover import HORIZON
from mlagents_transfer.transfer.saved_play import SavedPlay

LONGEST_STRETCH = 200  # steps that count as one sample, where episodes are longer
FEWEST_STRETCHES, FEWEST_SAVED_STEPS = 3, 150
CLEARLY = 2.5  # standard errors


@dataclass(frozen=True)
class Pace:
    """`handover.Tally.pace`, with its standard error."""

    value: float
    error: float

    def __sub__(self, other: "Pace") -> "Pace":
        return Pace(self.value - other.value, math.hypot(self.error, other.error))

    def __truediv__(self, divisor: float) -> "Pace":
        divisor = max(divisor, 1e-9)
        return Pace(self.value / divisor, self.error / divisor)

    @property
    def is_clearly_positive(self) -> bool:
        return self.value > CLEARLY * self.error


@dataclass(frozen=True)
class Ledger:
    """The reward, endings and steps of independent stretches of play: their sums, and those of their products."""

    sums: list[float]
    products: list[list[float]]
    stretches: int

    @staticmethod
    def of(stretches: np.ndarray) -> "Ledger":
        rows = stretches.reshape(-1, 3).astype(float)
        return Ledger(rows.sum(axis=0).tolist(), (rows.T @ rows).tolist(), len(rows))

    @staticmethod
    def of_saved(play: Rollout, first_row: int = 0) -> "Ledger":
        chains = np.arange(play.rows)
        steps = np.flatnonzero(play["next"] != NO_ROW)
        for row in steps:
            chains[play["next"][row]] = chains[row]
        steps = steps[steps >= first_row]
        stretch = np.unique((chains + play.positions() // LONGEST_STRETCH * play.rows)[steps], return_inverse=True)[1]
        columns = play["reward"][steps], play["terminal"][steps], np.ones(len(steps))
        return Ledger.of(np.column_stack([np.bincount(stretch, column) for column in columns]))

    def pace(self, horizon: int = HORIZON) -> Pace:
        if self.stretches < FEWEST_STRETCHES:
            return Pace(0.0, math.inf)
        reward, endings, steps = self.sums
        lives = endings + steps / horizon
        surprise = np.array([1, -reward / lives, -reward / lives / horizon])  # of a stretch, by its three figures
        return Pace(reward / lives, float(max(surprise @ self.products @ surprise, 0)) ** 0.5 / lives)


class Scorecard:
    """One player's play, as it comes in."""

    def __init__(self) -> None:
        self.steps = 0
        self.horizon = HORIZON  # the game's own limit, once an episode has run into it
        self._stretches: dict[tuple[int, int], np.ndarray] = defaultdict(lambda: np.zeros(3))
        self._agents: set[str] = set()
        self._episodes = 0

    def note(self, chunk: Chunk, actor: Actor) -> None:
        if chunk.ended and not chunk.steps["terminal"][-1]:
            self.horizon = min(chunk.start + len(chunk), HORIZON)
        for own in chunk.played_by(actor):
            sums = own.steps["reward"].sum(), own.steps["terminal"].sum(), len(own)
            self._stretches[own.episode, own.start // LONGEST_STRETCH] += sums
            self.steps += len(own)
            self._agents.add(own.agent)
            self._episodes += own.ended

    def clear(self) -> None:
        self.steps = self._episodes = 0
        self._stretches.clear()
        self._agents.clear()

    @property
    def pace(self) -> Pace:
        return Ledger.of(np.array(list(self._stretches.values()))).pace(self.horizon)

    @property
    def covers_episodes(self) -> bool:
        """Until then, a reward that comes at an episode's end may be missing."""
        return self._episodes >= max(FEWEST_STRETCHES, 0.75 * len(self._agents))


@dataclass(frozen=True)
class Record:
    """How the source did in its own game. A hint only, since rewards are retuned daily."""

    random: Ledger
    skilled: Ledger

    @staticmethod
    def of(saved: SavedPlay) -> "Record | None":
        if min(saved.probe.steps, saved.recent.steps) < FEWEST_SAVED_STEPS:
            return None
        # A short run's saved play begins before it had its skill, so the newer half counts if it is better.
        whole, newer = (Ledger.of_saved(saved.recent, first) for first in (0, saved.recent.rows // 2))
        skilled = newer if (newer.pace() - whole.pace()).value > newer.pace().error else whole
        record = Record(Ledger.of_saved(saved.probe), skilled)
        return record if math.isfinite(record.gain().error) else None

    @staticmethod
    def from_json(data: dict[str, Any] | None) -> "Record | None":
        return None if data is None else Record(Ledger(**data["random"]), Ledger(**data["skilled"]))

    def gain(self, horizon: int = HORIZON) -> Pace:
        """Over random play."""
        return self.skilled.pace(horizon) - self.random.pace(horizon)
