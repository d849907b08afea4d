"""Decays the KL penalty while the agent's score holds, and rolls back to the last good weights if the score falls."""

import copy
from typing import Any

from mlagents_transfer.experience.chunk import Actor
from mlagents_transfer.networks.graph import Graph
from mlagents_transfer.transfer.evaluation import budgets
from mlagents_transfer.transfer.evaluation.estimate import Answer
from mlagents_transfer.transfer.evaluation.evaluator import Comparison, Evaluator, compare
from mlagents_transfer.transfer.evaluation.play import Play
from mlagents_transfer.transfer.fine_tuning.anchor import Anchor
from mlagents_transfer.transfer.learner import Learner
from mlagents_transfer.transfer.matching.actions import ActionChanges

FADING_ROUNDS = 3  # rounds with a steady score until the KL penalty is 0. Each rollback doubles this.
STILL_GOOD, FALLEN = 0.9, 0.8  # shares of the best round's score
MOST_ROLLBACKS = 3  # after these, a drop is allowed, since the agent may have to get worse before it improves


class Retention:
    def __init__(
        self, graph: Graph, optimizer: Learner, evaluator: Evaluator, goes_by_score: bool, actions: ActionChanges | None
    ) -> None:
        self.anchor: Anchor | None = None
        self._graph, self._actions = graph, actions
        self._optimizer, self._evaluator, self._goes_by_score = optimizer, evaluator, goes_by_score
        self._held = self._rollbacks = 0
        self._best: Play | None = None
        self._good = self._on_trial = self._weights()
        # The policy was frozen during the warm-up, so that play counts towards the first round.
        self._began = self._looked_at = max(self._steps - budgets.WARM_UP.steps(evaluator.agents), 0)

    @property
    def _steps(self) -> int:
        return self._evaluator.steps[Actor.POLICY]

    def anchor_here(self) -> Anchor:
        self.anchor = Anchor(self._graph, self._actions)
        return self.anchor

    def forget_scores(self) -> None:
        """Discards the best score after the game has changed, as it does with a new curriculum lesson."""
        self._best, self._began = None, self._steps

    def update(self) -> str | None:
        """Evaluates the latest round once it is due, and returns a message for the user, if there is one."""
        if self._steps - self._looked_at < budgets.RETENTION_ROUND.steps(self._evaluator.agents):
            return None
        self._looked_at = self._steps
        if self.anchor is not None:  # the reference follows the policy, so it slows drift but does not cap progress
            self.anchor.move_up()
        if not self._goes_by_score:
            return self._fade()
        play = self._evaluator.play(Actor.POLICY, since=self._began)
        both = compare(play, self._best or play)
        has_fallen = both.answer(FALLEN) == Answer.WORSE
        if both.is_whole or not (both.is_tie or play.ended.any()):  # otherwise, the round is extended
            self._began = self._steps
            if not has_fallen:
                self._note_good_round(play, both)
            elif both.is_whole and self._rollbacks < MOST_ROLLBACKS:
                return self._roll_back(both)
        return None if has_fallen or (both.is_tie and not both.is_whole) else self._fade()

    def _note_good_round(self, play: Play, both: Comparison) -> None:
        lead, size = both.lead, abs(both.scores[1].value)
        if lead.value + lead.error >= (STILL_GOOD - 1) * size:
            self._good = self._on_trial
        if lead.value >= 0 or not both.is_whole:
            self._best = play
        self._on_trial = self._weights()

    def _fade(self) -> str | None:
        anchor = self.anchor
        if anchor is None or anchor.strength <= 0:
            return None
        self._held += 1
        anchor.strength = 1 - self._held / (FADING_ROUNDS << self._rollbacks)
        if anchor.strength > 0:
            return None
        if not anchor.leaves_actions_free:  # otherwise it is kept, since it tells PPO which actions are new
            self.anchor = None
        return f"{'its score has held, so ' * self._goes_by_score}nothing pulls it towards the old model any more."

    def _roll_back(self, both: Comparison) -> str:
        self._optimizer.take_weights(self._good)
        self.anchor_here()
        # The best score is measured anew, or a game that has become harder would be rolled back for ever.
        self._best, self._on_trial, self._held, self._rollbacks = None, self._good, 0, self._rollbacks + 1
        now, was = (score.value for score in both.scores)
        return f"its score fell from {was:.3g} to {now:.3g}, so it goes back to its last good weights."

    def _weights(self) -> dict[str, Any]:
        return copy.deepcopy({name: part.state_dict() for name, part in self._graph.parts.items()})

    def state(self) -> dict[str, int]:
        return {"held": self._held, "rollbacks": self._rollbacks}

    def restore(self, state: dict[str, int] | None) -> None:
        """Restores the decay. It restarts if the penalty had reached 0 and a lost replay buffer brought it back."""
        held, self._rollbacks = (state["held"], state["rollbacks"]) if state else (0, 0)
        if self.anchor is not None:
            self._held = held % (FADING_ROUNDS << self._rollbacks)
            self.anchor.strength = 1 - self._held / (FADING_ROUNDS << self._rollbacks)
