"""Adds up amounts over the policy's episodes, so that a shaper can tune itself in the game's own units."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from mlagents_transfer.experience.chunk import Actor, Chunk
from mlagents_transfer.scoring import budgets
from mlagents_transfer.scoring.episode_totals import EpisodeTotals
from mlagents_transfer.scoring.evaluator import Evaluator
from mlagents_transfer.scoring.score import Score

MEMORY = 10_000  # steps
READINGS = 12  # An aim counts as met by the mean of so many totals, or else the best model would be a lucky one.


class Ledger:
    """Totals an amount just as the score is totalled, so it is known also in long and in endless episodes."""

    def __init__(self, share: float = 1.0) -> None:
        """`share` is how much of the run's play it gets to see."""
        self._evaluator, self._share = Evaluator(), share

    def note(self, chunk: Chunk, amounts: np.ndarray, agents: int) -> None:
        self._evaluator.note_agents(round(self._share * agents))
        columns = {name: chunk.steps[name] for name in ("actor", "terminal")}
        self._evaluator.observe(replace(chunk, observations=[], steps={**columns, "reward": amounts}))

    def total(self) -> Score | None:
        evaluator = self._evaluator
        window = round(self._share * budgets.SCORE_ROUND.steps(round(evaluator.agents / self._share)))
        return evaluator.current(Actor.POLICY, None if evaluator.is_endless else evaluator.steps[Actor.POLICY] - window)


class LimitLedger(Ledger):
    """Keeps to the unit of a user's limit: an episode, however long, unless the config says that they are endless."""

    def __init__(self, is_endless: bool) -> None:
        super().__init__()
        self._episodes = None if is_endless else EpisodeTotals()
        if is_endless:
            self._evaluator.assume_endless()

    def note(self, chunk: Chunk, amounts: np.ndarray, agents: int) -> None:
        super().note(chunk, amounts, agents)
        if self._episodes is not None:
            self._episodes.note(chunk, amounts, agents)

    def total(self) -> Score | None:
        return self._episodes.total() if self._episodes and self._evaluator.is_endless else super().total()


class RewardSize:
    """The mean size of one step's reward, as the algorithm gets it."""

    def __init__(self, strength: float) -> None:
        self._strength, self._mean, self._steps = strength, 0.0, 0.0

    def note(self, chunk: Chunk) -> None:
        self._steps = min(self._steps + len(chunk), MEMORY)
        self._mean += len(chunk) / self._steps * (float(np.abs(chunk.steps["reward"]).mean()) - self._mean)

    def or_else(self, size: float) -> float:
        """Returns `size` where the agent has been paid nothing."""
        return self._strength * self._mean or size

    def state(self) -> Tensor:
        return torch.tensor([self._mean, self._steps], dtype=torch.float64, device="cpu")

    def restore(self, state: Tensor) -> None:
        self._mean, self._steps = state.tolist()
