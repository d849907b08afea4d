"""The policy rests while the critic and the world model are fitted to its play."""

from mlagents_transfer.objectives.mode import TrainingMode
from mlagents_transfer.transfer.evaluation import budgets
from mlagents_transfer.transfer.stages.stage import Stage


class WarmUp(Stage):
    """Until the critic has seen this policy play this game, its advantages would only harm a skill."""

    name = "warm_up"

    def mode(self) -> TrainingMode:
        return self.warm_up_mode()

    def advance(self, final: bool) -> bool:
        run = self.run
        if run.trades_score and run.guard is not None and run.guard.is_pressing:
            return False  # Once the policy learns, its score no longer tells what the source was worth.
        return run.steps >= run.unchanged_since + budgets.WARM_UP.steps(run.evaluator.agents)
