"""A play-off between the policy and random play. It answers one question: is the agent still skilled?"""

import math
from dataclasses import asdict, dataclass
from enum import Enum, auto
from typing import Any

from mlagents_transfer.experience.chunk import Actor
from mlagents_transfer.experience.rollout import Rollout
from mlagents_transfer.figures import figure
from mlagents_transfer.scoring import budgets
from mlagents_transfer.scoring.estimate import Answer, Estimate
from mlagents_transfer.scoring.evaluator import Comparison, Evaluator
from mlagents_transfer.scoring.play_off import PlayOff
from mlagents_transfer.transfer.guarding.model_check import ModelCheck
from mlagents_transfer.transfer.guarding.source_scores import SourceScores

RANDOM_SHARE = 0.5  # of the steps, where there is doubt
ENOUGH_RANDOM = 600  # steps, for the world model's check
FEWEST_EVENTS = 20  # unusual rewards in random play. In a harder game, a source without skill may have been on its way.
# These are shares of the source's gain over random play.
AS_BEFORE = 0.6
SKILLED = 0.25  # With about half of its gain left, a source learnt on faster than fresh weights that imitated it.


class Outcome(Enum):
    WAIT = auto()  # not known yet: the source is kept, and the guard goes on watching
    SKILLED = auto()  # also where it is never known
    LOST = auto()


@dataclass(frozen=True)
class Verdict:
    outcome: Outcome
    why: str = ""  # empty when there is nothing to tell
    has_other_scale: bool = False  # whether today's scores cannot be held against those of the source's own run
    beats_random: bool = False  # whether a lost source is still worth imitating
    may_misread: bool = False  # whether the game moves so unlike the source's that its sensors may have changed


