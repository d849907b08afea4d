"""Whether a run is still improving, and whether stop_at_score or stop_after_plateau ends it."""

import math
import statistics
from collections import deque

from mlagents_transfer.scoring.score import ROUNDING, Basis, Score

LEAST_GAIN = 0.01  # as a share of the score
RECENT_SHARE = 0.25  # A run is still improving if its last gain lies within this last share of its steps.


class Stopping:
    """It starts anew after a resume, since the scores from before may be of another game."""

    def __init__(
        self,
        at_score: float | None,
        after_plateau: int | None,
        is_endless: bool = False,
        measured: deque[float] | None = None,
    ) -> None:
        """`at_score` is for an episode, or with `is_endless` for RATE_HORIZON decisions.

        With a stop_measure, it is for the mean of the values that are `measured` in a round.
        """
        self._measured = measured
        self._at_score, self._after_plateau, self._is_endless = at_score, after_plateau, is_endless
        self.gained_at: int | None = None  # the step at which the score last rose by more than chance
        self._reference: Score | None = None  # the score at that step
        self._may_stop_since: int | None = None
        self._rounds_at_score = self._rounds = 0

    def observe(self, step: int, score: Score, may_stop: bool, per_episode: Score | None = None) -> str | None:
        """Returns why the run should stop. `may_stop` is false in a transfer's stages and before the last lesson.

        `per_episode` is needed where episodes are so long that the `score` is a rate.
        """
        self._rounds += 1
        if not may_stop:
            self._may_stop_since, self._rounds_at_score = None, 0
        elif self._may_stop_since is None:
            self._may_stop_since, self._reference = step, None
        if self._is_gain(score):
            self.gained_at, self._reference = step if self._reference else self.gained_at, score
        judged = self._judged(score, per_episode)
        if self._may_stop_since is None or not score.is_whole:
            return None
        if self._at_score is not None:
            is_there = judged is not None and judged >= self._at_score - ROUNDING * abs(self._at_score)
            self._rounds_at_score = self._rounds_at_score + 1 if is_there else 0
            if self._rounds_at_score >= 2:  # One may be luck.
                measure = "score" if self._measured is None else "stop_measure"
                return f"its {measure} has reached stop_at_score ({self._at_score:g})"
        flat = step - max(self.gained_at or 0, self._may_stop_since)
        if self._after_plateau is not None and flat >= self._after_plateau:
            return f"its score has not risen for {flat:,} steps (stop_after_plateau)"
        return None

    def _judged(self, score: Score, per_episode: Score | None) -> float | None:
        if (values := self._measured) is not None:
            return statistics.fmean([values.pop() for _ in range(len(values))]) if values else None
        judged = per_episode if score.basis == Basis.RATE and not self._is_endless else score
        return judged.value if judged is not None and judged.is_whole else None

    def note_gain(self, step: int | None) -> None:
        """Takes in a gain that the scores may not show."""
        if step is not None:
            self.gained_at = max(step, self.gained_at or 0)

    def _is_gain(self, score: Score) -> bool:
        if (earlier := self._reference) is None or (score.is_whole and score.basis != earlier.basis):
            return True  # Nothing comparable came before.
        chance = math.hypot(score.error, earlier.error)
        return score.value - earlier.value > max(chance, LEAST_GAIN * abs(earlier.value))

    def is_improving(self, step: int) -> bool | None:
        """Returns None if too little has been scored to tell."""
        if self._rounds < 2 and self.gained_at is None:
            return None
        return self.gained_at is not None and self.gained_at >= (1 - RECENT_SHARE) * step
