"""Ordinary training, which is the last stage of every method. Unless the graft was exact, it is kickstarted."""

from dataclasses import replace
from typing import Any

from mlagents_transfer.experience.chunk import Chunk
from mlagents_transfer.networks.graph import Graph
from mlagents_transfer.objectives.mode import TrainingMode
from mlagents_transfer.scoring.turns import Shares
from mlagents_transfer.storage.checkpoint import Checkpoint, Tensors
from mlagents_transfer.transfer.distillation.ensemble import Ensemble
from mlagents_transfer.transfer.distillation.teacher import Teacher
from mlagents_transfer.transfer.kickstart import Kickstart
from mlagents_transfer.transfer.matching.teacher_sensors import GameSensors
from mlagents_transfer.transfer.stages.stage import Stage


class Training(Stage):
    name = "training"

    _kickstart: Kickstart | None = None

    @property
    def kickstart(self) -> Kickstart | None:
        return None if self.run.teacher is None else self._kickstart

    def begin(self) -> None:
        run = self.run
        if run.trades_score:
            run.reshaped_at = run.steps
        if run.lost is not None:
            self._follow(Teacher.copy_of(run.lost.graph, run.game_sensors), Kickstart.of_fresh_weights(run.lost.age))
        elif run.teacher is not None:
            self._follow(run.teacher, Kickstart(holds=not run.plan.keeps_critic))
        elif run.inherited_steps and (not run.plan.keeps_critic or not run.old_replay and self._lacks_experience()):
            self._follow(Teacher.copy_of(run.graph, run.game_sensors), Kickstart(holds=not run.plan.keeps_critic))

    def _lacks_experience(self) -> bool:
        self.run.optimizer.set_mode(self.mode())
        return self.run.optimizer.algorithm.lacks_experience

    def _follow(self, teacher: Teacher, kickstart: Kickstart) -> None:
        run = self.run
        teacher.latent_size = 0  # From here on, the latent is free to take in what the teacher never saw.
        kickstart.begin(run.evaluator, run.goes_by_score and not run.trades_score)
        run.teacher, self._kickstart, self._first_update = teacher, kickstart, run.optimizer.algorithm.update_count

    def mode(self) -> TrainingMode:
        run, mode = self.run, super().mode()
        # Once the policy learns under other shaping, its score no longer tells what the source was worth.
        if run.trades_score and run.guard is not None and run.guard.is_pressing:
            return replace(mode, learning=frozenset())
        if self.kickstart is None:
            return mode
        return replace(mode, imitation_weight=self.kickstart.weight, explores=self.kickstart.explores)

    def shares(self) -> Shares:
        play_off = self.kickstart and self.kickstart.play_off
        return {**super().shares(), **(play_off.shares if play_off else {})}

    def observe(self, chunk: Chunk) -> None:
        if self.kickstart is not None and self.run.optimizer.algorithm.update_count > self._first_update:
            self.kickstart.note_steps(len(chunk))

    def advance(self, final: bool) -> bool:
        run = self.run
        if run.trades_score and not self.mode().learning:
            run.reshaped_at = run.steps
        if self.kickstart is not None and run.teacher is not None:
            self.kickstart.compare_scores()
            if (share := self.kickstart.share) is not None and not run.teacher.is_copy:
                run.curves["student_share"] = share
            if self.kickstart.is_over:
                self._hand_over(run.teacher, share)
        return False

    def _hand_over(self, teacher: Teacher, share: float | None) -> None:
        self.run.teacher = self._kickstart = None
        if not teacher.is_copy:
            figures = "" if share is None else f" It has {share:.0%} of the teacher's score."
            self.run.say(f"the hand-over is done, and the agent needs no teacher sensor any more.{figures}")

    def state(self) -> dict[str, Any]:
        if self.kickstart is None or (teacher := self.run.teacher) is None:
            return {"kickstart": None}
        return {"kickstart": self.kickstart.state(), "teacher": teacher.state()}

    def parts(self) -> dict[str, Tensors]:
        if (teacher := self.run.teacher) is None:
            return {}
        return {"kickstart" if teacher.is_copy else "teacher": teacher.tensors()}

    def restore(self, state: dict[str, Any], checkpoint: Checkpoint) -> None:
        """A teacher whose sensors have been taken off is let go."""
        run, has_sensors = self.run, GameSensors.of_saved(checkpoint.manifest).sensors == self.run.game_sensors.sensors
        if checkpoint.has("kickstart"):
            generations = tuple(state["teacher"]["blueprint"]["option_generations"])
            teacher = Teacher.copy_of(
                Graph(replace(run.graph.blueprint, option_generations=generations)), run.game_sensors
            )
            teacher.load(checkpoint.read("kickstart"))
            self._follow(teacher, Kickstart(**state["kickstart"]))
        elif checkpoint.has("teacher") and has_sensors:
            assert run.plan.actions is not None
            teacher = Ensemble.restore(state["teacher"], checkpoint.read("teacher"), run.plan.actions)
            self._follow(teacher, Kickstart(**state["kickstart"]))
        elif self._lacks_experience():
            self._follow(Teacher.copy_of(run.graph, run.game_sensors), Kickstart(holds=False))
