"""Decides, from the imitation error and the real rewards, when a student plays and when it needs no more teaching."""

from dataclasses import asdict, dataclass, field
from typing import Any

SHOWING, TRYING, WARMING, DONE = "showing", "trying", "warming", "done"

LOOK_STEPS = 250  # between two looks at the error, while the teacher alone plays
PLAYABLE_ERROR = 0.5
SMALL_ERROR = 0.05
ROUND_STEPS, ROUND_SHARE = 800, 0.06  # of the student's own in a round, or this share of all the steps so far
REAL_GAIN = 0.05  # the least share by which a falling error or a rising score counts as progress
QUICK_GAIN = 0.2
PATIENCE = 3  # looks or rounds without progress
GOOD_ENOUGH = 0.95  # of the teacher's score
HORIZON = 1000
WARMING_STEPS = 2000


@dataclass
class Tally:
    reward: float = 0.0
    endings: int = 0
    steps: int = 0

    @property
    def pace(self) -> float:
        """The reward from a start to the end of an episode, if play stopped anyway once in HORIZON steps.

        Unlike a mean of scores it needs no episode to finish, and does not favour those that finish first.
        """
        return self.reward / (self.endings + self.steps / HORIZON) if self.steps else 0.0


@dataclass
class HandOver:
    phase: str = SHOWING
    steps: int = 0
    error: float | None = None  # of the last look or round
    standing: float | None = None  # the student's score in the last round, as a share of the teacher's
    teacher_has_finished: bool = False  # a whole turn, so that its score covers more than an episode's start
    _teacher: Tally = field(default_factory=Tally)
    _student: Tally = field(default_factory=Tally)
    _since: int = 0  # the step at which this look, round or phase began
    _error_sum: float = 0.0
    _least_error: float | None = None
    _best_standing: float | None = None
    _stalls: int = 0

    @property
    def is_teaching(self) -> bool:
        return self.phase in (SHOWING, TRYING)

    @property
    def is_skilled(self) -> bool:
        """A student that never scored or acted like its teacher has to find a way of its own."""
        return max(self.standing or 0, self._best_standing or 0) >= GOOD_ENOUGH and (self.error or 0) < PLAYABLE_ERROR

    def note_play(self, by_teacher: bool, reward: float, endings: int, steps: int) -> None:
        tally = self._teacher if by_teacher else self._student
        tally.reward += reward
        tally.endings += endings
        tally.steps += steps

    def advance(self, steps: int, error: float) -> None:
        """`error` is the imitation error on these steps."""
        self.steps += steps
        self._error_sum += steps * error
        elapsed = self.steps - self._since
        if self.phase == SHOWING and elapsed >= LOOK_STEPS:
            self._stalls = 0 if self._close_error() >= REAL_GAIN else self._stalls + 1
            if (self.error or 0) < PLAYABLE_ERROR or self._stalls >= PATIENCE:
                # The student's own mistakes lead to harder states, so its error starts anew.
                self.phase, self._stalls, self._least_error = TRYING, 0, None
        elif self.phase == TRYING and self._student.steps >= max(ROUND_STEPS, ROUND_SHARE * self.steps):
            self._close_round()
        elif self.phase == WARMING and elapsed >= WARMING_STEPS:
            self.phase = DONE

    def _close_error(self) -> float:
        """Gives the share by which the error has fallen below its lowest."""
        self.error = self._error_sum / max(self.steps - self._since, 1)
        self._error_sum, self._since = 0.0, self.steps
        gain = 1.0 if self._least_error is None else 1 - self.error / max(self._least_error, 1e-9)
        if gain >= REAL_GAIN:
            self._least_error = self.error
        return gain

    def _close_round(self) -> None:
        gain, teacher, student = self._close_error(), self._teacher.pace, self._student.pace
        self._student = Tally()
        self.standing = 1 + (student - teacher) / abs(teacher) if teacher else float(student >= 0)
        scores_more = self._best_standing is None or self.standing >= self._best_standing + REAL_GAIN
        if scores_more:
            self._best_standing = self.standing
        # A student that stays this unlike its teacher cannot see what it saw. Its score then rises only by chance, and
        # the sooner it learns by itself the better.
        unlike = (self.error or 0) >= PLAYABLE_ERROR
        progress = gain >= 2 * REAL_GAIN if unlike else gain >= REAL_GAIN or scores_more
        self._stalls = 0 if progress else self._stalls + 1 + unlike
        has_learnt = (self.error or 0) < SMALL_ERROR or gain < QUICK_GAIN
        if self.teacher_has_finished and (has_learnt and self.standing >= GOOD_ENOUGH or self._stalls >= PATIENCE):
            self.phase = WARMING

    def state(self) -> dict[str, Any]:
        return {name.lstrip("_"): value for name, value in asdict(self).items()}

    def restore(self, state: dict[str, Any]) -> None:
        for name in asdict(self):
            value = state[name.lstrip("_")]
            setattr(self, name, Tally(**value) if isinstance(value, dict) else value)
