"""A little random play before the plan, for when only the game's data can tell what changed."""

import numpy as np

from mlagents_transfer.experience.chunk import Actor
from mlagents_transfer.transfer.evaluation import budgets
from mlagents_transfer.transfer.matching.survey.recording import Recording
from mlagents_transfer.transfer.method import Decisions, Method


class Survey(Method):
    """Stands in for the method until there is a plan. Nothing is trained or saved meanwhile."""

    def begin(self, recording: Recording) -> None:
        self.recording = recording
        self._looks = list(budgets.SURVEY_LOOKS)

    @property
    def is_checked(self) -> bool:
        return False

    @property
    def is_due(self) -> bool:
        return self.recording is not None and self.recording.holds(self._looks[0])

    @property
    def can_go_on(self) -> bool:
        return len(self._looks) > 1

    def go_on(self) -> None:
        del self._looks[0]

    def act(self, decisions: Decisions) -> None:
        self._play_at_random(decisions, np.arange(len(decisions.agents)), Actor.SURVEY)
        self._record(decisions)
