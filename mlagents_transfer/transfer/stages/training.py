"""Ordinary training, which is the last stage of every method. Unless the graft was exact, it is kickstarted."""

from dataclasses import replace
from typing import Any

from mlagents_transfer.experience.chunk import Chunk
from mlagents_transfer.objectives.mode import TrainingMode
from mlagents_transfer.storage.checkpoint import Checkpoint, Tensors
from mlagents_transfer.transfer.kickstart import Kickstart
from mlagents_transfer.transfer.stages.stage import Stage


class Training(Stage):
    name = "training"

    kickstart: Kickstart | None = None

    def begin(self) -> None:
        run = self.run
        if run.trades_score:
            run.reshaped_at = run.steps
        if run.lost is not None:
            self._follow(Kickstart(run.lost.graph, run.evaluator, run.lost))
        elif run.inherited_steps and (not run.plan.is_exact or self._lacks_experience()):
            self._follow(Kickstart(run.graph, run.evaluator))

    def _lacks_experience(self) -> bool:
        self.run.optimizer.set_mode(self.mode())
        return self.run.optimizer.algorithm.lacks_experience

    def _follow(self, kickstart: Kickstart) -> None:
        self.kickstart, self._first_update = kickstart, self.run.optimizer.algorithm.update_count

    def mode(self) -> TrainingMode:
        run, mode = self.run, super().mode()
        # Once the policy learns under other shaping, its score no longer tells what the source was worth.
        if run.trades_score and run.guard is not None and run.guard.is_pressing:
            return replace(mode, learning=frozenset())
        explores = self.kickstart is not None and self.kickstart.teaches_fresh_weights
        weight = 0.0 if self.kickstart is None else self.kickstart.weight
        return replace(mode, teacher=self.kickstart if weight else None, imitation_weight=weight, explores=explores)

    def observe(self, chunk: Chunk) -> None:
        if self.kickstart is not None and self.run.optimizer.algorithm.update_count > self._first_update:
            self.kickstart.steps += len(chunk)

    def advance(self, final: bool) -> bool:
        run = self.run
        if run.trades_score and not self.mode().learning:
            run.reshaped_at = run.steps
        if self.kickstart is not None and run.goes_by_score and not run.trades_score:
            self.kickstart.compare_scores()
        if self.kickstart is not None and self.kickstart.is_over:
            self.kickstart = None
        return False

    def state(self) -> dict[str, Any]:
        return {"kickstart": self.kickstart and self.kickstart.state()}

    def parts(self) -> dict[str, Tensors]:
        return {} if self.kickstart is None else {"kickstart": self.kickstart.state_dict()}

    def restore(self, state: dict[str, Any], checkpoint: Checkpoint) -> None:
        run = self.run
        if checkpoint.has("kickstart"):
            self._follow(Kickstart.restore(run.graph, run.evaluator, state["kickstart"], checkpoint.read("kickstart")))
        elif self._lacks_experience():
            self._follow(Kickstart(run.graph, run.evaluator))
