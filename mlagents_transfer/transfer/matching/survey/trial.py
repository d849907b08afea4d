"""The play-off between maps: the old model plays under each, side by side, until it is known which has its score."""

from collections.abc import Sequence

import numpy as np

from mlagents_transfer.experience.chunk import Actor
from mlagents_transfer.scoring import budgets
from mlagents_transfer.scoring.estimate import Answer, Estimate
from mlagents_transfer.scoring.evaluator import Evaluator, compare
from mlagents_transfer.scoring.play import Play
from mlagents_transfer.scoring.turns import Shares
from mlagents_transfer.transfer.guarding.guard import SKILLED
from mlagents_transfer.transfer.guarding.source_scores import SourceScores
from mlagents_transfer.transfer.matching.survey.candidate import Candidate
from mlagents_transfer.transfer.matching.survey.orders import CUT, NEXT_IN_LINE, PLAUSIBLE, REFUTED
from mlagents_transfer.transfer.matching.survey.traits import TIE_BREAK

SEATS = 4  # that play at once
PATIENCE = 3  # The favourite may play so many times as long as the others, until it is known whether it has its score.
HAS_SCORE, TOLERANCE = 0.75, 0.35  # as shares of the source's gain over random play
WORTH_A_CHANGE = 0.5  # A map that the data speak against must have this share. With less, it is only the least bad.
PLAY_WEIGHT = 1 / 5  # A map that is 2.7 standard errors behind is as unlikely as PLAUSIBLE allows.


