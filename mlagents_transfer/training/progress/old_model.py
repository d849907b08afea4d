"""What a transfer's source scores in today's game. The score of its own run may be of other levels or rewards."""

import copy

from mlagents_transfer.experience.chunk import Actor
from mlagents_transfer.scoring.budgets import FEWEST_EPISODES, REPORTED_EPISODES
from mlagents_transfer.scoring.score import Score
from mlagents_transfer.training.progress.contest import Contest, Entrant
from mlagents_transfer.transfer.controller import TransferController


class OldModel:
    """It plays anyway as a teacher, and as a graft until the first update. Beyond that, it needs bouts."""

    def __init__(self, controller: TransferController, contest: Contest, is_resumed: bool) -> None:
        self._controller, self._contest = controller, contest
        self.entrant: Entrant | None = None
        self._meet(has_its_weights=not is_resumed)

    def _meet(self, has_its_weights: bool) -> None:
        run = self._run = self._controller.run
        self._first_update, cast = run.optimizer.algorithm.update_count, self._contest.cast
        self._leave_cast(Actor.POLICY, Actor.TEACHER)
        if not run.goes_by_score:
            return
        if run.teacher is not None and run.method.teaches and not run.teacher.is_copy:
            self.entrant = cast[Actor.TEACHER] = self._contest.enter()
        elif has_its_weights and run.plan.starts_skilled and not run.method.fits:
            self.entrant = cast[Actor.TEACHER] = self._contest.enter(copy.deepcopy(run.graph))
            if not run.optimizer.algorithm.exploration:
                cast[Actor.POLICY] = self.entrant

    def _leave_cast(self, *actors: Actor) -> None:
        for actor in actors:
            if self.entrant is not None and self._contest.cast.get(actor) is self.entrant:
                del self._contest.cast[actor]

    def update(self, is_new_lesson: bool) -> None:
        if self._controller.run is not self._run:
            self._meet(has_its_weights=True)
        if self._run.optimizer.algorithm.update_count > self._first_update:
            self._leave_cast(Actor.POLICY)
        if is_new_lesson and (earlier := self.entrant) is not None:
            self.entrant = self._contest.enter(earlier.graph)
            self._contest.cast.update(
                {actor: self.entrant for actor, each in self._contest.cast.items() if each is earlier}
            )

    @property
    def score(self) -> Score | None:
        """A run that takes over at the very end may have another map, under which the old model has not played."""
        return self._contest.total(self.entrant) if self._controller.run is self._run else None

    def steps_wanted(self, episode_length: float) -> float:
        """Returns how long a bout it still needs. A rough score is enough for it, since it is not shipped."""
        if self.entrant is None or self.entrant.graph is None:
            return 0.0
        missing = REPORTED_EPISODES - (score.episodes if (score := self.score) else 0)
        return max(missing, FEWEST_EPISODES) * episode_length if missing > 0 else 0.0
