"""The model to ship: which of a run's weights it is, and what is known of it."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from mlagents_transfer.experience.chunk import Actor
from mlagents_transfer.networks.graph import Graph
from mlagents_transfer.scoring import budgets
from mlagents_transfer.scoring.score import Score
from mlagents_transfer.storage.checkpoint import Tensors
from mlagents_transfer.storage.manifest import Manifest
from mlagents_transfer.training.progress.contest import Contest, Entrant
from mlagents_transfer.transfer.controller import TransferController

ROUND_SHARE = 0.01  # Rounds grow with the run, so that a long one does not give luck thousands of tries.


@dataclass(frozen=True)
class Snapshot:
    graph: Graph
    manifest: Manifest
    recent: Tensors | None = None  # its own play, which is kept once it has been judged the best
    was_eligible: bool = True


class BestModel(ABC):
    def __init__(
        self, controller: TransferController, contest: Contest, manifest_at: Callable[[int], Manifest]
    ) -> None:
        self._controller, self._contest, self._manifest_at = controller, contest, manifest_at
        self.snapshot: Snapshot | None = None  # Until there is one, the newest weights stand in.
        self.score: Score | None = None  # of training at about its step
        self.entrant: Entrant | None = None
        self.is_contested = False  # whether the weights that came after it have done worse
        self.is_settled = False  # If set, no later weights will be measured, so they must do clearly better.
        self.is_from_earlier_launch = False  # If so, its `score` may be of another game.
        # Whether the agent now plays as the user has asked. Weights that do not are the best only until any others are.
        self.is_eligible = True
        self.cost_limits: Mapping[str, float] = {}
        self.gained_at: int | None = None  # when a play-off last showed a gain
        self._stored: dict[str, Any] | None = None  # what the saved best model says of itself
        self._lessons: dict[str, int] = {}
        self._run = controller.run
        self._restart()

    def _restart(self) -> None:
        self._run = self._controller.run
        self._oldest = self._last_round = self._round = self._played
        self.episode_length = 0.0

    @property
    def _played(self) -> int:
        return self._controller.run.evaluator.steps[Actor.POLICY]

    def in_training(self, since: int | None = None) -> Score | None:
        """Returns the policy's score from the evaluator's step `since` on, or else that of its newest play."""
        run = self._controller.run
        return run.evaluator.current(Actor.POLICY, since, self._oldest if run is self._run else 0)

    def current(self) -> Score | None:
        return self.in_training()

    def _end_round(self) -> Score | None:
        """Returns the score of the last two rounds, which together last about an episode."""
        score = self.in_training(self._last_round)
        self._last_round, self._round = self._round, self._played
        self.episode_length = 0.0 if score is None else score.episode_length
        return score

    @property
    def _is_round_over(self) -> bool:
        run = self._controller.run
        half_an_episode = self.episode_length * max(run.evaluator.agents, budgets.FEWEST_EPISODES) / 2
        steps = max(budgets.SCORE_ROUND.steps(run.evaluator.agents), half_an_episode, ROUND_SHARE * self._played)
        return run.is_checked and not self._contest.is_final and self._played - self._round >= steps

    def _copy(self, step: int) -> Snapshot:
        graph = copy.deepcopy(self._controller.run.graph)
        return Snapshot(graph, self._manifest_at(step), was_eligible=self.is_eligible)

    def _crown(self, snapshot: Snapshot, score: Score | None, entrant: Entrant | None = None) -> None:
        recent = {name: column.clone() for name, column in self._run.recent.state().items()}
        self.snapshot, self.score, self._stored = replace(snapshot, recent=recent), score, None
        self.entrant = entrant or self._contest.enter(snapshot.graph)
        self.is_contested = self.is_from_earlier_launch = False

    def _keeps_limits(self, entrant: Entrant | None) -> bool:
        """Is true also where the entrant's costs are not known."""
        costs = ((self._contest.total(entrant, name), limit) for name, limit in self.cost_limits.items())
        return all(cost is None or cost.value <= limit for cost, limit in costs)

    def restore(self, best: Snapshot, lessons: dict[str, int], step: int) -> None:
        """`lessons` are the best model's, by their numbers in today's config. The run goes on at `step`."""
        self._stored = progress = best.manifest.transfer["progress"]
        self.snapshot, self.score, self._lessons = best, Score.from_json(progress["score"]), lessons
        self.entrant, self.is_from_earlier_launch = self._contest.enter(best.graph), True

    @property
    def unsaved(self) -> Snapshot | None:
        """The best model, if it or what is known of it has changed since `note_saved`."""
        is_unchecked = self.is_from_earlier_launch and self._contest.total(self.entrant) is None
        if self.snapshot is None or is_unchecked or (progress := self._progress()) == self._stored:
            return None
        manifest, score = self.snapshot.manifest, self.measured or self.score
        transfer = {**manifest.transfer, "progress": progress}
        return replace(
            self.snapshot, manifest=replace(manifest, score=score.of_play if score else None, transfer=transfer)
        )

    def note_saved(self) -> None:
        self._stored = self._progress()

    def _progress(self) -> dict[str, Any]:
        return {"score": self.score and self.score.to_json(), "measured": self.measured and self.measured.as_claim()}

    @property
    def measured(self) -> Score | None:
        """The score of its own play in today's game."""
        return self._contest.total(self.entrant)

    @property
    def rival(self) -> Entrant | None:
        """The frozen model whose play would tell which to ship."""
        return self.entrant if self.is_contested else None

    def rival_in_final(self) -> Entrant | None:
        return self.rival

    def begin_bout(self) -> None:
        """Is called when a frozen model begins to play."""

    def end_bout(self, step: int) -> None:
        """Is called when it has."""

    def begin_final(self, newest: Entrant) -> None:
        """Is called when the weights have stopped changing."""

    @property
    @abstractmethod
    def is_clearly_ahead(self) -> bool:
        """Whether it is better than the newest weights by more than chance."""

    @abstractmethod
    def update(self, step: int, lessons: dict[str, int]) -> Score | None:
        """Returns the `current` score after each round."""

    @abstractmethod
    def finish(self, step: int, newest: Entrant | None) -> None:
        """Judges the last weights. They have an entrant if there has been a final."""
