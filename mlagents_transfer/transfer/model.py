"""model: the method of Sun et al., "Transfer RL across Observation Feature Spaces via Model-Based Regularization"."""

from mlagents_transfer.experience.chunk import Chunk
from mlagents_transfer.transfer.guard import Outcome, Verdict
from mlagents_transfer.transfer.method import Method

JUDGED_AT = 15_000  # steps. A new encoder takes about this long to fit a model that suits the game.


class ModelRegularisation(Method):
    summary = "the source's world model shapes a new encoder, while a new policy learns from scratch"
    needs = ("forward",)
    loads = ("action", "model")
    freezes = ("action", "model")
    attaches_model = True

    def observe(self, chunk: Chunk) -> None:
        """No policy came from the source, so its score tells nothing: the guard has only the model's error."""
        is_due = self.steps < JUDGED_AT <= self.steps + len(chunk)
        super().observe(chunk)
        if is_due and "forward" not in self.trainable and (error := self.foresight.error or 0) > 1:
            why = f"the source's world model foresees less than one that expects nothing to move (error {error:.2f})"
            self.verdict = Verdict(Outcome.DROP, why)