class Guard:
    """An agent that scores as its source used to passes. Any other is held against random play in today's game."""

    def __init__(
        self, evaluator: Evaluator, probe: Rollout, record: SourceScores | None, model_check: ModelCheck | None = None
    ) -> None:
        self.record, self.play_off = record, PlayOff(evaluator, budgets.GUARD_FIRST_LOOK)
        self._evaluator, self._probe, self._model_check = evaluator, probe, model_check
        self.has_doubts = self._has_told = False
        self.has_lost_score = False  # whether it seems to have far less than the source had, in today's units

    @property
    def is_pressing(self) -> bool:
        """Whether its verdict is worth waiting for: it has only just begun, or it doubts the source."""
        return self.has_doubts or not self._has_told

    def verdict(self) -> Verdict | None:
        """None while the evidence is too thin."""
        if not self.play_off.is_look_due():
            return None
        verdict = self._look()
        if verdict is None and not self._has_told and self._has_played(budgets.GUARD_NOTICE):
            self._has_told = True
            return Verdict(Outcome.WAIT, "whether the old model helps is not known yet, as too few episodes have ended")
        return verdict

    def _has_played(self, budget: budgets.Budget) -> bool:
        return self.play_off.played >= budget.steps(self._evaluator.agents)

    def _doubt(self) -> None:
        if not self.has_doubts:
            self.has_doubts = True
            self.play_off.invite(Actor.PROBE, RANDOM_SHARE, budgets.GUARD_RANDOM)

    @property
    def _is_spent(self) -> bool:
        return self.has_doubts and not self.play_off.shares

    def _look(self) -> Verdict | None:
        alone = self.play_off.compare()
        baseline = self.record and self.record.baseline(alone.basis)
        kept = (alone.scores[0] - Estimate(baseline.random)) / baseline.gain if baseline else None
        if is_as_before := kept and AS_BEFORE <= kept.value <= 1 / AS_BEFORE:
            if self._has_played(budgets.GUARD_PASS):
                return Verdict(Outcome.SKILLED)
            if not self.has_doubts:
                return None

        factor = self.record.reward_factor(self._probe) if self.record else None
        both = self.play_off.compare(Actor.PROBE, prize=(factor or 1) * self.record.prize if self.record else 0.0)
        baseline = self.record and self.record.baseline(both.basis)
        share = both.lead / ((factor or 1) * baseline.gain) if baseline else None
        side = share.side_of(SKILLED, SKILLED) if share else Answer.UNKNOWN
        best_guess = share if share and math.isfinite(share.error) else kept and kept / (factor or 1)
        is_low = best_guess is not None and best_guess.value + best_guess.error < AS_BEFORE
        self.has_lost_score = is_low and alone.is_whole
        if both.answer() == Answer.BETTER and (side == Answer.BETTER or share is None or factor is None):
            return Verdict(Outcome.SKILLED, has_other_scale=bool(kept and not is_as_before))
        # The opening of an episode may cost what its end pays back. So it is a reason for doubt only if it costs more
        # than random play used to, and never one for dropping the source.
        may_be_chance = kept and AS_BEFORE - kept.error <= kept.value <= 1 / AS_BEFORE + kept.error
        if (alone.is_whole and (self._has_told or not may_be_chance)) or (kept and kept.against(0) == Answer.WORSE):
            self._doubt()
        if not (self.has_doubts and both.is_whole) or self._evaluator.steps[Actor.PROBE] < ENOUGH_RANDOM:
            return None
        # Where the game moves as it did, the agent is weak and not wrong, and learns on far faster than fresh weights.
        if _seems_ahead(both) and self._model_check is not None and self._surprise is None:
            if both.answer() == Answer.BETTER:
                return Verdict(Outcome.SKILLED, f"{_scores(both)}. That is far less than it had", has_other_scale=True)
            if not self._is_spent:
                return None
        return self._judge(both, side == Answer.WORSE or self._never_had_skill(both), self._is_spent)

    def _never_had_skill(self, both: Comparison) -> bool:
        """An agent that seems to have learnt something meanwhile is given the time to show it."""
        if self.record is None or self.record.had_skill or self.play_off.play(Actor.PROBE).events < FEWEST_EVENTS:
            return False
        return both.scores[1].against(both.scores[0].value) != Answer.WORSE

    @property
    def _surprise(self) -> str | None:
        return self._model_check.surprise(self._probe) if self._model_check else None

    def _judge(self, both: Comparison, lacks_skill: bool, is_spent: bool) -> Verdict | None:
        answer = both.answer()
        scores = _scores(both)
        if answer == Answer.WORSE or (lacks_skill and not both.is_tie):
            why = f"{scores}, and {surprise}" if (surprise := self._surprise) else scores
            return Verdict(Outcome.LOST, why, beats_random=_seems_ahead(both), may_misread=surprise is not None)
        return Verdict(Outcome.SKILLED, f"whether the old model helps is not known: {scores}") if is_spent else None

    def state(self) -> dict[str, Any]:
        return {"record": self.record and {**asdict(self.record), "rewards": None}}


def _seems_ahead(both: Comparison) -> bool:
    return both.lead.value > both.lead.error


def _scores(both: Comparison) -> str:
    return "the agent scores {} where random play scores {}".format(*(figure(each.value) for each in both.scores))


class SelfPlayGuard(Guard):
    """The opponent stays the same until the verdict, and is the source if that can still play. The source scores the
    same against itself whether or not it has kept its skill, so what tells is how much worse random play fares."""

    def _look(self) -> Verdict | None:
        self._doubt()
        both = self.play_off.compare(Actor.PROBE)
        if not both.is_whole:
            return None
        if both.answer() == Answer.BETTER:
            level, worse = (each.value for each in both.scores)
            return Verdict(Outcome.SKILLED, f"against one opponent, it scores {level:.2f} and random play {worse:.2f}")
        # Nothing records that the source ever beat random play, so a small lead alone shows no loss.
        is_weak = self.has_lost_score = both.share_of_prize.side_of(SKILLED, SKILLED) == Answer.WORSE
        return self._judge(both, is_weak and self._surprise is not None, self._is_spent or is_weak and not both.is_tie)
