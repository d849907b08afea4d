"""Shares a game's agents out among the policy and other players."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from mlagents_transfer.experience.chunk import Actor, Player
from mlagents_transfer.scoring.budgets import LONGEST_EPISODE, STRETCH

Shares = Mapping[Player, float]  # of the steps, for each player but the policy, which has the rest

ENDLESS_TURN = 1000  # decisions


class Turns:
    """A turn lasts an episode, so that each return belongs to one player. On a single agent, the players alternate."""

    def __init__(self) -> None:
        self._shares: Shares = {}
        self._players: dict[str, Player] = {}  # oldest turn first
        self._ages: Counter[str] = Counter()
        self._owed: dict[Player, float] = defaultdict(float)  # the steps that each player is behind its share

    def choose(self, squads: Sequence[str], shares: Shares, is_endless: bool = False) -> np.ndarray:
        """Returns the player of each agent. Team-mates come under one key, and take their turns as one."""
        distinct, shares = list(dict.fromkeys(squads)), {player: share for player, share in shares.items() if share}
        if shares != self._shares:
            self._share_anew(shares)
        for squad in distinct if shares else ():
            if self._ages[squad] >= (ENDLESS_TURN if is_endless else LONGEST_EPISODE):
                self.end(squad)
        self._ages.update(distinct)
        if not shares:
            self._players.update(dict.fromkeys(distinct, Actor.POLICY))
            return np.full(len(squads), Actor.POLICY)
        self._begin([squad for squad in distinct if squad not in self._players])
        played = Counter(self._players[squad] for squad in distinct)
        for player, share in shares.items():  # One that has waited for an episode's end does not get all that time.
            self._owed[player] = min(self._owed[player] + share * len(distinct) - played[player], STRETCH)
        return np.array([self._players[squad] for squad in squads])

    def cut_short(self) -> None:
        """Gives every turn that is under way to the policy."""
        self._share_anew({})

    def end(self, squad: str) -> None:
        self._players.pop(squad, None)
        self._ages.pop(squad, None)

    @property
    def _leaves_any(self) -> bool:
        """Whether the policy has a share."""
        return not math.isclose(total := sum(self._shares.values()), 1) and total < 1

    def _begin(self, squads: Sequence[str]) -> None:
        count, busy = len(self._players) + len(squads), Counter(self._players.values() if squads else ())
        for squad in squads:
            turns_due = {
                player: share * count - busy[player] + self._owed[player] / STRETCH
                for player, share in self._shares.items()
            }
            neediest = max(turns_due, key=turns_due.__getitem__)
            self._players[squad] = Actor.POLICY if turns_due[neediest] < 0.5 and self._leaves_any else neediest
            busy[self._players[squad]] += 1

    def _share_anew(self, shares: Shares) -> None:
        """A player whose share has fallen finishes only its oldest turns. The policy is cut short only without any."""
        fallen = [player for player, was in self._shares.items() if shares.get(player, 0) < was]
        self._shares, count = shares, len(self._players)
        for player in fallen:
            self._owed[player] = 0
            own = [squad for squad, each in self._players.items() if each == player]
            self._players.update(dict.fromkeys(own[round(shares.get(player, 0) * count) :], Actor.POLICY))
        if not self._leaves_any:
            self._players = {squad: player for squad, player in self._players.items() if player != Actor.POLICY}
