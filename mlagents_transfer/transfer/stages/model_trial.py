"""Ordinary training beside a frozen world model, which is judged once by its error."""

from mlagents_transfer.experience.chunk import Chunk
from mlagents_transfer.transfer.guard import Outcome, Verdict
from mlagents_transfer.transfer.stages.training import Training

JUDGED_AT = 15_000  # steps. A new encoder takes about this long to fit a model that suits the game.


class ModelTrial(Training):
    """No policy came from the source, so the score cannot tell whether the source helps."""

    name = "model_trial"

    def observe(self, chunk: Chunk) -> None:
        run, error = self.run, self.run.model_error.error or 0
        if run.steps < JUDGED_AT <= run.steps + len(chunk) and "forward" not in run.plan.trainable and error > 1:
            why = f"the old model predicts this game worse than one that expects nothing to move (error {error:.2f})"
            run.method.verdict = Verdict(Outcome.DROP, why)
