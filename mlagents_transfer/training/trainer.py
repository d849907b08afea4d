"""TransferTrainer connects a run to ML-Agents' training loop: it takes in play, and trains."""

import math
from collections.abc import Sequence

from mlagents.trainers.buffer import BufferKey
from mlagents.trainers.training_status import GlobalTrainingStatus
from mlagents.trainers.trajectory import Trajectory
from mlagents_envs.logging_util import get_logger
from mlagents_envs.timers import hierarchical_timer

from mlagents_transfer.experience.chunk import Chunk
from mlagents_transfer.storage.host_logs import STOPPED
from mlagents_transfer.training.checks.refusals import refusals
from mlagents_transfer.training.host.curves import as_curves
from mlagents_transfer.training.host.interrupts import interrupts
from mlagents_transfer.training.host.overlap import overlap
from mlagents_transfer.training.host.threads import drain
from mlagents_transfer.training.host.trajectories import Return
from mlagents_transfer.training.saving import Saving
from mlagents_transfer.training.self_play.fixed import report_win_rates

logger = get_logger(__name__)


class TransferTrainer(Saving):
    def end_episode(self) -> None:
        if not self.is_set_up:
            return
        if not self.threaded:
            self._read_last_step()
        with self._threads.acting:
            self._reader.note_reset()

    def _read_last_step(self) -> None:
        """The step before a reset is still deferred. It belongs to the old episodes, and not to a new lesson."""
        for_lesson = list(self.reward_buffer)
        with interrupts.held():
            self._take_in(drain(self.trajectory_queues))
        self.reward_buffer.clear()
        self.reward_buffer.extend(for_lesson)

    def _process_trajectory(self, trajectory: Trajectory) -> None:
        self._take_in([trajectory])

    def _take_in(self, trajectories: Sequence[Trajectory]) -> None:
        if refusals.has(self.brain_name) or not trajectories:
            return
        with self._threads.acting:
            for trajectory, (chunk, earned) in zip(trajectories, self._reader.read(trajectories)):
                learning = self.should_still_train
                super()._process_trajectory(trajectory)
                self._note(chunk, earned)
                self.progress.contest.observe(chunk)
                if learning:
                    self._learn_from(chunk)

    def _note(self, chunk: Chunk, earned: Return | None) -> None:
        teacher = self.run.teacher
        self._scoreboard.note(self.optimizer, chunk, earned, teacher is not None and not teacher.is_copy)
        if self._reader.saw_group_reward and not self.algorithm_class.shares_credit:
            self._warn_if_group_reward({BufferKey.GROUP_REWARD: True})

    def _learn_from(self, chunk: Chunk) -> None:
        self._trained_step = self._step
        self._memory.observe(chunk)
        self.controller.observe(chunk)
        self.progress.observe(chunk)
        self.optimizer.shaping.observe(chunk)
        if not self.controller.is_resting:
            frames = [each[:-1] for each in chunk.observations + chunk.privileged]
            self.run.graph.record(frames, self.run.plan.trainable)
            self.optimizer.algorithm.add(chunk)

    def advance(self) -> None:
        if self.threaded:
            self._threads.train(self._advance, self.trajectory_queues)
        else:
            overlap.defer(self._advance_uninterrupted)

    def _advance_uninterrupted(self) -> None:
        with interrupts.held():
            self._advance()

    def _advance(self) -> None:
        if self.should_still_train and not refusals.has(self.brain_name):
            with self._threads.acting:
                self._advance_transfer()
        refusals.raise_when_all_are_known()
        if refusals.has(self.brain_name):
            drain(self.trajectory_queues)
            return
        with hierarchical_timer("process_trajectory"):
            self._take_in(drain(self.trajectory_queues))
        super().advance()
        if self.is_set_up and self._reader.mates is not None:
            self._reader.mates.forget()
        if self._may_save and self.saves and not self._has_finished:
            with self._threads.acting:
                self._follow_progress()

    def _follow_progress(self) -> None:
        self.progress.update(self._step, self.optimizer.shaping)
        if self.progress.why_stopped and self._step >= self.progress.last_step and self.should_still_train:
            self._write_summary(self._step)
            logger.info(f"{self.brain_name} stops at step {self._step}, since {self.progress.why_stopped}.")
            GlobalTrainingStatus.saved_state[self.brain_name][STOPPED] = self.progress.why_stopped
            # Self-play's wrapper shares these settings, and goes by them alone. `save_model` puts the value back.
            self.trainer_settings.max_steps = self._step - 1
        if not self.should_still_train:
            self._finish_or_fail()  # Other behaviours may train on for hours.

    def _write_summary(self, step: int) -> None:
        if not self.should_still_train:
            return super()._write_summary(step)
        metrics, line = self.progress.summarise(step, self.optimizer.shaping)
        for name, value in as_curves(metrics).items():
            self.stats_reporter.set_stat(name, value)
        against = report_win_rates(self.league.fixed, self.stats_reporter) if self.league else []
        super()._write_summary(step)
        logger.info("\n  ".join([line, *against]))

    def _advance_transfer(self) -> None:
        was_worth_saving = self.controller.stage.is_worth_saving
        with self._refusing():
            self.controller.advance()
        if refusals.has(self.brain_name):
            return
        self.policy.act_with(self.run.graph, self.optimizer.shaping)
        self.optimizer.algorithm.agents = self.optimizer.shaping.agents = self.run.evaluator.agents
        for name, value in as_curves(self.run.curves).items():
            self.stats_reporter.add_stat(name, value)
        self.run.curves.clear()
        if self.controller.stage.is_worth_saving and not was_worth_saving:
            self._checkpoint()  # This saves the transferred policy for the new sensors, before any fine-tuning.

    def _is_ready_update(self) -> bool:
        decisions = self.policy.decisions - self._decisions
        self._decisions += decisions
        self.controller.apply_mode()
        learning = self.optimizer.algorithm.mode.learning
        self.policy.exploration = self.optimizer.algorithm.exploration if "policy" in learning else 0.0
        return bool(learning) and self.optimizer.is_update_due(decisions)

    def _update_policy(self) -> bool:
        if not self.optimizer.is_in_round:
            with self._threads.acting:
                self.optimizer.refresh(self._step)
        for curves in self.optimizer.updates():
            self._has_updated = True
            for name, value in curves.items():
                if math.isfinite(value):
                    self.stats_reporter.add_stat(name, value)
            if interrupts.is_pending or self._threads.is_closed:
                break
        return False  # The policy acts with the networks being trained, so there is nothing to publish.
