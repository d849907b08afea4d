"""Kickstarting (Schmitt et al., 2018): a loss that imitates a frozen teacher, beside the algorithm's own."""

import copy
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from mlagents_transfer.experience.batch import Batch
from mlagents_transfer.experience.chunk import STYLE, Actor
from mlagents_transfer.networks.graph import Graph
from mlagents_transfer.networks.policy import ActionDistribution
from mlagents_transfer.networks.styles import for_policy
from mlagents_transfer.scoring import budgets
from mlagents_transfer.scoring.evaluator import Evaluator

DEADLINE = 5  # times the budget for fading. A student may never catch up, and must then be left to find its own way.
AGE_SHARE = 0.1  # Fresh weights may imitate for this share of the teacher's own training, where that is longer.


class LostSource(NamedTuple):
    """A source that has lost much of its score in today's game, but still beats random play."""

    graph: Graph
    score: float
    age: int


class Kickstart(nn.Module):
    """The teacher is the agent as the graft, the distillation or the fit has left it.

    The weight starts at 1, since a critic that is new or has little to learn from would mislead the policy. It fades,
    but stays as large as the share of the teacher's gain that the student lacks (Agarwal et al., 2022).
    """

    def __init__(self, graph: Graph, evaluator: Evaluator, lost: LostSource | None = None) -> None:
        """The student starts as a copy of the teacher, unless it has fresh weights in place of a `lost` source's."""
        super().__init__()
        self.encoder, self.policy, self.styles = copy.deepcopy((graph.encoder, graph.policy, graph.styles))
        self.requires_grad_(False)
        self._evaluator = evaluator
        self._lost: dict[str, Any] | None = None
        if lost is not None:
            self._lost = {"age": lost.age, "option_generations": list(graph.blueprint.option_generations)}
        self.steps = 0  # played since the student's first update
        self.score = None if lost is None else lost.score  # the teacher's, in today's game
        self.shortfall = float(lost is not None)
        self._began = self._scored_at = evaluator.steps[Actor.POLICY]

    @torch.no_grad()
    def forward(self, batch: Batch) -> ActionDistribution:
        """Returns what the teacher would do at each step of the batch."""
        z = self.encoder([batch.now(frames) for frames in batch.observations])
        z = for_policy(self.styles, z, batch.extras.get(STYLE))
        # What fresh weights remember means nothing to the teacher, so it begins each sequence with a blank memory.
        memory = torch.zeros_like(batch.policy_memory) if self.teaches_fresh_weights else batch.policy_memory
        return self.policy(z, batch.now(batch.allowed), memory, batch.length)[0]

    @property
    def teaches_fresh_weights(self) -> bool:
        return self._lost is not None

    @property
    def _progress(self) -> float:
        return self.steps / budgets.KICKSTART.steps(self._evaluator.agents)

    @property
    def weight(self) -> float:
        return max(1 - self._progress, self.shortfall)

    @property
    def is_over(self) -> bool:
        if self._lost is None:
            return self._progress >= DEADLINE
        return not self.weight or (self._progress >= DEADLINE and self.steps >= AGE_SHARE * self._lost["age"])

    def compare_scores(self) -> None:
        """Where the student starts as a copy, the first score that is known is the teacher's."""
        evaluator, played = self._evaluator, self._evaluator.steps[Actor.POLICY]
        if played - self._scored_at < budgets.SCORE_ROUND.steps(evaluator.agents):
            return
        since, self._scored_at = self._scored_at, played
        own, random = evaluator.current(Actor.POLICY, since, self._began), evaluator.current(Actor.PROBE, since=0)
        if own is None or not own.is_whole:
            return
        self.score = own.value if self.score is None else self.score
        gain = abs(self.score - (random.value if random and random.is_whole else 0.0))
        self.shortfall = float(np.clip((self.score - own.value) / gain, 0, 1)) if gain else 0.0

    def state(self) -> dict[str, Any]:
        return {"steps": self.steps, "score": self.score, "shortfall": self.shortfall, "lost": self._lost}

    @staticmethod
    def restore(student: Graph, evaluator: Evaluator, state: dict[str, Any], weights: dict[str, Tensor]) -> "Kickstart":
        graph, lost = student, None
        if saved := state["lost"]:
            graph = Graph(replace(student.blueprint, option_generations=tuple(saved["option_generations"])))
            lost = LostSource(graph, state["score"], saved["age"])
        kickstart = Kickstart(graph, evaluator, lost)
        kickstart.steps, kickstart.score, kickstart.shortfall = state["steps"], state["score"], state["shortfall"]
        kickstart.load_state_dict(weights)
        return kickstart
