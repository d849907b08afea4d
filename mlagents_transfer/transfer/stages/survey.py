"""Random play before the plan, for when only the game's data can tell what has changed."""

from mlagents_transfer.experience.chunk import Actor
from mlagents_transfer.scoring import budgets
from mlagents_transfer.scoring.turns import Shares
from mlagents_transfer.transfer.stages.stage import Stage


class Survey(Stage):
    """Nothing is trained or saved meanwhile. It goes on to its next budget if the planner is not sure yet."""

    name = "survey"

    def begin(self) -> None:
        self._budgets = list(budgets.SURVEY_LOOKS)

    def shares(self) -> Shares:
        return {Actor.SURVEY: 1.0}

    def advance(self, final: bool) -> bool:
        assert self.run.recording is not None
        is_due = final or self.run.recording.holds(self._budgets[0])
        if is_due and len(self._budgets) > 1:
            del self._budgets[0]
        return is_due
