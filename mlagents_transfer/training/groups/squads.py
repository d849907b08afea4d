"""Follows which agents play together, since ML-Agents tells a trainer a step's team-mates but not its group."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

WHOLE_FLOATS = 2**24  # The numbers travel through ML-Agents as 32-bit floats, which count no higher.

Group = tuple[int, int]  # the copy of the game, and Unity's id


@dataclass
class _Squad:
    group: Group
    number: int
    founders: set[str] = field(default_factory=set)

    @property
    def key(self) -> str:
        return f"squad {self.number}"


class Squads:
    """A squad is a group for the length of one episode. It plays at random, or for a teacher, only as a whole, since
    its members' scores depend on each other.

    Agents that are spawned later join it. It ends when those that it began with have, as some groups never empty.
    """

    def __init__(self) -> None:
        self._by_group: dict[Group, _Squad] = {}
        self._by_founder: dict[str, _Squad] = {}
        self._founded = self._moment = 0

    def muster(self, agents: Sequence[str], worker: int, group_ids: Sequence[int]) -> tuple[Sequence[str], np.ndarray]:
        """Returns each agent's key, which is its squad's or else its own, and a row of its squad's number and the
        moment. An agent without a group has the number 0."""
        notes = np.zeros((len(agents), 2), np.float32)
        if not any(group_ids):
            return agents, notes
        notes[:, 1] = self._moment = (self._moment + 1) % WHOLE_FLOATS
        keys, new = list(agents), set()
        for row in np.flatnonzero(group_ids).tolist():
            agent, group = agents[row], (worker, int(group_ids[row]))
            if (squad := self._by_founder.get(agent) or self._by_group.get(group)) is None:
                self._founded = self._founded % WHOLE_FLOATS + 1
                squad = self._by_group[group] = _Squad(group, self._founded)
                new.add(group)
            if squad.group in new:
                squad.founders.add(agent)
                self._by_founder[agent] = squad
            keys[row], notes[row, 0] = squad.key, squad.number
        return keys, notes

    def leave(self, agent: str) -> str | None:
        """Returns the key whose episode ends with this agent's, if any."""
        if (squad := self._by_founder.pop(agent, None)) is None:
            return agent
        squad.founders.remove(agent)
        return None if squad.founders else self._by_group.pop(squad.group).key
