"""Picks the best weights of a run from the play that it does anyway."""

import copy
import math
from dataclasses import dataclass, replace
from typing import Any

from mlagents_transfer.experience.chunk import Actor
from mlagents_transfer.networks.graph import Graph
from mlagents_transfer.scoring import budgets
from mlagents_transfer.scoring.score import Basis, Score
from mlagents_transfer.storage.checkpoint import Tensors
from mlagents_transfer.storage.manifest import Manifest
from mlagents_transfer.training.self_play.league import current_elo
from mlagents_transfer.transfer.controller import TransferController

ROUND_SHARE = 0.01  # Rounds grow with the run, so that a long one does not give luck thousands of tries.


@dataclass(frozen=True)
class Snapshot:
    graph: Graph
    manifest: Manifest
    recent: Tensors | None = None  # its own play, which is kept once it has been judged the best
    was_eligible: bool = True


class BestModel:
    """The run is cut into rounds, and the weights are copied between each two.

    A copy is scored on the round before it and the round after it, which together last about an episode.
    """

    def __init__(self, controller: TransferController, is_self_play: bool) -> None:
        self._controller, self._is_self_play = controller, is_self_play
        self.step = 0
        self.score: Score | None = None
        self.unsaved: Snapshot | None = None
        # Whether the agent now plays as the user has asked, and what is known of that. Weights that do not are the best
        # only until any others are.
        self.is_eligible, self.findings = True, list[str]()
        self.its_findings: list[str] = []
        self._lessons: dict[str, int] = {}
        # The highest score that has been shown, less its standard error. A lucky score has a large error, and so does
        # not shut out the later weights, which are preferred for as long as they reach this.
        self._bar = -math.inf
        self._restart()

    def _restart(self) -> None:
        self._run = self._controller.run
        self._candidate: Snapshot | None = None
        self._oldest = self._last_round = self._round = self._played
        self._episode_length = 0.0

    @property
    def _played(self) -> int:
        return self._controller.run.evaluator.steps[Actor.POLICY]

    def current(self, since: int | None = None) -> Score | None:
        """Returns the policy's score from the evaluator's step `since` on, or else that of its newest play."""
        run = self._controller.run
        if self._is_self_play:
            return None if (elo := current_elo(run.behavior)) is None else Score(elo, 0.0, Basis.ELO)
        return run.evaluator.current(Actor.POLICY, since, self._oldest if run is self._run else 0)

    def update(self, step: int, lessons: dict[str, int]) -> Score | None:
        """Returns a score whenever a copy has been judged."""
        run = self._controller.run
        if lessons != self._lessons:  # The best so far stays, until any weights have been scored in the new lesson.
            self._lessons, self._bar = lessons, -math.inf
            self._restart()
        if run is not self._run:
            self._close_run()
        if self._candidate is None and run.inherited_steps and self._controller.stage.is_worth_saving:
            self._candidate = self._snapshot(step)  # The source's own weights compete too.
        if not run.is_checked or self._played - self._round < self._round_steps():
            return None
        score = self.current(self._last_round)
        candidate, self._candidate = self._candidate, self._snapshot(step)
        self._last_round, self._round = self._round, self._played
        self._episode_length = 0.0 if score is None else score.episode_length
        if candidate is None or score is None:
            return None
        self._judge(candidate, score)
        return score

    def _close_run(self) -> None:
        """A source that is dropped stays the best, until its successor scores more. Its rating ends with it, though."""
        if self._is_self_play:
            self._bar = -math.inf
        elif self._candidate and (score := self._run.evaluator.current(Actor.POLICY, self._last_round, self._oldest)):
            self._judge(self._candidate, score)
        self._restart()

    def finish(self, step: int) -> None:
        """Judges the last copy on what there is of its second round, and then the last weights."""
        if self._candidate is not None and (score := self.current(self._last_round)):
            self._judge(self._candidate, score)
        shortest = budgets.SCORE_ROUND.steps(self._controller.run.evaluator.agents)
        score, best = self.current(min(self._round, self._played - shortest)), self.score
        # No play follows the last weights to confirm them, so a tie goes to the earlier ones.
        if score and (best is None or self._bar == -math.inf or score.value - score.error > best.value):
            self._judge(self._snapshot(step), score)

    def _round_steps(self) -> float:
        agents = self._controller.run.evaluator.agents
        half_an_episode = self._episode_length * max(agents, budgets.FEWEST_EPISODES) / 2
        return max(budgets.SCORE_ROUND.steps(agents), half_an_episode, ROUND_SHARE * self._played)

    def _snapshot(self, step: int) -> Snapshot:
        manifest = self._controller.manifest(step, None, self._lessons)
        return Snapshot(copy.deepcopy(self._controller.run.graph), manifest, was_eligible=self.is_eligible)

    def _judge(self, snapshot: Snapshot, score: Score) -> None:
        best = self.score
        if best is not None and (best.basis == Basis.RATE) != (score.basis == Basis.RATE):
            self._bar = -math.inf  # The game has turned out to be endless, and its scores are in another unit.
        elif best is not None and not best.is_whole and score.is_whole and score.episode_length >= best.episode_length:
            self._bar = -math.inf  # These episodes got as far, and also show what the end costs.
        # An unfinished episode will earn more only where its steps pay. Otherwise, its score so far flatters it.
        is_comparable = (score.is_whole or score.rate > 0) and snapshot.was_eligible and self.is_eligible
        if self._bar == -math.inf or (is_comparable and score.value >= self._bar):
            if is_comparable:
                self._bar = max(self._bar, score.value - score.error)
            self.step, self.score, self.its_findings = snapshot.manifest.step, score, self.findings
            progress: dict[str, Any] = {"score": score.to_json(), "bar": self._bar if self._bar > -math.inf else None}
            progress.update({"findings": self.findings} if self.findings else {})
            transfer = {**snapshot.manifest.transfer, "progress": progress}
            manifest = replace(snapshot.manifest, score=score.of_play, transfer=transfer)
            recent = {name: column.clone() for name, column in self._run.recent.state().items()}
            self.unsaved = Snapshot(snapshot.graph, manifest, recent)

    def restore(self, best: Manifest, lessons: dict[str, int]) -> None:
        """`lessons` are the best model's, by their numbers in today's config."""
        if "bar" in (progress := best.transfer.get("progress", {})):  # Otherwise it only stood in, and has no score.
            self.step, self.score, self._lessons = best.step, Score.from_json(progress["score"]), lessons
            self.its_findings = progress.get("findings", [])
            is_void = progress["bar"] is None or best.transfer.get("shaping", {}) != self._controller.run.shaping
            self._bar = -math.inf if is_void else progress["bar"]
