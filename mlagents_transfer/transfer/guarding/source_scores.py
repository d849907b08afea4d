"""The source's scores in its own game. They are only a hint, since developers often change the rewards."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from mlagents_transfer.experience.rollout import Rollout
from mlagents_transfer.scoring import budgets
from mlagents_transfer.scoring.estimate import Answer, Estimate
from mlagents_transfer.scoring.play import Play
from mlagents_transfer.scoring.score import Basis
from mlagents_transfer.transfer.guarding.reward_units import prize_factor
from mlagents_transfer.transfer.saved_play import SavedPlay

FEWEST_SAVED_STEPS = 150


@dataclass(frozen=True)
class Baseline:
    random: float  # the score of random play
    gain: float  # the source's score minus that of random play


@dataclass(frozen=True)
class SourceScores:
    by_episodes: Baseline
    by_rate: Baseline
    prize: float  # the largest difference between a reward and the median reward
    had_skill: bool  # whether it clearly beat random play
    rewards: np.ndarray | None = None  # of its random play. They are not saved.

    @staticmethod
    def of(saved: SavedPlay) -> "SourceScores | None":
        if min(saved.probe.steps, saved.recent.steps) < FEWEST_SAVED_STEPS:
            return None
        plays = Play.of_saved(saved.probe), *(Play.of_saved(saved.recent, row) for row in (0, saved.recent.rows // 2))
        prize = max(play.prize for play in plays)
        random, whole, newer = (play.by_rate(0.0) for play in plays)
        # A short run's saved play begins before it had its skill, so the newer half counts if it is better.
        gain = (newer if (newer - whole).value > newer.error else whole) - random
        by_rate = by_episodes = Baseline(random.value, gain.value)
        had_skill = gain.against() == Answer.BETTER
        if (score := saved.score_so_far if saved.episode_score is None else saved.episode_score) is not None:
            table = plays[0].life_table
            # The saved random play may be shorter than an episode, and so may lack the rewards at an episode's end.
            floor = table.score if table.episodes else random.value
            by_episodes = Baseline(floor, score - floor)
            error = math.hypot(table.error if table.episodes else random.error, prize / budgets.REPORTED_EPISODES)
            had_skill |= Estimate(by_episodes.gain, 2**0.5 * error).against() == Answer.BETTER
        return SourceScores(by_episodes, by_rate, prize, had_skill, saved.probe.rewards)

    @staticmethod
    def from_json(data: dict[str, Any] | None) -> "SourceScores | None":
        if data is None:
            return None
        return SourceScores(
            Baseline(**data["by_episodes"]), Baseline(**data["by_rate"]), data["prize"], data["had_skill"]
        )

    def reward_factor(self, probe: Rollout) -> float | None:
        """Returns by how much the rewards' size has changed, or None if that cannot be told."""
        return None if self.rewards is None else prize_factor(self.rewards, probe.rewards)

    def baseline(self, basis: Basis) -> Baseline | None:
        """Returns the baseline for this basis, or None if the source was not clearly better than random play."""
        baseline = self.by_episodes if basis == Basis.EPISODES else self.by_rate
        return baseline if self.had_skill and baseline.gain > 0 else None
