"""Plays the source beside random play, and answers one question: has it lost its score in the changed game?"""

from dataclasses import asdict, dataclass
from enum import Enum, auto
from typing import Any

from mlagents_transfer.experience.chunk import Actor
from mlagents_transfer.experience.rollout import Rollout
from mlagents_transfer.scoring import budgets
from mlagents_transfer.scoring.estimate import Answer, Estimate
from mlagents_transfer.scoring.evaluator import Comparison, Evaluator, compare
from mlagents_transfer.scoring.play import Play
from mlagents_transfer.transfer.guarding.model_check import ModelCheck
from mlagents_transfer.transfer.guarding.source_scores import SourceScores

ENOUGH_RANDOM = 600  # steps, for the world model's check
LOOK_GROWTH = 1.1  # The evidence grows by this factor between two looks, as each look risks a false verdict.
AS_BEFORE, USEFUL = (0.6, 1.6), 0.5  # shares of the source's gain over random play
WORTH_KEEPING = 0.25  # With about half of its gain left, a source learnt on faster than fresh weights that imitated it.


class Outcome(Enum):
    WAIT = auto()  # not known yet: the source is kept, and the guard goes on watching
    KEEP = auto()  # also where it is never known
    LOST = auto()


@dataclass(frozen=True)
class Verdict:
    outcome: Outcome
    why: str = ""  # empty when there is nothing to tell
    has_other_scale: bool = False  # whether today's scores cannot be held against those of the source's own run
    is_unskilled: bool = False  # whether it had no skill to lose. Its age would only slow the agent's learning.
    score_left: float | None = None  # of a lost source that still beats random play, and so is worth imitating
    may_misread: bool = False  # whether the game moves so unlike the source's that its sensors may have changed


class Guard:
    """A source that scores as it used to passes. Any other is compared with random play under today's rewards."""

    def __init__(self, probe: Rollout, record: SourceScores | None, model_check: ModelCheck | None) -> None:
        self.record, self._model_check, self._probe = record, model_check, probe
        self.wants_random_play = False
        self._next_look = 0.0
        self._has_told = False

    @property
    def is_pressing(self) -> bool:
        """Whether its verdict is worth waiting for: it has only just begun, or it doubts the source."""
        return self.wants_random_play or not self._has_told

    def verdict(self, evaluator: Evaluator, player: Actor = Actor.POLICY) -> Verdict | None:
        """None while the evidence is too thin. The play of `player` is what shows the source's skill."""
        steps, agents = evaluator.steps.total(), evaluator.agents
        if steps < self._next_look or _played(evaluator) < budgets.GUARD_FIRST_LOOK.steps(agents):
            return None
        self._next_look = LOOK_GROWTH * steps
        verdict = self._look(evaluator, evaluator.play(player), evaluator.play(Actor.PROBE))
        if verdict is None and not self._has_told and steps >= budgets.GUARD_NOTICE.steps(agents):
            self._has_told = True
            return Verdict(Outcome.WAIT, "whether the old model helps is not known yet, as too few episodes have ended")
        return verdict

    def _look(self, evaluator: Evaluator, own: Play, random: Play) -> Verdict | None:
        alone, model_check = compare(own), self._model_check
        baseline = self.record and self.record.baseline(alone.basis)
        kept = (alone.scores[0] - Estimate(baseline.random)) / baseline.gain if baseline else None
        if is_as_before := kept and AS_BEFORE[0] <= kept.value <= AS_BEFORE[1]:
            if _played(evaluator) >= budgets.GUARD_PASS.steps(evaluator.agents):
                return Verdict(Outcome.KEEP)
            if not self.wants_random_play:
                return None

        factor = model_check.reward_factor(self._probe) if model_check else 1.0
        both = compare(own, random, prize=factor * self.record.prize if self.record else 0.0)
        baseline = self.record and self.record.baseline(both.basis)
        share = both.lead / (factor * baseline.gain) if baseline else None
        if both.answer() == Answer.BETTER and (share is None or model_check is None or share.value >= WORTH_KEEPING):
            return Verdict(Outcome.KEEP, has_other_scale=bool(kept and not is_as_before))
        # The opening of an episode may cost what its end pays back. So it is a reason for doubt only if it costs more
        # than random play used to, and never one for a verdict.
        may_be_chance = kept and AS_BEFORE[0] - kept.error <= kept.value <= AS_BEFORE[1] + kept.error
        self.wants_random_play |= alone.is_whole and (self._has_told or not may_be_chance)
        self.wants_random_play |= kept is not None and kept.against(0) == Answer.WORSE
        if not (self.wants_random_play and both.is_whole) or len(random) < ENOUGH_RANDOM:
            return None
        episodes = max(random.ended.sum(), len(random) / budgets.STRETCH * own.is_endless)
        is_spent = episodes >= budgets.GUARD_EPISODES or len(random) >= budgets.GUARD_RANDOM.steps(evaluator.agents)
        return self._judge(both, share is not None and share.against(USEFUL) == Answer.WORSE, is_spent)

    @property
    def _surprise(self) -> str | None:
        return self._model_check.surprise(self._probe) if self._model_check else None

    def _judge(self, both: Comparison, lacks_its_gain: bool, is_spent: bool) -> Verdict | None:
        answer = both.answer()
        scores = "the old model scores {:.3g} where random play scores {:.3g}".format(*(s.value for s in both.scores))
        if answer == Answer.WORSE or (lacks_its_gain and not both.is_tie):
            surprise, score_left = self._surprise, both.scores[0].value if answer == Answer.BETTER else None
            why = f"{scores}, and {surprise}" if surprise else scores
            return Verdict(Outcome.LOST, why, score_left=score_left, may_misread=surprise is not None)
        if answer == Answer.UNKNOWN and self.record is not None and not self.record.had_skill:
            # Its weights stay, since it may have been on its way in a hard game.
            return Verdict(Outcome.KEEP, f"{scores}, and it was no better in its own run", is_unskilled=True)
        if not is_spent:
            return None
        if answer == Answer.BETTER:
            return Verdict(Outcome.KEEP, has_other_scale=True)
        return Verdict(Outcome.KEEP, f"whether the old model helps is not known: {scores}")

    def state(self) -> dict[str, Any]:
        return {"record": self.record and asdict(self.record)}


def _played(evaluator: Evaluator) -> int:
    return evaluator.steps.total() - evaluator.steps[Actor.PROBE]


class RivalGuard(Guard):
    """For self-play, where the source is the opponent until the verdict. The source scores the same against itself
    whether or not it has kept its skill, so what tells is how much worse random play fares against it."""

    def _look(self, evaluator: Evaluator, own: Play, random: Play) -> Verdict | None:
        self.wants_random_play = True
        both = compare(own, random)
        is_spent = random.life_table.episodes >= budgets.GUARD_EPISODES
        is_spent |= len(random) >= budgets.GUARD_RANDOM.steps(evaluator.agents)
        if not (both.is_whole or is_spent):
            return None
        if both.answer() == Answer.BETTER:
            level, worse = (each.value for each in both.scores)
            return Verdict(Outcome.KEEP, f"against the old model, it scores {level:.2f} and random play {worse:.2f}")
        # Nothing records that the source ever beat random play, so a small lead alone shows no loss.
        is_weak = share_of_a_win(both, own, random).against(USEFUL) == Answer.WORSE
        return self._judge(both, is_weak and self._surprise is not None, is_spent or is_weak and not both.is_tie)


def share_of_a_win(both: Comparison, *plays: Play) -> Estimate:
    """Returns the lead in units of the largest reward, which under self-play is what a win pays."""
    return both.lead / max(play.prize for play in plays)
