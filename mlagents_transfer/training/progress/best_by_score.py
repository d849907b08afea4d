"""Picks the best weights from the play that a run does anyway, and checks that pick by their own play."""

import math
from dataclasses import replace
from typing import Any

from mlagents_transfer.experience.chunk import Actor
from mlagents_transfer.scoring import budgets
from mlagents_transfer.scoring.score import ROUNDING, Basis, Score
from mlagents_transfer.training.progress.best_model import BestModel, Snapshot
from mlagents_transfer.training.progress.contest import Entrant


class BestByScore(BestModel):
    """The weights are copied between each two rounds, and a copy is scored on the round before it and the one after."""

    # The highest score that has been shown, less its standard error. A lucky score has a large error, and so does not
    # shut out the later weights, which are preferred for as long as they reach this.
    _shown = -math.inf
    _final_from: int | None = None

    def _restart(self) -> None:
        super()._restart()
        self._candidate: Snapshot | None = None

    @property
    def bar(self) -> float:
        """What later weights must score. The best model's own play corrects a score that was luck or is out of date."""
        if not self._keeps_limits(self.entrant):
            return -math.inf
        if self._shown == -math.inf or (own := self.measured) is None:
            return self._shown
        return min(max(self._shown, own.value - own.error), own.value + own.error)

    @property
    def is_clearly_ahead(self) -> bool:
        best, newest = self.measured or (None if self.is_from_earlier_launch else self.score), self.current()
        return bool(self.bar > -math.inf and best and newest and newest.is_clearly_below(best))

    def update(self, step: int, lessons: dict[str, int]) -> Score | None:
        run = self._controller.run
        if lessons != self._lessons:  # The best so far stays, until any weights have been scored in the new lesson.
            self._lessons, self._shown, self.entrant, self.is_contested = lessons, -math.inf, None, False
            self._restart()
        if run is not self._run:  # A source that is dropped stays the best, until its successor scores more.
            score = self._run.evaluator.current(Actor.POLICY, self._last_round, self._oldest)
            if self._candidate and score:
                self._judge(self._candidate, score)
            self._restart()
        if self._candidate is None and run.inherited_steps and self._controller.stage.is_worth_saving:
            self._candidate = self._copy(step)  # The source's own weights compete too.
        if not self._is_round_over:
            return None
        score, candidate, self._candidate = self._end_round(), self._candidate, self._copy(step)
        if candidate is None or score is None:
            return None
        self._judge(candidate, score)
        return score

    def begin_final(self, newest: Entrant) -> None:
        self._final_from = self._played

    def rival_in_final(self) -> Entrant | None:
        self._judge_last_copy()
        return None if self.rival is None or self._contest.is_full(self.rival) else self.rival

    def _judge_last_copy(self) -> None:
        """Scores it on what there is of its second round."""
        if self._candidate is not None and (score := self.in_training(self._last_round)):
            self._judge(self._candidate, score)
        self._candidate = None

    def finish(self, step: int, newest: Entrant | None) -> None:
        self._judge_last_copy()
        shortest = budgets.SCORE_ROUND.steps(self._controller.run.evaluator.agents)
        if (score := self.in_training(min(self._final_from or self._round, self._played - shortest))) is None:
            return
        self.is_eligible &= self._keeps_limits(newest)
        if self.score is None or self.bar == -math.inf:
            self._judge(self._copy(step), score, newest)
        elif (own := self._contest.total(newest)) is None:
            if score.value - score.error > self.score.value:  # No play confirms them, so a tie goes to earlier ones.
                self._judge(self._copy(step), score, newest)
        else:
            # A model whose score is known is preferred to one that was no more than a little ahead in training.
            doubt = 0.0 if self.measured or self.is_contested else 2 * score.error
            self._judge(self._copy(step), score, newest, min(score.value + doubt, own.value + 2 * own.error))

    def _judge(
        self, snapshot: Snapshot, score: Score, entrant: Entrant | None = None, reach: float | None = None
    ) -> None:
        best = self.score
        may_stay = self._run.inherited_steps and self.snapshot is not None and self.snapshot.was_eligible
        if best is not None and may_stay and not best.is_whole and 0 < best.rate > score.rate:
            # A score so far grows with its episodes, and is mostly the earlier weights' doing. Only the pace tells.
            self.score, self.is_contested = replace(score, rate=best.rate), True
            self._shown = score.value - score.error
            return
        if best is not None and (best.basis == Basis.RATE) != (score.basis == Basis.RATE):
            self._shown = -math.inf  # The game has turned out to be endless, and its scores are in another unit.
        elif best is not None and not best.is_whole and score.is_whole and score.episode_length >= best.episode_length:
            self._shown = -math.inf  # These episodes got as far, and also show what the end costs.
        # An unfinished episode will earn more only where its steps pay. Otherwise, its score so far flatters it.
        is_comparable = (score.is_whole or score.rate > 0) and snapshot.was_eligible and self.is_eligible
        if self.is_settled and (known := self.measured or best):
            is_comparable &= score.value - score.error > known.value + ROUNDING * abs(known.value)
        bar = self.bar
        if bar == -math.inf or (is_comparable and (score.value if reach is None else reach) >= bar):
            self._shown = max(bar, score.value - score.error) if is_comparable else bar
            self._crown(snapshot, score, entrant)
        else:
            self.is_contested = True

    def _progress(self) -> dict[str, Any]:
        return {**super()._progress(), "bar": self.bar if self.bar > -math.inf else None}

    def restore(self, best: Snapshot, lessons: dict[str, int], step: int) -> None:
        super().restore(best, lessons, step)
        bar, shaping = best.manifest.transfer["progress"]["bar"], best.manifest.transfer.get("shaping", {})
        # It has to show its score again, since the game may have changed. The learner does that if it has its weights.
        if best.manifest.step == step:
            self._candidate = best
        elif bar is not None and shaping == self._controller.run.shaping:
            self._shown, self.is_contested = bar, True
