"""Restores a transferred agent's exploration and plasticity, if it has useful new inputs or its score has stalled."""

import numpy as np
from torch import Tensor

from mlagents_transfer.experience.chunk import Actor, Chunk
from mlagents_transfer.experience.rollout import Rollout
from mlagents_transfer.networks.graph import Graph
from mlagents_transfer.transfer.evaluation import budgets
from mlagents_transfer.transfer.evaluation.evaluator import Evaluator, compare
from mlagents_transfer.transfer.evaluation.play import Play
from mlagents_transfer.transfer.fine_tuning.new_inputs import do_matter, unread_inputs
from mlagents_transfer.transfer.learner import Learner
from mlagents_transfer.transfer.weights.fresh_weights import HELD_OUT, distilled

FEWEST_STEPS, MOST_ROWS = 2 * HELD_OUT, 4096  # of the policy's newest play


class Renewal:
    """Raises exploration again and, where possible, distils the agent into fresh weights. It acts at most once."""

    def __init__(self, graph: Graph, optimizer: Learner, trainable: frozenset[str]) -> None:
        self._graph, self._optimizer, self._trainable = graph, optimizer, trainable
        self.is_done = False
        self._play = Rollout(graph.blueprint.spec, graph.blueprint.sizes.memory_size, 1)
        self._new_inputs: Tensor | None = None
        self._last_round: Play | None = None
        self._round_began: int | None = None

    def watch_new_inputs(self) -> None:
        self._new_inputs = unread_inputs(self._graph)

    def observe(self, chunk: Chunk, lacks_skill: bool = False) -> None:
        if not self.is_done and (self._new_inputs is not None or lacks_skill):
            for stretch in chunk.played_by(Actor.POLICY):
                self._play.add(stretch)
            if self._play.rows > 1.25 * MOST_ROWS:
                self._play.keep_newest(MOST_ROWS)

    def update(self, evaluator: Evaluator, lacks_skill: bool) -> str | None:
        """Returns a message for the user, if it has renewed the agent."""
        if self.is_done or self._play.steps < FEWEST_STEPS:
            return None
        new, self._new_inputs = self._new_inputs, None
        if new is not None and new.any() and do_matter(self._graph, self._play, new):
            return f"its new inputs tell what the old ones did not, so {self._renew()}."
        if lacks_skill and self._has_stalled(evaluator):
            return f"its score has stalled below the old model's, so {self._renew()}."
        return None

    def _has_stalled(self, evaluator: Evaluator) -> bool:
        steps = evaluator.steps[Actor.POLICY]
        self._round_began = steps if self._round_began is None else self._round_began
        if steps - self._round_began < budgets.STALL_ROUND.steps(evaluator.agents):
            return False
        play, earlier = evaluator.play(Actor.POLICY, since=self._round_began), self._last_round
        self._round_began, self._last_round = steps, play
        if earlier is None:
            return False
        both = compare(play, earlier)
        return not both.is_tie and both.lead.value <= 0

    def _renew(self) -> str:
        graph, optimizer, blueprint = self._graph, self._optimizer, self._graph.blueprint
        fresh = None
        if not (blueprint.sizes.memory_size or graph.styles) and self._trainable.issuperset(blueprint.own_parts):
            fresh = distilled(graph, self._play, np.random.default_rng(optimizer.rng.integers(2**31)))
        if fresh is not None:
            optimizer.take_weights({name: part.state_dict() for name, part in fresh.parts.items() if name != "entropy"})
        optimizer.explore_again()
        self.is_done, self._play = True, Rollout(blueprint.spec, blueprint.sizes.memory_size, 1)
        return "it explores again" + ", with its skill copied into fresh weights" * (fresh is not None)
