"""A player's current score, which is known also while its episodes are still running."""

import math
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

import numpy as np

from mlagents_transfer.figures import figure
from mlagents_transfer.scoring.play import RATE_HORIZON, Play

ROUNDING = 1e-5  # A thousand rewards of 0.1 do not add up to 100 exactly.
CONFIDENCE, HALF_WIDTH = 0.95, 1.96  # of an interval, which reaches so many standard errors to each side


class Basis(Enum):
    EPISODES = auto()  # the mean return of an episode
    RATE = auto()  # the reward rate, where episodes never end
    STRETCH = auto()  # a part of an episode, until there are whole ones
    ELO = auto()  # ML-Agents' rating, under self-play


@dataclass(frozen=True)
class Score:
    value: float
    error: float  # its standard error
    basis: Basis
    rate: float = 0.0  # the newest steps' reward per RATE_HORIZON decisions
    episode_length: float = 0.0
    episodes: float = 0.0  # behind it, where it is of one model's own play

    @property
    def _reach(self) -> float:
        """A few episodes that are all alike do not rule out one that earns nothing."""
        return max(HALF_WIDTH * self.error, abs(self.value) / self.episodes if self.episodes else 0.0)

    @property
    def low(self) -> float:
        return self.value - self._reach

    @property
    def high(self) -> float:
        return self.value + self._reach

    def __sub__(self, other: "Score") -> "Score":
        return Score(self.value - other.value, math.hypot(self.error, other.error), self.basis)

    def is_clearly_below(self, other: "Score") -> bool:
        return self.basis == other.basis and self.is_whole and (self - other).high < -ROUNDING * abs(other.value)

    @property
    def is_whole(self) -> bool:
        return self.basis != Basis.STRETCH

    @property
    def of_play(self) -> float | None:
        """The value, if it is what `evaluate` would measure."""
        return self.value if self.basis in (Basis.EPISODES, Basis.RATE) else None

    def __str__(self) -> str:
        if self.basis == Basis.ELO:
            return f"ELO {self.value:.0f}"
        if self.basis == Basis.RATE:
            return f"{figure(self.value)} for {RATE_HORIZON:,} decisions"
        if self.is_whole:
            return figure(self.value)
        pace = f"at this pace, {figure(self.rate)} in {RATE_HORIZON:,} decisions"
        return f"{figure(self.value)} so far in episodes that are still running ({pace})"

    @property
    def interval(self) -> str:
        return f"{CONFIDENCE:.0%} interval: {figure(self.low)} to {figure(self.high)}"

    def with_interval(self) -> str:
        return f"{self} ({self.interval})"

    def as_claim(self) -> dict[str, Any]:
        """Returns it as an export's metadata gives it."""
        span = f"{RATE_HORIZON} decisions" if self.basis == Basis.RATE else "episode"
        return {"value": self.value, "low": self.low, "high": self.high, "per": span, "episodes": round(self.episodes)}

    def to_json(self) -> dict[str, Any]:
        return {**vars(self), "error": self.error if math.isfinite(self.error) else None, "basis": self.basis.name}

    @staticmethod
    def from_json(data: dict[str, Any] | None) -> "Score | None":
        if data is None:
            return None
        error = math.inf if data["error"] is None else data["error"]
        return Score(**{**data, "error": error, "basis": Basis[data["basis"]]})


def score_of_newest(play: Play, window: int, episodes: int, is_endless: bool) -> Score | None:
    """Scores the first `window` rows of a play whose newest stretches come first.

    A window that is shorter than an episode misses some of its steps. For each such step, the newest older rows are
    added, until it has been seen in as many `episodes` as would get that far.
    """
    in_window = np.arange(len(play)) < window
    if not in_window.any():
        return None
    rate = RATE_HORIZON * float(play.reward[in_window].mean())
    if is_endless:
        by_rate = play.where(in_window).by_rate(0.0)
        return Score(by_rate.value, by_rate.error, Basis.RATE, rate)
    rows = np.flatnonzero(play.is_own)
    rows = rows[np.argsort(play.age[rows], kind="stable")]
    counts, recent = np.bincount(play.age[rows]), np.bincount(play.age[rows], in_window[rows])
    rewards, endings = (np.append(0.0, np.cumsum(each[rows])).tolist() for each in (play.reward, play.ended))
    chosen, first, survival, earned, length = np.zeros(len(play), bool), 0, 1.0, 0.0, 0.0
    for count, newest in zip(counts.tolist(), recent.tolist()):
        if not (taken := min(max(int(newest), math.ceil(episodes * survival)), count)):
            break
        chosen[rows[first : first + taken]] = True
        earned += survival * (rewards[first + taken] - rewards[first]) / taken
        length += survival
        survival *= 1 - (endings[first + taken] - endings[first]) / taken
        first += count
    if not (chosen & in_window).any():
        return None
    scored = play.where(chosen)
    return Score(
        earned, scored.life_table.error, Basis.EPISODES if scored.has_whole_episodes else Basis.STRETCH, rate, length
    )
