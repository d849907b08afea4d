"""Kickstarting (Schmitt et al., 2018): how much the policy imitates a frozen teacher as it learns."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from mlagents_transfer.experience.chunk import Actor
from mlagents_transfer.scoring import budgets
from mlagents_transfer.scoring.evaluator import Evaluator
from mlagents_transfer.scoring.play_off import PlayOff

TEACHER_SHARE = 0.25  # of the steps, until its score is known
CAUGHT_UP = 0.9  # of the teacher's gain
DEADLINE = 5  # times the budget for fading. A student may never catch up, and must then be left to find its own way.
AGE_SHARE = 0.1  # Fresh weights may imitate for this share of the teacher's own training, where that is longer.


@dataclass
class Kickstart:
    """The weight is the share of the teacher's gain that the policy lacks (Agarwal et al., 2022).

    Where the critic could mislead the policy, or no score can tell, the weight also `holds`: it fades from 1.
    """

    holds: bool
    shortfall: float = 0.0
    explores: bool = False  # whether the policy has fresh weights, whose noise is left alone
    least_deadline: int = 0  # in steps
    steps: int = 0  # that the policy has learnt from, while scores could tell it from its teacher

    def __post_init__(self) -> None:
        self.play_off: PlayOff | None = None
        self.share: float | None = None  # the policy's score at the last look, as a share of the teacher's
        self._is_blind = self._has_whole_scores = False
        self._has_caught_up = True

    @staticmethod
    def of_fresh_weights(teachers_age: int) -> "Kickstart":
        return Kickstart(holds=False, shortfall=1.0, explores=True, least_deadline=int(AGE_SHARE * teachers_age))

    def begin(self, evaluator: Evaluator, goes_by_score: bool) -> None:
        self._evaluator = evaluator
        if goes_by_score:
            self.play_off, self._has_caught_up = PlayOff(evaluator, budgets.SCORE_ROUND), False
            self.play_off.invite(Actor.TEACHER, TEACHER_SHARE, budgets.TEACHER_PLAY)
        else:
            self.holds, self.shortfall = True, 0.0

    @property
    def _progress(self) -> float:
        return self.steps / budgets.KICKSTART.steps(self._evaluator.agents)

    @property
    def weight(self) -> float:
        return max(float(self._is_blind), self.holds * (1 - self._progress), self.shortfall)

    @property
    def is_over(self) -> bool:
        is_overdue = self._progress >= DEADLINE and self.steps >= self.least_deadline
        return is_overdue or (self._has_caught_up and not self.weight)

    def note_steps(self, count: int) -> None:
        """The time does not count before a first reward has come, since no critic can have learnt from that."""
        self.steps += count * (not self._is_blind)

    def compare_scores(self) -> None:
        if self.play_off is None or not self.play_off.is_look_due():
            return
        both = self.play_off.compare(Actor.TEACHER)
        self._is_blind = both.is_tie and not (both.is_whole or self._has_whole_scores)
        if self._is_blind or not np.isfinite(both.lead.error) or (self._has_whole_scores and not both.is_whole):
            return
        random = self._evaluator.current(Actor.PROBE, since=0) if both.is_whole else None
        gain = abs(both.scores[1].value - (random.value if random and random.is_whole else 0.0))
        lead = both.lead / gain
        luck = 0.0 if self.explores else lead.error  # A student that began as a copy gets the benefit of the doubt.
        self.shortfall = float(np.clip(-lead.value - luck, 0, 1))
        if both.is_whole:
            self._has_whole_scores, self._has_caught_up = True, 1 + lead.value >= CAUGHT_UP
            self.share = 1 + lead.value if gain else None
        if both.is_whole or self.shortfall:
            self.play_off.restart()

    def state(self) -> dict[str, Any]:
        return asdict(self)
