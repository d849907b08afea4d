"""Picks the best weights under self-play, where a score means something only against the same opponents."""

from typing import Any

from mlagents.trainers.training_status import GlobalTrainingStatus, StatusType

from mlagents_transfer.experience.chunk import Actor
from mlagents_transfer.scoring.score import Basis, Score
from mlagents_transfer.training.progress.best_model import BestModel, Snapshot
from mlagents_transfer.training.progress.contest import Entrant


def current_elo(behavior: str) -> float | None:
    """Returns ML-Agents' rating of the learner, which `Ending` records after each game."""
    return GlobalTrainingStatus.get_parameter_state(behavior, StatusType.ELO)


class BestInSelfPlay(BestModel):
    """An earlier copy is the yardstick. In each bout it plays beside the learner, so both meet the same opponents.

    The newest weights are the ones to ship, unless the yardstick has beaten them. The ELO has no say, since it goes by
    the sign of an episode's last reward alone.
    """

    _yardstick: Snapshot | None = None
    _its_elo: Score | None = None
    _pair: tuple[Entrant, Entrant] | None = None  # of the learner and the yardstick, for the next or current bout
    lead: tuple[Score, int] | None = None  # of the learner in the last bout, and the yardstick's step

    def current(self) -> Score | None:
        elo = current_elo(self._controller.run.behavior)
        return None if elo is None else Score(elo, 0.0, Basis.ELO)

    @property
    def measured(self) -> Score | None:
        return None

    @property
    def is_clearly_ahead(self) -> bool:
        return self.is_contested and not self.is_from_earlier_launch

    @property
    def rival(self) -> Entrant | None:
        return None if self._pair is None else self._pair[1]

    @property
    def lead_in_words(self) -> str:
        if self.lead is None:
            return "Whether the agent beats its earlier models is not known, since they have played too little."
        score, step = self.lead
        when = "The newest model" if self._contest.is_final else "When it was last measured, the agent"
        return f"{when} led the model of step {step:,} by {score.with_interval()}, against the same opponents."

    def update(self, step: int, lessons: dict[str, int]) -> Score | None:
        if lessons != self._lessons or self._controller.run is not self._run:
            self._lessons, self._yardstick, self._pair, self.snapshot, self.is_contested = (
                lessons,
                None,
                None,
                None,
                False,
            )
            self._restart()
        if self._yardstick is None and self._controller.stage.is_worth_saving:
            self._take_as_yardstick(self._copy(step), self.current())
        return self.current() if self._is_round_over and self._end_round() else None

    def _take_as_yardstick(self, snapshot: Snapshot, elo: Score | None) -> None:
        self._yardstick, self._its_elo = snapshot, elo
        self._pair = self._contest.enter(), self._contest.enter(snapshot.graph)

    def begin_bout(self) -> None:
        assert self._pair is not None
        self._contest.cast[Actor.POLICY] = self._pair[0]

    def end_bout(self, step: int) -> None:
        self._contest.cast.pop(Actor.POLICY, None)
        if (lead := self._settle(step)) is not None and self._yardstick is not None:
            keeps = (self.is_contested or lead.value < 0) and self._yardstick.was_eligible
            self._take_as_yardstick(
                *((self._yardstick, self._its_elo) if keeps else (self._copy(step), self.current()))
            )

    def begin_final(self, newest: Entrant) -> None:
        if self._pair is not None:
            self._pair, self.lead = (newest, self._pair[1]), None

    def _settle(self, step: int) -> Score | None:
        """Returns the learner's lead, if both have played enough for one."""
        if self._pair is None or self._yardstick is None:
            return None
        learner, earlier = map(self._contest.total, self._pair)
        if learner is None or earlier is None:
            return None
        lead = learner - earlier
        self.lead = lead, self._yardstick.manifest.step
        self.gained_at = step if lead.low > 0 else self.gained_at
        # Once it has won, the yardstick stays the best for as long as it is ahead at all.
        has_won = lead.value + (0.0 if self.is_contested else lead.error) < 0
        if has_won and self._yardstick.was_eligible and self._keeps_limits(self._pair[1]):
            if self.snapshot is None:
                self._crown(self._yardstick, self._its_elo)
            self.entrant, self.is_contested, self.is_from_earlier_launch = self._pair[1], True, False
        else:
            self.snapshot, self.is_contested = None, False
        return lead

    def finish(self, step: int, newest: Entrant | None) -> None:
        self._settle(step)
        if not self.is_contested:
            self._crown(self._copy(step), self.current(), newest)

    def _progress(self) -> dict[str, Any]:
        return {**super()._progress(), "bar": None, "has_won": self.is_contested}

    def restore(self, best: Snapshot, lessons: dict[str, int], step: int) -> None:
        if best.manifest.transfer["progress"].get("has_won"):
            super().restore(best, lessons, step)
            self._take_as_yardstick(best, self.score)
            self.is_contested = True
