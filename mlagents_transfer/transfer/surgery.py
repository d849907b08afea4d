"""surgery: the old networks fit, so the agent carries on as it was."""

from typing import Any

from mlagents_envs.logging_util import get_logger

from mlagents_transfer.experience.chunk import Chunk
from mlagents_transfer.transfer.evaluation import budgets
from mlagents_transfer.transfer.evaluation.reward_units import RewardScaleEstimator, change_units
from mlagents_transfer.transfer.method import ACTING_PARTS, Method

logger = get_logger(__name__)


class Surgery(Method):
    summary = "old weights move to their new places, and new inputs start at zero weight"
    automatic = True
    needs = ("encoder", "policy")
    loads = ("encoder", "action", "model", "policy", "value")

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._began = 0  # the step from which the settling counts
        self._skilled = self._is_settling = True
        self.reward_factor: float | None = None  # against the source's, where one was found
        self._gauge: RewardScaleEstimator | None = None
        self._in_old_units: frozenset[str] = frozenset()

    def begin(self, gauge: RewardScaleEstimator | None, loaded: frozenset[str], skilled: bool) -> None:
        """Not called in a run that resumes."""
        self._gauge, self._skilled = gauge, skilled
        self._in_old_units = loaded & self.trainable

    def take_over(self, earlier: Method) -> None:
        super().take_over(earlier)
        self._began = self.steps

    @property
    def warms_up(self) -> bool:
        return self._is_settling

    @property
    def warms_up_on_policy(self) -> bool:
        return True

    @property
    def is_skilled(self) -> bool:
        return self._skilled and not self.is_released

    @property
    def _has_rested(self) -> bool:
        return self.steps >= self._began + budgets.WARM_UP.steps(self.evaluator.agents)

    def observe(self, chunk: Chunk) -> None:
        super().observe(chunk)
        if self._gauge is not None:
            self._gauge.observe(chunk)

    def update(self, final: bool = False) -> None:
        super().update(final)
        gauge, wanted = self._gauge, budgets.REWARD_CHECK.steps(self.evaluator.agents)
        if gauge and self.is_checked and self.steps >= self._began + wanted:
            self._gauge, self.reward_factor = None, gauge.factor()
            if factor := self.reward_factor:
                change_units(self.graph, factor, self._in_old_units)
                self._began = self.steps
                logger.info(
                    f"{self.behavior}, step {self.steps}: its rewards are about {factor:.3g} times the source's. The "
                    "policy is kept, and the value and the reward model are refitted first."
                )
        self._is_settling &= self._gauge is not None or not (self.is_checked and self._has_rested)

    def may_train(self) -> frozenset[str]:
        if self._gauge is not None:  # what learns now would be in neither the old units nor the new
            return frozenset()
        # The critic has yet to see this game's play. Until it has, what it says would only harm a skilled policy.
        parts = super().may_train()
        return parts - ACTING_PARTS if self._is_settling else parts

    def state(self) -> dict[str, Any]:
        return {**super().state(), "began": self._began, "skilled": self._skilled}

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self._began, self._skilled = state.get("began", 0), state.get("skilled", True)
        self._is_settling = not self._has_rested
