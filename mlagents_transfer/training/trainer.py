"""TransferTrainer: ties a run to the host's loop."""

from collections import deque
from pathlib import Path
from typing import ClassVar

import attr
from mlagents.trainers.behavior_id_utils import BehaviorIdentifiers
from mlagents.trainers.settings import TrainerSettings
from mlagents.trainers.trainer.rl_trainer import RLTrainer
from mlagents.trainers.trajectory import Trajectory
from mlagents_envs.base_env import BehaviorSpec
from mlagents_envs.logging_util import get_logger
from mlagents_envs.side_channel.stats_side_channel import StatsAggregationMethod

from mlagents_transfer.errors import Refusal
from mlagents_transfer.experience.chunk import Actor
from mlagents_transfer.settings import TransferSettings
from mlagents_transfer.storage.behavior_folder import BehaviorFolder
from mlagents_transfer.storage.checkpoint import Checkpoint
from mlagents_transfer.training.configuration import agent_spec, check_host_settings
from mlagents_transfer.training.launch import find_source
from mlagents_transfer.training.opening import Opening
from mlagents_transfer.training.optimizer import TransferOptimizer
from mlagents_transfer.training.policy import TransferPolicy
from mlagents_transfer.training.remedies import apply_verdict
from mlagents_transfer.training.resuming import resume
from mlagents_transfer.training.retry import retry_advice, with_retry
from mlagents_transfer.training.run import Run
from mlagents_transfer.training.saver import PartsSaver
from mlagents_transfer.training.starter import RunStarter
from mlagents_transfer.training.trajectories import TrajectoryReader
from mlagents_transfer.transfer.teacher_sensors import split_sensors

logger = get_logger(__name__)

# The host holds steps back until it has this many. They are joined again in `experience`, where time_horizon applies.
HOST_HORIZON = 16
EPISODES_IN_SCORE = 20


