"""What one frozen model has earned and cost in its own episodes. A claim about a file rests on this alone."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mlagents_transfer.experience.chunk import Actor, Chunk
from mlagents_transfer.experience.outliers import unknown_column
from mlagents_transfer.scoring import budgets
from mlagents_transfer.scoring.evaluator import Evaluator
from mlagents_transfer.scoring.score import Basis, Score

REWARD = "reward"


class Record:
    def __init__(self, costs: Sequence[str] = ()) -> None:
        self.steps = 0
        self._evaluators = {column: Evaluator() for column in (REWARD, *costs)}
        self._measured: dict[tuple[str, bool], Score | None] = {}

    def note(self, chunk: Chunk, agents: int) -> None:
        """Every step of the chunk must be the model's own."""
        self.steps += len(chunk)
        self._measured.clear()
        shared = {"actor": np.full(len(chunk), Actor.POLICY), "terminal": chunk.steps["terminal"]}
        for column, evaluator in list(self._evaluators.items()):
            if np.any(chunk.steps.get(unknown_column(column), False)):
                del self._evaluators[column]
            else:
                evaluator.note_agents(agents)
                evaluator.observe(replace(chunk, observations=[], steps={**shared, REWARD: chunk.steps[column]}))

    def total(self, is_endless: bool, column: str = REWARD) -> Score | None:
        """Returns None until whole episodes are known, and for a cost that was ever no number."""
        if (column, is_endless) not in self._measured:
            self._measured[column, is_endless] = self._measure(column, is_endless)
        return self._measured[column, is_endless]

    def _measure(self, column: str, is_endless: bool) -> Score | None:
        if column not in self._evaluators:
            return None
        play = self._evaluators[column].play(Actor.POLICY)
        if is_endless:
            found, basis, episodes = play.by_rate(play.prize), Basis.RATE, len(play) / budgets.STRETCH
        elif play.has_whole_episodes:
            found, basis, episodes = play.by_episodes(play.prize), Basis.EPISODES, play.life_table.episodes
        else:
            return None
        return Score(found.value, found.error, basis, episodes=episodes) if math.isfinite(found.error) else None

    def is_full(self, is_endless: bool) -> bool:
        """Whether more play would hardly narrow its interval."""
        score, limit = self.total(is_endless), budgets.RECORD
        return score is not None and (score.episodes >= limit.episodes or self.steps >= limit.steps)
