"""One player's rewards, scored either as the mean return of an episode or as a reward rate."""

import math
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from mlagents_transfer.experience.columns import NO_ROW
from mlagents_transfer.experience.rollout import Rollout
from mlagents_transfer.scoring import budgets
from mlagents_transfer.scoring.estimate import Estimate

RATE_HORIZON = 1000  # decisions
UNFINISHED = 0.05  # the share of episodes that may run past the observed steps, for a return to count as complete
PIECES = 16  # blocks from which a reward rate's standard error is estimated, unless there are more episodes


@dataclass(frozen=True)
class LifeTable:
    """The mean return, estimated from the rewards and endings at each step of an episode (Kaplan and Meier, 1958).

    A plain mean over finished episodes would be biased towards short ones.
    """

    score: float
    error: float
    episodes: float  # the effective sample size at the step with the least data
    unfinished: float


@dataclass(frozen=True)
class Play:
    """One player's steps, as columns with a row for each step."""

    episode: np.ndarray
    age: np.ndarray  # the step's index within its episode
    reward: np.ndarray
    terminal: np.ndarray
    ended: np.ndarray  # terminal or timed out
    is_own: np.ndarray  # whether no other player had acted earlier in its episode

    @staticmethod
    def of_saved(play: Rollout, first_row: int = 0) -> "Play":
        """Converts a saved rollout. Each sequence of linked steps counts as an episode."""
        chains, steps = np.arange(play.rows), np.flatnonzero(play["next"] != NO_ROW)
        for row in steps:
            chains[play["next"][row]] = chains[row]
        steps = steps[steps >= first_row]
        terminal, ages = play["terminal"][steps], play.positions()[steps].astype(int)
        return Play(chains[steps], ages, play["reward"][steps], terminal, terminal, np.ones(len(steps), bool))

    def __len__(self) -> int:
        return len(self.age)

    def where(self, rows: np.ndarray) -> "Play":
        return Play(*(getattr(self, field.name)[rows] for field in fields(self)))

    @property
    def is_endless(self) -> bool:
        return bool(self.age.max(initial=0) >= budgets.LONGEST_EPISODE)

    @cached_property
    def prize(self) -> float:
        """The largest absolute difference between a reward and the median reward."""
        return float(np.abs(self.reward - np.median(self.reward)).max()) if len(self) else 0.0

    @property
    def events(self) -> int:
        """The number of rewards that differ from the median one."""
        return int(np.count_nonzero(self.reward != np.median(self.reward))) if len(self) else 0

    @cached_property
    def life_table(self) -> LifeTable:
        own = self.where(self.is_own)
        if self.is_endless or not len(own):
            return LifeTable(0.0, math.inf, 0.0, 1.0)
        at_risk = np.bincount(own.age)
        rewards, hazards = (np.bincount(own.age, each) / np.maximum(at_risk, 1) for each in (own.reward, own.ended))
        survival = np.cumprod(np.append(1.0, 1 - hazards))
        # The table ends where too few of the episodes that are still going have been seen.
        ages = int(np.append(at_risk + 1e-6 < budgets.FEWEST_EPISODES * survival[:-1], True).argmax())
        if not ages:
            return LifeTable(0.0, math.inf, 0.0, 1.0)
        weights = (survival[:-1] / np.maximum(at_risk, 1))[:ages]
        earned = np.append(np.cumsum((survival[:-1] * rewards)[:ages][::-1])[::-1], 0.0)  # from each age on
        to_go = earned[1:] / np.maximum(survival[1 : ages + 1], 1e-12)
        own = own.where(own.age < ages)
        surprises = own.reward - rewards[own.age] - (own.ended - hazards[own.age]) * to_go[own.age]
        by_episode = np.bincount(own.episode - own.episode.min(), weights[own.age] * surprises)
        beginnings = own.episode[own.age == 0]  # Team-mates share a number, and count as one episode.
        episodes = len(np.unique(beginnings)) / len(beginnings) / weights.max()
        error = (by_episode @ by_episode * episodes / (episodes - 1)) ** 0.5 if episodes > 1 else math.inf
        return LifeTable(float(earned[0]), float(error), float(episodes), float(survival[ages]))

    @property
    def has_whole_episodes(self) -> bool:
        return self.life_table.unfinished <= UNFINISHED

    def by_episodes(self, prize: float) -> Estimate:
        """Returns the mean return. Its error allows for a rare reward of size `prize` that no episode has shown yet."""
        table = self.life_table
        unseen = prize * (1 / max(table.episodes, 1) + table.unfinished * self.has_whole_episodes)
        return Estimate.of(table.score, math.hypot(table.error, unseen), table.episodes)

    def by_rate(self, prize: float) -> Estimate:
        """Returns the reward per episode, as if each step also ended the episode with probability 1 / RATE_HORIZON."""
        if not len(self):
            return Estimate(0.0, math.inf)
        length = max(budgets.STRETCH, len(self) // PIECES)
        piece = (self.age - self.age.min()) // length
        pieces = (self.episode - self.episode.min()) * (piece.max() + 1) + piece
        rewards, lives = np.bincount(pieces, self.reward), np.bincount(pieces, self.terminal + 1 / RATE_HORIZON)
        rate = float(rewards.sum() / lives.sum())
        error = math.hypot(float(np.linalg.norm(rewards - rate * lives)), prize) / lives.sum()
        return Estimate.of(rate, float(error), np.count_nonzero(lives))