class TransferTrainer(RLTrainer):
    name: ClassVar[str]
    settings_class: ClassVar[type[TransferSettings]]
    optimizer_class: ClassVar[type[TransferOptimizer]]

    model_saver: PartsSaver
    run: Run  # these four exist once the agent's sensors are known
    _starter: RunStarter
    policy: TransferPolicy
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
        folder = BehaviorFolder(Path(artifact_path))
        self._run_id = folder.path.parent.name
        with retry_advice(load, self._run_id):  # before the host's constructor, which deletes an earlier run's curves
            check_host_settings(trainer_settings)
            self._origin = _checkpoint_to_resume(folder) if load else find_source(trainer_settings, folder)
        super().__init__(behavior_name, trainer_settings, training, load, artifact_path, reward_buff_cap)
        self.seed = seed
        self._threaded = False
        self._scores: deque[float] = deque(maxlen=EPISODES_IN_SCORE)
        self._saved_step = 0
        self._decisions = 0  # that the optimizer has heard of
        self._has_updated = False
        self._refused = False
        self._opening: Opening | None = None  # until the plan is settled
        self._source: Checkpoint | None = None  # after that, in a run that was not resumed
        self._has_warned_group_rewards = False

    @classmethod
    def get_trainer_name(cls) -> str:
        return cls.name

    @property
    def parameters(self) -> TrainerSettings:
        return attr.evolve(self.trainer_settings, time_horizon=HOST_HORIZON)

    @property
    def optimizer(self) -> TransferOptimizer:
        return self.run.optimizer

    def create_optimizer(self) -> TransferOptimizer:
        return self.optimizer

    @staticmethod
    def create_model_saver(trainer_settings: TrainerSettings, model_path: str, load: bool) -> PartsSaver:
        return PartsSaver(Path(model_path), trainer_settings.keep_checkpoints)

    def create_policy(self, parsed_behavior_id: BehaviorIdentifiers, behavior_spec: BehaviorSpec) -> TransferPolicy:
        with retry_advice(self.load, self._run_id):
            spec = agent_spec(behavior_spec)
            wire = split_sensors(spec.sensors, self.trainer_settings.hyperparameters.teacher_sensors)
            if self.policies:  # another team of the same behaviour: it shares the policy
                if (wire, spec.actions) != (self.run.wire, self.run.graph.policy.actions):
                    raise Refusal(f"The teams of {self.brain_name} differ in sensors or actions. Name them apart.")
                return self.policy
            starter = RunStarter(
                self.brain_name, wire, spec.actions, self.trainer_settings, self.optimizer_class, self.seed
            )
            self._starter = starter
            if self.load:
                assert isinstance(self._origin, Checkpoint)
                self.run = resume(starter, self._origin)
                self._step = self._saved_step = self._origin.manifest.step
            else:
                self._opening = Opening(starter, self._origin)
                self.run = self._opening.first_run(can_survey=self.is_training)
                if (self.run.method.teaches or self.run.method.fits) and not self.is_training:
                    task = "teach" if self.run.method.teaches else "be fitted to the new sensors"
                    raise Refusal(f"--inference trains nothing, so this source cannot {task}. Run without it first.")
        self._reader = TrajectoryReader(spec.actions, wire.kept)
        method = self.run.method if self.is_training else None
        network_settings = self.trainer_settings.network_settings
        self.policy = TransferPolicy(self.seed, behavior_spec, network_settings, self.run.graph, method, wire.kept)
        self.policy.increment_step(self._step)
        return self.policy

    def add_policy(self, parsed_behavior_id: BehaviorIdentifiers, policy: TransferPolicy) -> None:
        self.policies[parsed_behavior_id.behavior_id] = policy

    def _process_trajectory(self, trajectory: Trajectory) -> None:
        learning = self.should_still_train
        super()._process_trajectory(trajectory)
        chunk, scores = self._reader.read(trajectory)
        if Actor.POLICY in scores:
            self._report_episode(scores[Actor.POLICY])
        if Actor.TEACHER in scores:
            self.stats_reporter.add_stat("Teacher/Cumulative Reward", scores[Actor.TEACHER])
        if self.run.method.is_teaching:
            self.stats_reporter.add_stat(
                "Teacher/Share of Steps", float((chunk.steps["actor"] == Actor.TEACHER).mean())
            )
        if self._reader.saw_group_reward and not self._has_warned_group_rewards:
            logger.warning(f"{self.brain_name} gets group rewards. They count as each agent's own; poca shares credit.")
            self._has_warned_group_rewards = True
        if learning:
            self.run.method.observe(chunk)
            if "encoder" in self.run.plan.trainable:
                self.run.graph.encoder.record([frames[:-1] for frames in chunk.observations])
            self.optimizer.add(chunk)

    def _report_episode(self, score: float) -> None:
        self.stats_reporter.add_stat("Environment/Cumulative Reward", score, StatsAggregationMethod.HISTOGRAM)
        self.stats_reporter.add_stat("Policy/Extrinsic Reward", self.optimizer.strength * score)
        self.reward_buffer.appendleft(score)  # the curriculum's measure
        self._scores.append(score)
        self.optimizer.note_score(score)

    def advance(self) -> None:
        if self.should_still_train:
            self._advance_method()
        super().advance()

    def _advance_method(self) -> None:
        was_worth_saving = self.run.method.is_worth_saving
        with retry_advice(self.load, self._run_id):
            self._update_method()
        method = self.run.method
        while method.curves:
            self.stats_reporter.add_stat(*method.curves.popitem())
        if self.optimizer.warms_up and not method.warms_up:
            self.optimizer.end_warm_up(anchored=method.is_skilled)
        if method.is_worth_saving and not was_worth_saving:
            self._checkpoint()  # the source's skill with the new sensors, before any training

    def _update_method(self, final: bool = False) -> None:
        try:
            if self._opening is not None and (successor := self._opening.next_run(self.run, final)):
                self._switch(successor)
            self.run.method.update(final)
        except Refusal:
            self._refused = True
            raise
        if self._opening is not None and self.run.method.is_checked:
            self._source, self._opening = self._opening.checkpoint, None
        verdict, self.run.method.verdict = self.run.method.verdict, None
        if verdict and (successor := apply_verdict(verdict, self.run, self._starter, self._source)):
            self._switch(successor)

    def _switch(self, successor: Run) -> None:
        self.run = successor
        self.policy.switch(successor.graph, successor.method)

    def _is_ready_update(self) -> bool:
        decisions, self._decisions = self.policy.decisions - self._decisions, self.policy.decisions
        self.run.graph.let_learn(self.run.method.may_train())
        return bool(self.run.graph.learning) and self.optimizer.is_ready(decisions)

    def _update_policy(self) -> bool:
        for curves in self.optimizer.train(self._step):
            for name, value in curves.items():
                self.stats_reporter.add_stat(name, value)
        self._has_updated = True
        return False  # the policy acts with these very networks, so there is nothing to publish

    def _policy_mean_reward(self) -> float | None:
        if self._scores:
            return sum(self._scores) / len(self._scores)
        return self._origin.manifest.score if isinstance(self._origin, Checkpoint) and self.load else None

    def _checkpoint(self) -> None:
        if self.is_training and self.run.method.is_checked and self._step > self._saved_step:
            self.model_saver.save(self.run, self._step, self._policy_mean_reward())
            self._saved_step = self._step

    def save_model(self) -> None:
        """The host calls this however the run ended, also after a failed set-up. Other behaviours are saved next."""
        if not self.policies or self._refused or self._step == 0:
            return
        try:
            if self.is_training:
                self._update_method(final=True)
        except Refusal as refusal:
            logger.error(str(with_retry(refusal, self._run_id)))
            return
        self._checkpoint()
        has_warned = self.run.method.is_teaching or self.run.method.is_fitting
        if not (self._has_updated or self.should_still_train or has_warned or not self.is_training):
            logger.warning(
                f"{self.brain_name} reached max_steps without one update. To learn, raise max_steps well above "
                "probe_steps plus buffer_size (PPO) or buffer_init_steps (SAC), and above the step that it resumed at."
            )
        logger.info(f"The model for your game is {self.model_saver.folder.export}")


def _checkpoint_to_resume(folder: BehaviorFolder) -> Checkpoint:
    checkpoint = folder.newest()
    if checkpoint is None:
        raise Refusal(
            f"There is nothing to resume: {folder.path} holds no checkpoint of ours. If a stock trainer made this run, "
            "resume it with that trainer_type. Otherwise train under a new --run-id."
        )
    return checkpoint
