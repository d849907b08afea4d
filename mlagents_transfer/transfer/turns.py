"""Which agents the teacher plays."""

from collections.abc import Sequence

import numpy as np

TEACHER_SHARE = 0.25  # once the student plays: enough for a score to compare with
LONGEST_TURN = 1000  # decisions, where episodes are longer or endless


class Turns:
    """A turn is an episode, so that its score is one player's."""

    def __init__(self) -> None:
        self.teacher_has_finished = False
        self._ages: dict[str, int] = {}
        self._teachers: dict[str, None] = {}  # oldest first
        self._owed = 0.0  # steps by which the teacher is below its share. With one agent, the two take turns.

    def choose(self, agents: Sequence[str], student_plays: bool) -> np.ndarray:
        """For each agent, whether the teacher acts."""
        for agent in agents:
            if self._ages.get(agent) == LONGEST_TURN:
                self.end(agent)
        starting = [agent for agent in agents if agent not in self._ages]
        self._ages.update({agent: self._ages.get(agent, 0) + 1 for agent in agents})
        if student_plays:
            most = max(1, round(TEACHER_SHARE * len(self._ages)))
            self._teachers = dict.fromkeys([*self._teachers, *(starting if self._owed >= 0 else ())][:most])
        else:
            self._teachers.update(dict.fromkeys(agents))
        chosen = np.array([agent in self._teachers for agent in agents])
        if student_plays:
            self._owed += TEACHER_SHARE * len(agents) - chosen.sum()
        return chosen

    def interrupt(self, agent: str) -> None:
        self._teachers.pop(agent, None)

    def end(self, agent: str) -> None:
        self.teacher_has_finished |= agent in self._teachers
        self._ages.pop(agent, None)
        self.interrupt(agent)
