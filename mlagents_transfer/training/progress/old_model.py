"""What a transfer's source scores in today's game. The score of its own run may be of other levels or rewards."""

import copy

from mlagents_transfer.experience.chunk import Actor
from mlagents_transfer.scoring.budgets import REPORTED_EPISODES
from mlagents_transfer.scoring.score import Score
from mlagents_transfer.training.progress.contest import Contest, Entrant
from mlagents_transfer.transfer.controller import TransferController


class OldModel:
    """It plays anyway as a teacher, and as a graft until the first update. Beyond that, it needs bouts."""

    def __init__(self, controller: TransferController, contest: Contest, is_resumed: bool) -> None:
        self._controller, self._contest = controller, contest
        self._entrant: Entrant | None = None
        self._meet(has_its_weights=not is_resumed)

    def _meet(self, has_its_weights: bool) -> None:
        run = self._run = self._controller.run
        self._first_update, cast = run.optimizer.algorithm.update_count, self._contest.cast
        self._leave_cast(Actor.POLICY, Actor.TEACHER)
        if not run.goes_by_score:
            return
        if run.teacher is not None and run.method.teaches and not run.teacher.is_copy:
            self._entrant = cast[Actor.TEACHER] = self._contest.enter()
        elif has_its_weights and run.plan.starts_skilled and not run.method.fits:
            self._entrant = cast[Actor.TEACHER] = self._contest.enter(copy.deepcopy(run.graph))
            if not run.optimizer.algorithm.exploration:
                cast[Actor.POLICY] = self._entrant

    def _leave_cast(self, *actors: Actor) -> None:
        for actor in actors:
            if self._entrant is not None and self._contest.cast.get(actor) is self._entrant:
                del self._contest.cast[actor]

    def update(self, is_new_lesson: bool) -> None:
        if self._controller.run is not self._run:
            self._meet(has_its_weights=True)
        if self._run.optimizer.algorithm.update_count > self._first_update:
            self._leave_cast(Actor.POLICY)
        if is_new_lesson and (earlier := self._entrant) is not None:
            self._entrant = self._contest.enter(earlier.graph)
            self._contest.cast.update(
                {actor: self._entrant for actor, each in self._contest.cast.items() if each is earlier}
            )

    @property
    def score(self) -> Score | None:
        return self._contest.total(self._entrant)

    @property
    def wants_bout(self) -> Entrant | None:
        entrant, score = self._entrant, self.score
        is_known = score is not None and score.episodes >= REPORTED_EPISODES
        return None if entrant is None or entrant.graph is None or is_known else entrant
