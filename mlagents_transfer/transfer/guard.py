"""Watches a source's first play in the changed game, and says when the source does not help."""

from dataclasses import asdict, dataclass
from enum import Enum, auto
from typing import Any

from mlagents_transfer.experience.chunk import Actor, Chunk
from mlagents_transfer.experience.rollout import Rollout
from mlagents_transfer.networks.graph import Graph
from mlagents_transfer.transfer.evaluation import budgets
from mlagents_transfer.transfer.evaluation.estimate import Answer, Estimate
from mlagents_transfer.transfer.evaluation.evaluator import Comparison, Evaluator, compare
from mlagents_transfer.transfer.evaluation.model_check import ModelCheck
from mlagents_transfer.transfer.evaluation.play import Play
from mlagents_transfer.transfer.evaluation.source_scores import SourceScores

KEPT_STEPS, ENOUGH_RANDOM = 1500, 600  # steps of the source's play and of random play, for the world model's checks
LOOK_GROWTH = 1.1  # The evidence grows by this factor between two looks, as each look risks a false verdict.
AS_BEFORE = 0.6, 1.6  # shares of the source's gain over random play
USEFUL, USELESS = 0.5, 0.25


class Outcome(Enum):
    WAIT = auto()  # not known yet: the source is kept, and the guard goes on watching
    UNDECIDED = auto()  # the same, but the guard gives up
    KEEP = auto()
    RELEASE = auto()  # from the anchor
    REALIGN = auto()
    RELEARN = auto()  # all but the encoder and the forward model
    DROP = auto()


@dataclass(frozen=True)
class Verdict:
    outcome: Outcome
    why: str = ""  # empty when there is nothing to tell


class Guard:
    """A source that scores as it used to passes. Any other is compared with random play under today's rewards."""

    def __init__(
        self, graph: Graph, probe: Rollout, record: SourceScores | None, model_check: ModelCheck | None
    ) -> None:
        self.record, self._model_check, self._probe = record, model_check, probe
        self.wants_random_play = False
        self._play = Rollout(graph.blueprint.spec, graph.blueprint.sizes.memory_size, 1)
        self._player = Actor.POLICY
        self._next_look = 0.0
        self._has_told = False

    @property
    def is_pressing(self) -> bool:
        """Whether its verdict is worth waiting for: it has only just begun, or it doubts the source."""
        return self.wants_random_play or not self._has_told

    def observe(self, chunk: Chunk, player: Actor) -> None:
        self._player = player
        if self._model_check is not None and self._play.steps < KEPT_STEPS:
            for stretch in chunk.played_by(player):
                self._play.add(stretch)

    def verdict(self, evaluator: Evaluator) -> Verdict | None:
        """None while the evidence is too thin."""
        steps, agents = evaluator.steps.total(), evaluator.agents
        if steps < self._next_look or _played(evaluator) < budgets.GUARD_FIRST_LOOK.steps(agents):
            return None
        self._next_look = LOOK_GROWTH * steps
        verdict = self._look(evaluator)
        if verdict is None and not self._has_told and steps >= budgets.GUARD_NOTICE.steps(agents):
            self._has_told = True
            return Verdict(Outcome.WAIT, "whether the old model helps is not known yet, as too few episodes have ended")
        return verdict

    def _look(self, evaluator: Evaluator) -> Verdict | None:
        own, random, model_check = evaluator.play(self._player), evaluator.play(Actor.PROBE), self._model_check
        alone = compare(own)
        baseline = self.record and self.record.baseline(alone.basis)
        kept = (alone.scores[0] - Estimate(baseline.random)) / baseline.gain if baseline else None
        if kept and AS_BEFORE[0] <= kept.value <= AS_BEFORE[1]:
            if _played(evaluator) >= budgets.GUARD_PASS.steps(evaluator.agents):
                surprise = model_check.surprise(self._play, at_random=False) if model_check else None
                return Verdict(Outcome.KEEP, f"{surprise}, but it scores about as it did" if surprise else "")
            if not self.wants_random_play:
                return None

        factor = model_check.reward_factor(self._probe) if model_check else 1.0
        both = compare(own, random, prize=factor * self.record.prize if self.record else 0.0)
        baseline = self.record and self.record.baseline(both.basis)
        share = both.lead / (factor * baseline.gain) if baseline else None
        if both.answer() == Answer.BETTER and (share is None or model_check is None or share.value >= USEFUL):
            return Verdict(Outcome.KEEP)
        # The opening of an episode may cost what its end pays back. Alone, it is no reason to doubt a source.
        contradiction = model_check.contradiction(self._play) if model_check else None
        may_be_chance = kept and AS_BEFORE[0] - kept.error <= kept.value <= AS_BEFORE[1] + kept.error
        is_in_doubt = alone.is_whole and (self._has_told or not may_be_chance)
        self.wants_random_play |= is_in_doubt or contradiction is not None
        if not (self.wants_random_play and (both.is_whole or contradiction)) or len(random) < ENOUGH_RANDOM:
            return None
        episodes = max(random.ended.sum(), len(random) / budgets.STRETCH * own.is_endless)
        is_spent = episodes >= budgets.GUARD_EPISODES or len(random) >= budgets.GUARD_RANDOM.steps(evaluator.agents)
        return self._judge(both, share, contradiction, is_spent)

    def _judge(
        self, both: Comparison, share: Estimate | None, contradiction: str | None, is_spent: bool
    ) -> Verdict | None:
        answer = both.answer()
        scores = "the old model scores {:.3g} where random play scores {:.3g}".format(*(s.value for s in both.scores))
        if answer != Answer.WORSE and self.record is not None and not self.record.had_skill:
            # It has lost nothing, and may have been on its way in a hard game.
            return Verdict(Outcome.RELEASE, f"{scores}, and it was no better in its own run")
        is_useless = share is not None and share.against(USEFUL) == Answer.WORSE and not both.is_tie
        if answer == Answer.UNKNOWN and not is_useless:
            return (
                Verdict(Outcome.UNDECIDED, f"whether the old model helps is not known: {scores}") if is_spent else None
            )
        helps = answer == Answer.BETTER
        if surprise := self._model_check and self._model_check.surprise(self._probe, at_random=True):
            is_of_use = helps and (share is None or share.value >= USELESS)
            return Verdict(Outcome.RELEASE if is_of_use else Outcome.REALIGN, f"{scores}, and {surprise}")
        if helps:
            return Verdict(Outcome.KEEP)
        if contradiction:
            return Verdict(Outcome.RELEARN, f"{scores}, and {contradiction}")
        return Verdict(Outcome.DROP, scores)

    def state(self) -> dict[str, Any]:
        return {"record": self.record and asdict(self.record)}


