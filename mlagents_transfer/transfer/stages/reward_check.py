"""The source's policy plays unchanged, until it is known whether the game's rewards have been rescaled."""

from mlagents_transfer.experience.chunk import Chunk
from mlagents_transfer.networks.graph import Graph
from mlagents_transfer.objectives.mode import TrainingMode
from mlagents_transfer.transfer.evaluation import budgets
from mlagents_transfer.transfer.evaluation.reward_units import RewardScaleEstimator, change_units
from mlagents_transfer.transfer.stages.stage import Stage


class RewardCheck(Stage):
    name = "reward_check"

    _estimator: RewardScaleEstimator | None = None  # A resumed run has none, and moves on at once.

    def begin(self) -> None:
        run, origin = self.run, self.run.origin
        assert origin is not None and origin.play is not None and isinstance(origin.model, Graph)
        run.has_skill = run.plan.starts_skilled and origin.keeps_skill
        if run.has_skill and "reward" in run.plan.loaded:
            self._estimator = RewardScaleEstimator(origin.model, origin.play, run.graph)

    def mode(self) -> TrainingMode:
        return self.warm_up_mode(
            critic_learns=False
        )  # What it learnt now would be in neither the old units nor the new.

    def observe(self, chunk: Chunk) -> None:
        if self._estimator is not None:
            self._estimator.observe(chunk)

    def advance(self, final: bool) -> bool:
        run = self.run
        if self._estimator is None or not run.is_checked:
            return run.is_checked
        if run.steps < run.unchanged_since + budgets.REWARD_CHECK.steps(run.evaluator.agents):
            return False
        if factor := self._estimator.factor():
            change_units(run.graph, factor, run.plan.loaded & run.plan.trainable)
            run.reward_factor, run.unchanged_since = factor, run.steps
            run.say(
                f"its rewards are about {factor:.3g} times the old model's. It keeps its skill, and adapts to them."
            )
        return True
