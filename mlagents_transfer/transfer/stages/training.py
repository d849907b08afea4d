"""Ordinary training, which is the last stage of every method. A skilled policy starts it under a KL penalty."""

from dataclasses import replace
from typing import Any

from mlagents_transfer.objectives.mode import TrainingMode
from mlagents_transfer.storage.checkpoint import Checkpoint, Tensors
from mlagents_transfer.transfer.fine_tuning.anchor import Anchor
from mlagents_transfer.transfer.fine_tuning.retention import Retention
from mlagents_transfer.transfer.stages.stage import Stage


class Training(Stage):
    name = "training"

    _was_anchored = False

    def begin(self) -> None:
        if self.run.trades_score:
            self.run.reshaped_at = self.run.steps
        if self.run.is_skilled:
            self._retain().anchor_here()

    def _retain(self) -> Retention:
        run, self._was_anchored = self.run, True
        guards_score = run.goes_by_score and not run.trades_score
        run.retention = Retention(run.graph, run.optimizer, run.evaluator, guards_score, run.plan.actions)
        return run.retention

    @property
    def _anchor(self) -> Anchor | None:
        return None if self.run.retention is None else self.run.retention.anchor

    @property
    def _lacks_skill(self) -> bool:
        return self.run.goes_by_score and not self.run.is_skilled

    def mode(self) -> TrainingMode:
        mode, anchor = super().mode(), self._anchor
        return replace(
            mode,
            is_skilled=mode.is_skilled and not self._lacks_skill,
            keeps_latent=mode.keeps_latent or self._was_anchored,
            slows_wide_layers=self._was_anchored,
            anchor=anchor,
            anchor_strength=1.0 if anchor is None else anchor.strength,
        )

    def advance(self, final: bool) -> bool:
        run = self.run
        if not final and run.retention and (news := run.retention.update()):
            run.say(news)
        return False

    def parts(self) -> dict[str, Tensors]:
        return {} if self._anchor is None else {"anchor": self._anchor.state_dict()}

    def restore(self, state: dict[str, Any], checkpoint: Checkpoint) -> None:
        # A replay buffer held the policy's failures. Without them, it needs an anchor as a transferred one does.
        needs_anchor = checkpoint.has("anchor") or self.run.optimizer.algorithm.has_lost_experience
        if (saved := checkpoint.manifest.transfer.get("retention")) or needs_anchor:
            retention = self._retain()
            anchor = retention.anchor_here() if needs_anchor else None
            if anchor is not None and checkpoint.has("anchor"):
                anchor.load_state_dict(checkpoint.read("anchor"))
            retention.restore(saved)
