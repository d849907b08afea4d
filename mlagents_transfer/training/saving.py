"""A trainer's checkpoints, and its last save, however the run ends."""

from mlagents_envs.logging_util import get_logger

from mlagents_transfer.errors import Refusal
from mlagents_transfer.experience.chunk import Actor
from mlagents_transfer.training.checks.refusals import refusals
from mlagents_transfer.training.host.ending import ending
from mlagents_transfer.training.host.interrupts import interrupts
from mlagents_transfer.training.progress.closing import conclude
from mlagents_transfer.training.setting_up import SettingUp

logger = get_logger(__name__)


class Saving(SettingUp):
    def _policy_mean_reward(self) -> float | None:
        if (score := self.run.evaluator.current(Actor.POLICY)) and score.is_whole:
            return score.value
        return None if self._resumed is None else self._resumed.manifest.score

    @property
    def _may_save(self) -> bool:
        return self.is_set_up and self.is_training and refusals.let_save(self.brain_name) and not self._has_diverged

    def _checkpoint(self) -> None:
        try:
            if self.should_still_train:  # Otherwise `_finish` saves, once.
                self._save()
        except OSError as error:
            why = self.model_saver.why_not_saved(error)
            logger.warning(f"{why} Training goes on, and the next checkpoint is tried as usual.")

    def save_now(self) -> None:
        with interrupts.held(), self._threads.paused():
            self._checkpoint()

    def end_task(self) -> None:
        if self.reptile is not None:
            with interrupts.held(), self._threads.paused():
                self.reptile.end_task()

    def _save(self) -> None:
        is_news = self._trained_step > self.model_saver.saved_step
        if self._may_save and self.saves and self.run.is_checked and is_news:
            try:
                self.model_saver.save(self.controller, self.progress, self._step, self._policy_mean_reward())
            except Refusal:
                self._has_diverged = True
                raise

    def save_model(self) -> None:
        """ML-Agents calls this however the run ended, even after a failed set-up. It must not raise, since other
        behaviours are saved after this one."""
        with interrupts.held(then_stop=False):
            self._threads.close()
            if failure := self._threads.take_failure():
                self._fail(str(failure) if isinstance(failure, Refusal) else f"Training failed: {failure!r}")
            if self._may_save and not self._has_finished:
                self._finish_or_fail()
            if self._may_save and (step := max(self.model_saver.saved_step, self.model_saver.exported_step)):
                self.model_saver.save_best(self.run, self.progress.best)
                conclude(self.progress, self.run, self.folder, step)
            self.trainer_settings.max_steps = self._max_steps
            try:
                if self is refusals.behaviors[-1]:  # The run may have been stopped with refusals still deferred.
                    refusals.raise_now()
            except Refusal as refusal:
                self._fail(str(refusal))

    def _finish_or_fail(self) -> None:
        self._has_finished = True
        try:
            self._finish()
        except Refusal as refusal:
            self._fail(str(refusal))
        except OSError as error:
            self._fail(self.model_saver.why_not_saved(error))

    def _finish(self) -> None:
        if self._step:
            with self._refusing():
                self.controller.advance(final=True)
            if refusals.has(self.brain_name):
                return
        self.controller.announce()
        if self._trained_step > self.model_saver.saved_step:
            if self.reptile is not None:  # The starting point is saved, and not what the last task has made of it.
                self.reptile.end_task()
            self.progress.finish(self._step)
            self._save()
        elif self._resumed is not None:
            self.model_saver.export_again(self.run, self._resumed.manifest)
        if not (self._has_updated or self.controller.stage.trains_policy_itself):  # Such a stage has its own warning.
            advice = "let it run" if self.should_still_train else f"raise max_steps above {self._step}, and"
            logger.warning(
                f"{self.brain_name} ended without one update. To learn, {advice} well past probe_steps plus "
                "buffer_size (PPO) or buffer_init_steps (SAC, DQN)."
            )

    @staticmethod
    def _fail(message: str) -> None:
        logger.error(message)
        ending.has_failed = True
