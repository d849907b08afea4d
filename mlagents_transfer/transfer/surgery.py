"""surgery: every old sensor is still there, so the agent carries on as it was."""

from mlagents_transfer.transfer.method import ACTING_PARTS, Method

SETTLING_STEPS = 2000


class Surgery(Method):
    summary = "old weights move to their new places, and new inputs start at zero weight"
    automatic = True
    needs = ("encoder", "policy")
    loads = ("encoder", "action", "model", "policy", "value")

    def may_train(self) -> frozenset[str]:
        # The critic has yet to see this game's play. Until it has, what it says would only harm a skilled policy.
        parts = super().may_train()
        return parts - ACTING_PARTS if self.steps < SETTLING_STEPS else parts
