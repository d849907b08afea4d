"""The play-off: other players take turns beside the policy in the live game, until their scores are known."""

from mlagents_transfer.experience.chunk import Actor, Player
from mlagents_transfer.scoring import budgets
from mlagents_transfer.scoring.budgets import Budget
from mlagents_transfer.scoring.evaluator import Comparison, Evaluator, compare
from mlagents_transfer.scoring.play import Play
from mlagents_transfer.scoring.turns import Shares

LOOK_GROWTH = 1.1  # The evidence grows by this factor between two looks, as each look risks a false answer.


def few_agents(share: float, evaluator: Evaluator) -> float:
    """Limits a player's share, so that its steps reach deep into episodes even where there are many agents."""
    return min(share, budgets.MOST_RIVAL_AGENTS / evaluator.agents)


class PlayOff:
    """The policy's own play is free. Its rivals do not learn, so all that they have ever played in this run counts."""

    def __init__(self, evaluator: Evaluator, first_look: Budget) -> None:
        self._evaluator, self._first_look = evaluator, first_look
        self._rivals: dict[Actor, tuple[float, budgets.Limit]] = {}
        self.restart()

    def invite(self, rival: Actor, share: float, limit: budgets.Limit) -> None:
        """The rival gets this share of the steps, until it has reached its limit."""
        self._rivals[rival] = share, limit

    @property
    def shares(self) -> Shares:
        return {rival: few_agents(share, self._evaluator) for rival, (share, _) in self._rivals.items()}

    def restart(self) -> None:
        """Leaves the policy's play so far out, since that was of other weights."""
        self._since, self._looked_at = self._evaluator.steps.copy(), 0

    @property
    def played(self) -> int:
        return self._evaluator.steps[Actor.POLICY] - self._since[Actor.POLICY]

    def is_look_due(self) -> bool:
        """At each look, the rivals that have reached their limits leave."""
        evaluator = self._evaluator
        steps = evaluator.steps.total() - self._since.total()
        if self.played < self._first_look.steps(evaluator.agents) or steps < LOOK_GROWTH * self._looked_at:
            return False
        self._looked_at = steps
        self._rivals = {rival: each for rival, each in self._rivals.items() if not self.is_spent(rival, each[1])}
        return True

    def is_spent(self, rival: Player, limit: budgets.Limit) -> bool:
        play = self.play(rival)
        if self._evaluator.is_endless:
            return len(play) >= min(limit.episodes * budgets.STRETCH, limit.steps)
        return play.has_whole_episodes and (play.life_table.episodes >= limit.episodes or len(play) >= limit.steps)

    def play(self, player: Player) -> Play:
        return self._evaluator.play(player, since=self._since[player] if player == Actor.POLICY else 0)

    def compare(self, *rivals: Actor, prize: float = 0.0) -> Comparison:
        """The policy's score comes first."""
        return compare(*map(self.play, (Actor.POLICY, *rivals)), prize=prize)
