"""TransferTrainer connects a run to ML-Agents' training loop."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import ClassVar, cast

import attr
from mlagents.trainers.behavior_id_utils import BehaviorIdentifiers
from mlagents.trainers.buffer import BufferKey
from mlagents.trainers.policy import Policy
from mlagents.trainers.settings import NetworkSettings, TrainerSettings
from mlagents.trainers.trainer import Trainer
from mlagents.trainers.trainer.rl_trainer import RLTrainer
from mlagents.trainers.training_status import GlobalTrainingStatus
from mlagents.trainers.trajectory import Trajectory
from mlagents_envs.base_env import BehaviorSpec
from mlagents_envs.logging_util import get_logger
from mlagents_envs.timers import hierarchical_timer

from mlagents_transfer.errors import Refusal
from mlagents_transfer.experience.chunk import LONGEST_CHUNK, Actor, Chunk
from mlagents_transfer.experience.outliers import OutlierFilter
from mlagents_transfer.networks.graph import Graph
from mlagents_transfer.settings import TransferSettings
from mlagents_transfer.spec import AgentSpec
from mlagents_transfer.storage.behavior_folder import BehaviorFolder
from mlagents_transfer.storage.host_logs import STOPPED
from mlagents_transfer.storage.onnx.export import export_onnx
from mlagents_transfer.training.algorithms.algorithm import Algorithm
from mlagents_transfer.training.checks import preflight
from mlagents_transfer.training.checks.refusals import IdlePolicy, refusals
from mlagents_transfer.training.checks.resuming import resume
from mlagents_transfer.training.host import launch
from mlagents_transfer.training.host.curves import as_curves
from mlagents_transfer.training.host.ending import ending
from mlagents_transfer.training.host.environment import GameSpec
from mlagents_transfer.training.host.interrupts import interrupts
from mlagents_transfer.training.host.overlap import overlap
from mlagents_transfer.training.host.saver import PartsSaver
from mlagents_transfer.training.host.scoreboard import Scoreboard
from mlagents_transfer.training.host.threads import Threads, drain
from mlagents_transfer.training.host.trajectories import Return, TrajectoryReader
from mlagents_transfer.training.optimizer import TransferOptimizer, algorithm_settings
from mlagents_transfer.training.policy import TransferPolicy
from mlagents_transfer.training.progress.progress import Progress
from mlagents_transfer.training.run_setup import run_builder
from mlagents_transfer.training.self_play.league import League, TeamPolicy
from mlagents_transfer.transfer.controller import TransferController
from mlagents_transfer.transfer.matching.teacher_sensors import split_sensors
from mlagents_transfer.transfer.planning.run_builder import RunBuilder
from mlagents_transfer.transfer.run import Run

logger = get_logger(__name__)


class TransferTrainer(RLTrainer):
    name: ClassVar[str]
    settings_class: ClassVar[type[TransferSettings]]
    algorithm_class: ClassVar[type[Algorithm]]

    saves = True  # False under the `plan` command, which only shows the transfer plan
    model_saver: PartsSaver
    controller: TransferController  # These four exist once the agent's sensors are known.
    policy: TransferPolicy
    progress: Progress
    _reader: TrajectoryReader

    def __init__(
        self,
        behavior_name: str,
        reward_buff_cap: int,
        trainer_settings: TrainerSettings,
        training: bool,
        load: bool,
        seed: int,
        artifact_path: str,
    ) -> None:
        self.brain_name, self.load, self.seed = behavior_name, load, seed
        self.folder, self._threads = BehaviorFolder(Path(artifact_path), behavior_name), Threads()
        self._decisions = 0  # how many decisions the optimizer has been told about
        self._trained_step = 0  # Steps go on being counted after max_steps, for as long as another behaviour trains.
        self._has_updated = self.is_set_up = self._has_diverged = self._has_finished = False
        self._max_steps = trainer_settings.max_steps
        self.league: League | None = None  # under self-play
        refusals.behaviors.append(self)
        with self._refusing():
            self._resumed, self._origin = preflight.find_origin(self.folder, trainer_settings, load)
        arguments = behavior_name, trainer_settings, training, load, artifact_path, reward_buff_cap
        if refusals.has(behavior_name):  # RLTrainer's constructor would delete an earlier run's curves
            Trainer.__init__(self, *arguments)
            trainer_settings.self_play = None  # Otherwise ML-Agents would use these settings, which may be invalid.
        else:
            super().__init__(*arguments)
        self._scoreboard = Scoreboard(self.stats_reporter, self.reward_buffer)
        interrupts.listen()

    @contextmanager
    def _refusing(self) -> Iterator[None]:
        """Defers a refusal. The behaviour idles and saves nothing until all behaviours' refusals are raised."""
        try:
            yield
        except Refusal as refusal:
            refusals.add(self, refusal)

    @property
    def may_yet_refuse(self) -> bool:
        return not (refusals.has(self.brain_name) or self.has_settled_plan) and self.should_still_train

    @property
    def has_work_to_save(self) -> bool:
        return self.has_settled_plan and self.policy.decisions > 0

    @classmethod
    def get_trainer_name(cls) -> str:
        return cls.name

    @property
    def parameters(self) -> TrainerSettings:
        return attr.evolve(self.trainer_settings, time_horizon=LONGEST_CHUNK)

    @property
    def run(self) -> Run:
        return self.controller.run

    @property
    def optimizer(self) -> TransferOptimizer:
        return cast(TransferOptimizer, self.run.optimizer)

    @property
    def has_settled_plan(self) -> bool:
        return self.is_set_up and self.controller.has_settled_plan

    def create_optimizer(self) -> TransferOptimizer:
        return self.optimizer

    def create_model_saver(self, trainer_settings: TrainerSettings, model_path: str, load: bool) -> PartsSaver:
        return PartsSaver(self.folder, trainer_settings.keep_checkpoints)

    def create_policy(self, parsed_behavior_id: BehaviorIdentifiers, behavior_spec: BehaviorSpec) -> Policy:
        """ML-Agents calls this once for each team, and once more under self-play."""
        settings = self.trainer_settings
        if not refusals.has(self.brain_name):
            with self._refusing():
                spec = AgentSpec.from_host(behavior_spec)
                self.algorithm_class.check_actions(self.brain_name, spec.actions)
                game = behavior_spec if isinstance(behavior_spec, GameSpec) else GameSpec(*behavior_spec)
                read = self._resumed.manifest.blueprint.spec.sensors if self._resumed else ()
                game_sensors = split_sensors(spec.sensors, settings.hyperparameters.teacher_sensors, read)
                game_sensors = game_sensors.with_layout(settings.hyperparameters.channels_last, game.channels_last)
                builder = run_builder(
                    self.brain_name,
                    game_sensors,
                    spec.actions,
                    settings,
                    self.algorithm_class,
                    self.seed,
                    self.is_training,
                )
                if not self.is_set_up:
                    self._set_up(builder, game)
        if refusals.has(self.brain_name):
            return IdlePolicy(self.seed, behavior_spec, NetworkSettings())
        if (game_sensors, spec.actions) != (self.run.game_sensors, self.run.graph.policy.actions):
            raise Refusal(f"The teams of {self.brain_name} differ in sensors or actions. Name them apart.")
        return self.policy if self.league is None else TeamPolicy(self.league, parsed_behavior_id.team_id)

    def _set_up(self, builder: RunBuilder, game: GameSpec) -> None:
        settings, sensors = self.trainer_settings, builder.game_sensors
        preflight.check_shaping(builder, settings, self.algorithm_class)
        rows = self.algorithm_class.rows_held(algorithm_settings(settings))
        self._memory = preflight.memory_check(builder, settings, rows, game)
        faults = preflight.faults_of_demonstrations(builder, settings)
        self.controller = TransferController(builder, self._keep_model)
        with faults.gathered():
            if self.is_training:
                self._memory.check()
            if self._resumed is None:
                self.controller.start(self._origin)
            else:
                resume(self.controller, self._resumed)
                self._step = self.model_saver.saved_step = self._resumed.manifest.step
        faults.refuse()
        self.progress = Progress(self.controller, settings, self._step)
        if self._resumed is not None and self.is_training:
            GlobalTrainingStatus.saved_state[self.brain_name].pop(STOPPED, None)
            self.progress.restore(self._resumed.manifest, self.model_saver.best_of(self._resumed.manifest))
        outliers = OutlierFilter(self.brain_name, AgentSpec.from_host(game).sensors)
        self._reader = TrajectoryReader(builder.actions, sensors, outliers, self.optimizer.algorithm.shares_credit)
        self.policy = TransferPolicy(
            self.seed,
            game,
            launch.acting_settings(settings, self.is_training),
            self.run.graph,
            self.controller if self.is_training else None,
            sensors,
            outliers,
            self._threads,
            settings.hyperparameters.use_tape,
        )
        self.policy.increment_step(self._step)
        self.policy.shaping = self.optimizer.shaping
        if settings.self_play is not None:
            self.league = League(self.policy)
        self.is_set_up = True

    def add_policy(self, parsed_behavior_id: BehaviorIdentifiers, policy: TransferPolicy) -> None:
        self.policies[parsed_behavior_id.behavior_id] = policy
        if len(self.policies) == 2 and self.is_set_up and self.league is None:
            logger.warning(
                f"{self.brain_name}'s agents have several Team Ids, but its config has no `self_play`, so all teams "
                "learn as one. If they play against each other, add a `self_play` section."
            )

    def get_policy(self, name_behavior_id: str) -> TransferPolicy:
        """Ignores the id, since self-play asks for teams that it never added."""
        return next(iter(self.policies.values()))

    def end_episode(self) -> None:
        if not self.is_set_up:
            return
        if not self.threaded:
            self._read_last_step()
        with self._threads.acting:
            self._reader.note_reset()
            self.controller.note_changed_game()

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
                if learning:
                    self._learn_from(chunk)

    def _note(self, chunk: Chunk, earned: Return | None) -> None:
        self._scoreboard.note(self.optimizer, chunk, earned, self.controller.stage.source_actor == Actor.TEACHER)
        if self._reader.saw_group_reward and not self.algorithm_class.shares_credit:
            self._warn_if_group_reward({BufferKey.GROUP_REWARD: True})

    def _learn_from(self, chunk: Chunk) -> None:
        self._trained_step = self._step
        self._memory.observe(chunk)
        self.controller.observe(chunk)
        self.progress.observe(chunk)
        self.run.graph.record([each[:-1] for each in chunk.observations + chunk.privileged], self.run.plan.trainable)
        self.optimizer.shaping.observe(chunk)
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
        if self.progress.why_stopped and self.should_still_train:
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
        super()._write_summary(step)
        logger.info(line)

    def _advance_transfer(self) -> None:
        was_worth_saving = self.controller.stage.is_worth_saving
        with self._refusing():
            self.controller.advance()
        if refusals.has(self.brain_name):
            return
        self.policy.act_with(self.run.graph, self.optimizer.shaping)
        self.optimizer.algorithm.agents = self.optimizer.shaping.agents = self.run.evaluator.agents
        for name, value in as_curves(self.run.method.curves).items():
            self.stats_reporter.add_stat(name, value)
        self.run.method.curves.clear()
        if self.controller.stage.is_worth_saving and not was_worth_saving:
            self._checkpoint()  # This saves the transferred policy for the new sensors, before any fine-tuning.

    def _keep_model(self, graph: Graph) -> Path:
        folder = self.folder
        is_exported = self.model_saver.saved_step and folder.export.is_file()
        return folder.keep_before_drop(folder.export.read_bytes() if is_exported else export_onnx(graph))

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
                self.progress.conclude(self.folder, step)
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
        if self._trained_step > self.model_saver.saved_step:
            self.progress.best.finish(self._step)
            self._save()
        elif self._resumed is not None:
            self.model_saver.export_again(self.run, self.model_saver.saved_step)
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
