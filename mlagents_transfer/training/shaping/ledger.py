"""Adds up amounts over the policy's episodes, so that a cost limit can tune itself in the game's own units."""

from dataclasses import replace

import numpy as np

from mlagents_transfer.experience.chunk import Actor, Chunk
from mlagents_transfer.scoring import budgets
from mlagents_transfer.scoring.episode_totals import EpisodeTotals
from mlagents_transfer.scoring.evaluator import Evaluator
from mlagents_transfer.scoring.score import Score


class Ledger:
    """Totals an amount just as the score is totalled, so it is known also while episodes are running.

    It keeps to the unit of a user's limit: an episode, however long, unless the config says that they are endless.
    """

    def __init__(self, is_endless: bool) -> None:
        self._evaluator, self._episodes = Evaluator(), None if is_endless else EpisodeTotals()
        if is_endless:
            self._evaluator.assume_endless()

    def note(self, chunk: Chunk, amounts: np.ndarray, agents: int) -> None:
        self._evaluator.note_agents(agents)
        columns = {name: chunk.steps[name] for name in ("actor", "terminal")}
        self._evaluator.observe(replace(chunk, observations=[], steps={**columns, "reward": amounts}))
        if self._episodes is not None:
            self._episodes.note(chunk, amounts, agents)

    def total(self) -> Score | None:
        evaluator = self._evaluator
        if evaluator.is_endless:
            return self._episodes.total() if self._episodes else evaluator.current(Actor.POLICY)
        window = budgets.SCORE_ROUND.steps(evaluator.agents)
        return evaluator.current(Actor.POLICY, evaluator.steps[Actor.POLICY] - window)
