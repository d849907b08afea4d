"""Random play before there is a plan."""

from mlagents_transfer.experience.chunk import Actor
from mlagents_transfer.scoring import budgets
from mlagents_transfer.scoring.turns import Shares
from mlagents_transfer.transfer.stages.stage import Stage


class Survey(Stage):
    """Nothing is trained or saved meanwhile."""

    name = "survey"

    def shares(self) -> Shares:
        return {Actor.SURVEY: 1.0}

    def advance(self, final: bool) -> bool:
        assert self.run.recording is not None
        return final or self.run.recording.holds(budgets.OTHERS_CONNECT)
