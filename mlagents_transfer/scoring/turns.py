"""Assigns each agent to the teacher, the student or the noisy player during distillation, as in DAgger."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from mlagents_transfer.experience.chunk import Actor

# Each player's target share of the steps, before and after the student starts to play.
SHOWING_SHARES = {Actor.TEACHER: 0.5, Actor.PERTURBED: 0.5}
TRYING_SHARES = {Actor.TEACHER: 0.2, Actor.POLICY: 0.4, Actor.PERTURBED: 0.4}
LONGEST_TURN = 1000  # decisions, where episodes may be endless
EXPECTED_TURN = 200  # decisions that a turn in progress is expected to go on for


class Turns:
    """A turn lasts an episode, so that each return belongs to one player. On a single agent, the players alternate."""

    def __init__(self) -> None:
        self._shares = SHOWING_SHARES
        self._players: dict[str, Actor] = {}  # oldest turn first
        self._ages: Counter[str] = Counter()
        self._played: Counter[Actor] = Counter()

    def choose(self, agents: Sequence[str], shares: dict[Actor, float], longest: int = LONGEST_TURN) -> np.ndarray:
        """Team-mates come under one key, and take their turns as one."""
        if shares != self._shares:
            self._share_anew(shares)
        distinct = list(dict.fromkeys(agents))
        for agent in distinct:
            if self._ages[agent] >= longest:
                self.end(agent)
        starting = [agent for agent in distinct if agent not in self._players]
        busy = Counter(self._players.values() if starting else ())
        for agent in starting:
            player = min(
                shares, key=lambda each: (self._played[each] + EXPECTED_TURN * (busy[each] + 0.1)) / shares[each]
            )
            self._players[agent] = player
            busy[player] += 1
        self._ages.update(distinct)
        self._played.update(self._players[agent] for agent in distinct)
        return np.array([self._players[agent] for agent in agents])

    def _share_anew(self, shares: dict[Actor, float]) -> None:
        """Switches to new shares. The teacher finishes its oldest turns, and other agents are reassigned at once."""
        teachers = [agent for agent, player in self._players.items() if player == Actor.TEACHER]
        kept = teachers[: max(1, round(shares[Actor.TEACHER] * len(self._players)))]
        self._shares, self._players, self._played = shares, dict.fromkeys(kept, Actor.TEACHER), Counter()

    def end(self, agent: str) -> None:
        self._players.pop(agent, None)
        self._ages.pop(agent, None)
