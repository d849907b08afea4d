"""Decides, from the imitation error and the scores, when the student starts to play and when distillation ends."""

import math
from dataclasses import asdict, dataclass
from typing import Any

from mlagents_transfer.experience.chunk import Actor
from mlagents_transfer.scoring import budgets
from mlagents_transfer.scoring.estimate import Answer
from mlagents_transfer.scoring.evaluator import Evaluator, compare

SHOWING, TRYING, DONE = "showing", "trying", "done"

PLAYABLE_ERROR = 0.5
SMALL_ERROR = 0.05
ROUND_SHARE = 0.06  # the student's minimum play in a round, as a share of all steps so far
REAL_GAIN = 0.05  # the least share by which a falling error or a rising score counts as progress
QUICK_GAIN = 0.2
PATIENCE = 3  # evaluations in a row without progress
GOOD_ENOUGH, SURELY = 0.95, 0.5  # shares of the teacher's score: for the estimate, and for its lower confidence bound


@dataclass
class HandOver:
    phase: str = SHOWING
    steps: int = 0
    error: float | None = None  # the mean imitation error at the latest evaluation
    standing: float | None = None  # the student's latest score, as a share of the teacher's. None while not known.
    has_passed: bool = False  # whether the student's score is good enough
    is_behind: bool = False  # whether it scores significantly less than the teacher
    episodes_end: bool = False  # whether the source's episodes ended. If so, distillation waits for whole ones.
    _since: int = 0  # the step of the latest evaluation
    _error_sum: float = 0.0
    _least_error: float | None = None
    _best_standing: float | None = None
    _stalls: int = 0

    def __post_init__(self) -> None:
        self._round_began = self._score_began = 0  # in the student's steps, which are not saved

    @property
    def is_skilled(self) -> bool:
        """False if the student scores clearly below its teacher or imitates it badly. It then explores afresh."""
        return not self.is_behind and (self.error or 0) < PLAYABLE_ERROR

    def advance(self, steps: int, error: float, evaluator: Evaluator, goes_by_score: bool = True) -> None:
        """Takes in `steps` new steps, whose mean imitation error is `error`."""
        self.steps += steps
        self._error_sum += steps * error
        elapsed, agents = self.steps - self._since, evaluator.agents
        played = evaluator.steps[Actor.POLICY] - self._round_began
        if self.phase == SHOWING and elapsed >= budgets.STUDENT_LOOK.steps(agents):
            self._stalls = 0 if self._close_error() >= REAL_GAIN else self._stalls + 1
            if (self.error or 0) < PLAYABLE_ERROR or self._stalls >= PATIENCE:
                # The student's own mistakes lead to harder states, so the lowest error so far no longer applies.
                self.phase, self._stalls, self._least_error = TRYING, 0, None
        elif self.phase == TRYING and played >= max(budgets.STUDENT_ROUND.steps(agents), ROUND_SHARE * self.steps):
            self._close_round(evaluator, goes_by_score)

    def _close_error(self) -> float:
        """Averages the error since the last evaluation, and returns its relative improvement on the lowest so far."""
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
        # An error that stays this high means that the student lacks information that the teacher has. Its score then
        # rises only by chance, so scores are ignored and patience runs out sooner, to let RL take over.
        unlike = error >= PLAYABLE_ERROR
        progress = gain >= 2 * REAL_GAIN if unlike else gain >= REAL_GAIN or scores_more
        self._stalls = 0 if progress else self._stalls + 1 + unlike
        is_copy = error < SMALL_ERROR and may_be_level
        if is_covered and (is_copy or (self.has_passed and gain < QUICK_GAIN) or self._stalls >= PATIENCE):
            self.phase = DONE

    def _has_seen_the_game(self, evaluator: Evaluator) -> bool:
        """Whether the training data cover whole episodes, or enough of a game whose episodes may never end."""
        lessons = compare(evaluator.play(Actor.TEACHER, Actor.POLICY, Actor.PERTURBED))
        return lessons.is_whole or not (self.episodes_end or lessons.is_tie or evaluator.longest < budgets.STRETCH)

    def _score(self, evaluator: Evaluator, is_covered: bool) -> bool:
        """Updates the student's standing, and returns whether it may be as good as the teacher, given the noise."""
        both = compare(evaluator.play(Actor.POLICY, since=self._score_began), evaluator.play(Actor.TEACHER))
        size = abs(both.scores[1].value)
        # A negative return on partial episodes says nothing, since a reward at the end may make up for it.
        is_telling = both.is_whole or both.scores[1].against(0) == Answer.BETTER
        if not (is_covered and is_telling and size and math.isfinite(both.lead.error)):
            return True
        self.standing = 1 + both.lead.value / size
        self.has_passed = self.standing >= GOOD_ENOUGH and both.answer(SURELY) == Answer.BETTER
        self.is_behind = both.answer(GOOD_ENOUGH) == Answer.WORSE
        if both.answer(SURELY) != Answer.UNKNOWN or self.is_behind:  # otherwise, pool this round with the next
            self._score_began = self._round_began
        return self.standing + both.lead.error / size >= GOOD_ENOUGH

    def state(self) -> dict[str, Any]:
        return {name.lstrip("_"): value for name, value in asdict(self).items()}

    def restore(self, state: dict[str, Any]) -> None:
        for name in asdict(self):
            setattr(self, name, state[name.lstrip("_")])