def _played(evaluator: Evaluator) -> int:
    return evaluator.steps.total() - evaluator.steps[Actor.PROBE]


class RivalGuard(Guard):
    """For self-play, where the source is the opponent until the verdict. The source scores the same against itself
    whether or not it has kept its skill, so what tells is how much worse random play fares against it."""

    def _look(self, evaluator: Evaluator) -> Verdict | None:
        self.wants_random_play = True
        own, random = evaluator.play(self._player), evaluator.play(Actor.PROBE)
        both = compare(own, random)
        is_spent = random.life_table.episodes >= budgets.GUARD_EPISODES
        is_spent |= len(random) >= budgets.GUARD_RANDOM.steps(evaluator.agents)
        if not (both.is_whole or is_spent):
            return None
        if both.answer() == Answer.BETTER:
            level, worse = (each.value for each in both.scores)
            return Verdict(Outcome.KEEP, f"against the old model, it scores {level:.2f} and random play {worse:.2f}")
        contradiction = self._model_check.contradiction(self._play) if self._model_check else None
        verdict = self._judge(both, share_of_a_win(both, own, random), contradiction, is_spent)
        # Nothing records that the source ever beat random play, so it may have lost nothing.
        is_only_weak = verdict and verdict.outcome == Outcome.DROP and both.answer() != Answer.WORSE
        return Verdict(Outcome.RELEASE, verdict.why) if verdict and is_only_weak else verdict


def share_of_a_win(both: Comparison, *plays: Play) -> Estimate:
    """Returns the lead in units of the largest reward, which under self-play is what a win pays."""
    return both.lead / max(play.prize for play in plays)


class ModelGuard(Guard):
    """For a run that does not train on the game's rewards. It goes by the world model alone."""

    def verdict(self, evaluator: Evaluator) -> Verdict | None:
        if evaluator.steps[self._player] < budgets.GUARD_PASS.steps(evaluator.agents):
            return None
        surprise = self._model_check and self._model_check.surprise(self._play, at_random=False)
        return Verdict(Outcome.RELEASE, surprise) if surprise else Verdict(Outcome.KEEP)

    def state(self) -> dict[str, Any]:
        return {}