class Trial:
    """Maps go by their number, and the first is the one that the statistics favour."""

    def __init__(
        self, maps: Sequence[Candidate], evaluator: Evaluator, record: SourceScores | None, units: float
    ) -> None:
        """`units` is the factor by which the size of the rewards has changed."""
        self._costs = [each.cost for each in maps]
        self._evaluator, self._record, self._units = evaluator, record, units
        self._looked_at = evaluator.steps.total()
        self.contenders = [number for number, each in enumerate(maps) if each.cost <= PLAUSIBLE]  # the favourite first
        self.seated = self.contenders[:SEATS]
        self._lacking = [number for number in self.contenders if maps[number].lacks_values]

    @property
    def shares(self) -> Shares:
        return {Actor.CANDIDATE + number: 1 / len(self.seated) for number in self.seated}

    @property
    def tried(self) -> int:
        return sum(bool(self._evaluator.steps[Actor.CANDIDATE + number]) for number in range(len(self._costs)))

    def is_over(self) -> bool:
        evaluator = self._evaluator
        if evaluator.steps.total() - self._looked_at < budgets.TRIAL_LOOK.steps(evaluator.agents):
            return False
        self._looked_at, plays = evaluator.steps.total(), self._plays()
        if not any(map(len, plays)):
            return False
        self.contenders = self._contenders(plays)
        self.seated = self._next_players(plays)
        return not self.seated

    def _contenders(self, plays: list[Play]) -> list[int]:
        """Weighs what the statistics have against each map, up to a limit, with how far it is behind in play."""
        behind = self._standard_errors_behind(plays)
        # A map that fails stops playing, and so may never be far behind by its error. Yet it loses to one that works.
        failure = REFUTED * any(self._seems_to_have(play, HAS_SCORE) for play in plays)
        doubts = {
            number: min(cost, NEXT_IN_LINE) + PLAY_WEIGHT * behind[number] ** 2 + failure * self._fails(plays[number])
            for number, cost in enumerate(self._costs)
            if cost <= PLAUSIBLE or self._seems_to_have(plays[number], WORTH_A_CHANGE)
        }
        ranked = sorted(doubts, key=doubts.__getitem__)
        # Of many maps, one has a lucky start, or happens to suit a game that has become harder. So the data's favourite
        # gives way for sure only if it fails outright, and then only to a map that is next in line.
        cost = self._costs[ranked[0]]
        stays = [0] * (cost > (NEXT_IN_LINE + TIE_BREAK if self._fails(plays[0]) else PLAUSIBLE))
        # Only the data can refute a map that lacks old values, since the old model may well have needed those.
        stays += [each for each in self._lacking if self._costs[each] < cost + CUT]
        return [each for each in ranked if doubts[each] <= doubts[ranked[0]] + PLAUSIBLE or each in stays]

    def _next_players(self, plays: list[Play]) -> list[int]:
        """The contenders play on, even one that is alone and has its score, since any map may begin an episode well.
        The other maps join them once the favourite seems to lack its old score.
        """
        (favourite, *rivals), verdicts = self.contenders, list(map(self._has_score, plays))
        if verdicts[favourite] == Answer.UNKNOWN and self._record and not self._is_spent(plays[favourite], PATIENCE):
            return sorted([favourite, *(each for each in rivals if not self._is_spent(plays[each]))][:SEATS])
        wanted = set(self.contenders)
        if self._record and not self._seems_to_have(plays[favourite], HAS_SCORE):
            wanted.update(number for number, verdict in enumerate(verdicts) if verdict != Answer.WORSE)
            # The best so far plays its turn out in any case, since it may only have had a slow start.
            shares = [kept.value if (kept := self._kept(play)) else -np.inf for play in plays]
            wanted.add(int(np.argmax(shares)))
        waiting = [number for number in sorted(wanted) if not self._is_spent(plays[number])]
        # Those that are seated stay, or else none would get far into an episode.
        return sorted(sorted(waiting, key=lambda number: number not in self.seated)[:SEATS])

    def prefer(self, number: int) -> None:
        """Makes this map the favourite, if it is a contender and seems to have the old score."""
        if number in self.contenders and self._seems_to_have(self._plays()[number], HAS_SCORE):
            self.contenders.sort(key=lambda each: each != number)

    @property
    def kept(self) -> float | None:
        """The share of its old gain that the old model has under the favourite, where that is known."""
        kept = self._kept(self._plays()[self.contenders[0]])
        return None if kept is None else max(kept.value, 0.0)

    @property
    def has_score(self) -> bool:
        return self._has_score(self._plays()[self.contenders[0]]) == Answer.BETTER

    def _plays(self) -> list[Play]:
        """Leaves out the failures of episodes that another player began, since those may be its doing."""
        plays = [self._evaluator.play(Actor.CANDIDATE + number) for number in range(len(self._costs))]
        return [play.where(~np.isin(play.episode, play.episode[play.terminal & ~play.is_own])) for play in plays]

    def _standard_errors_behind(self, plays: list[Play]) -> list[float]:
        """A map that fails is no yardstick, however much worse another fares."""
        played = [play for play in plays if len(play) and not self._fails(play)]
        leads = [[compare(rival, play).lead for rival in played] if len(play) else [] for play in plays]
        return [
            max((each.value / each.error for each in own if each.value > 0 < each.error), default=0.0) for own in leads
        ]

    def _kept(self, play: Play) -> Estimate | None:
        if self._record is None or not len(play):
            return None
        alone = compare(play, prize=self._units * self._record.prize)
        baseline = self._record.baseline(alone.basis)
        return (alone.scores[0] / self._units - Estimate(baseline.random)) / baseline.gain if baseline else None

    def _seems_to_have(self, play: Play, share: float) -> bool:
        return (kept := self._kept(play)) is not None and kept.value >= share

    def _has_score(self, play: Play) -> Answer:
        side = kept.side_of(HAS_SCORE, TOLERANCE) if (kept := self._kept(play)) else Answer.UNKNOWN
        return Answer.UNKNOWN if side == Answer.WORSE and not _has_shown_rewards(play) else side

    def _fails(self, play: Play) -> bool:
        kept = self._kept(play)
        return _has_shown_rewards(play) and kept is not None and kept.side_of(SKILLED, SKILLED) == Answer.WORSE

    def _is_spent(self, play: Play, times: int = 1) -> bool:
        has_shown = _has_shown_rewards(play) or self._has_score(play) == Answer.BETTER
        return self._fails(play) or (
            has_shown and len(play) >= times * budgets.TRIAL_PLAY.steps(self._evaluator.agents)
        )


def _has_shown_rewards(play: Play) -> bool:
    """A game may pay nothing but at the end of a long episode."""
    fewest = budgets.FEWEST_EPISODES
    return play.has_whole_episodes or play.events >= fewest or len(play) >= fewest * budgets.LONGEST_EPISODE
