"""Decides, from the imitation error and the real rewards, when a student plays and when it needs no more teaching."""

import math
from dataclasses import asdict, dataclass
from typing import Any

from mlagents_transfer.experience.chunk import Actor
from mlagents_transfer.transfer.evaluation import budgets
from mlagents_transfer.transfer.evaluation.estimate import Answer
from mlagents_transfer.transfer.evaluation.evaluator import Evaluator, compare

SHOWING, TRYING, DONE = "showing", "trying", "done"

PLAYABLE_ERROR = 0.5
SMALL_ERROR = 0.05
ROUND_SHARE = 0.06  # of all the steps so far, the least that the student plays in a round
REAL_GAIN = 0.05  # the least share by which a falling error or a rising score counts as progress
QUICK_GAIN = 0.2
PATIENCE = 3  # looks or rounds without progress
GOOD_ENOUGH, SURELY = 0.95, 0.5  # of the teacher's score: as measured, and beyond doubt


@dataclass
class HandOver:
    phase: str = SHOWING
    steps: int = 0
    error: float | None = None  # of the last look or round
    standing: float | None = None  # the student's latest score, as a share of the teacher's. None while not known.
    has_passed: bool = False  # by its score
    is_behind: bool = False  # beyond doubt
    episodes_end: bool = False  # as they did for the source. The teacher then stays until it has shown whole ones.
    _since: int = 0  # the step at which this look, round or phase began
    _error_sum: float = 0.0
    _least_error: float | None = None
    _best_standing: float | None = None
    _stalls: int = 0

    def __post_init__(self) -> None:
        self._round_began = self._score_began = 0  # in the student's steps, which are not saved

    @property
    def is_skilled(self) -> bool:
        """A student that plainly scores less than its teacher, or acts unlike it, has to find a way of its own."""
        return not self.is_behind and (self.error or 0) < PLAYABLE_ERROR

    def advance(self, steps: int, error: float, evaluator: Evaluator, goes_by_score: bool = True) -> None:
        """`error` is the imitation error on these steps."""
        self.steps += steps
        self._error_sum += steps * error
        elapsed, agents = self.steps - self._since, evaluator.agents
        played = evaluator.steps[Actor.POLICY] - self._round_began
        if self.phase == SHOWING and elapsed >= budgets.STUDENT_LOOK.steps(agents):
            self._stalls = 0 if self._close_error() >= REAL_GAIN else self._stalls + 1
            if (self.error or 0) < PLAYABLE_ERROR or self._stalls >= PATIENCE:
                # The student's own mistakes lead to harder states, so its error starts anew.
                self.phase, self._stalls, self._least_error = TRYING, 0, None
        elif self.phase == TRYING and played >= max(budgets.STUDENT_ROUND.steps(agents), ROUND_SHARE * self.steps):
            self._close_round(evaluator, goes_by_score)

    def _close_error(self) -> float:
        """Gives the share by which the error has fallen below its lowest."""
        self.error = self._error_sum / max(self.steps - self._since, 1)
        self._error_sum, self._since = 0.0, self.steps
        gain = 1.0 if self._least_error is None else 1 - self.error / max(self._least_error, 1e-9)
        if gain >= REAL_GAIN:
            self._least_error = self.error
        return gain

    def _close_round(self, evaluator: Evaluator, goes_by_score: bool) -> None:
        gain, self._round_began = self._close_error(), evaluator.steps[Actor.POLICY]
        error, is_covered = self.error or 0, self._has_seen_the_game(evaluator)
        may_be_level = not goes_by_score or self._score(evaluator, is_covered)
        best = self._best_standing
        scores_more = self.standing is not None and (best is None or self.standing >= best + REAL_GAIN)
        if scores_more:
            self._best_standing = self.standing
        # A student that stays this unlike its teacher cannot see what it saw. Its score then rises only by chance, and
        # the sooner it learns by itself the better.
        unlike = error >= PLAYABLE_ERROR
        progress = gain >= 2 * REAL_GAIN if unlike else gain >= REAL_GAIN or scores_more
        self._stalls = 0 if progress else self._stalls + 1 + unlike
        is_copy = error < SMALL_ERROR and may_be_level
        if is_covered and (is_copy or (self.has_passed and gain < QUICK_GAIN) or self._stalls >= PATIENCE):
            self.phase = DONE

    def _has_seen_the_game(self, evaluator: Evaluator) -> bool:
        """Or else the lessons hold the opening of an episode alone."""
        lessons = compare(evaluator.play(Actor.TEACHER, Actor.POLICY, Actor.PERTURBED))
        return lessons.is_whole or not (self.episodes_end or lessons.is_tie or evaluator.longest < budgets.STRETCH)

    def _score(self, evaluator: Evaluator, is_covered: bool) -> bool:
        """Whether the student may be as good as its teacher, for all that the scores show."""
        both = compare(evaluator.play(Actor.POLICY, since=self._score_began), evaluator.play(Actor.TEACHER))
        size = abs(both.scores[1].value)
        # An opening that only costs says nothing, since the episode's end may pay for it.
        is_telling = both.is_whole or both.scores[1].against(0) == Answer.BETTER
        if not (is_covered and is_telling and size and math.isfinite(both.lead.error)):
            return True
        self.standing = 1 + both.lead.value / size
        self.has_passed = self.standing >= GOOD_ENOUGH and both.answer(SURELY) == Answer.BETTER
        self.is_behind = both.answer(GOOD_ENOUGH) == Answer.WORSE
        if both.answer(SURELY) != Answer.UNKNOWN or self.is_behind:  # or else the next round adds to this one
            self._score_began = self._round_began
        return self.standing + both.lead.error / size >= GOOD_ENOUGH

    def state(self) -> dict[str, Any]:
        return {name.lstrip("_"): value for name, value in asdict(self).items()}

    def restore(self, state: dict[str, Any]) -> None:
        # Commit d75baa3 kept the best score alone.
        was_behind = max(state["standing"] or 0, state["best_standing"] or 0) < GOOD_ENOUGH
        state = {"has_passed": False, "episodes_end": False, "is_behind": was_behind, **state}
        for name in asdict(self):
            setattr(self, name, state[name.lstrip("_")])
