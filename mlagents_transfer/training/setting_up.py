"""The start of a trainer's life: from the game's first message to a run and its policy, or to a refusal."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar, cast

import attr
from mlagents.trainers.behavior_id_utils import BehaviorIdentifiers
from mlagents.trainers.policy import Policy
from mlagents.trainers.settings import NetworkSettings, TrainerSettings
from mlagents.trainers.trainer import Trainer
from mlagents.trainers.trainer.rl_trainer import RLTrainer
from mlagents.trainers.training_status import GlobalTrainingStatus
from mlagents_envs.base_env import BehaviorSpec
from mlagents_envs.logging_util import get_logger

from mlagents_transfer.errors import Refusal
from mlagents_transfer.experience.chunk import LONGEST_CHUNK
from mlagents_transfer.experience.outliers import OutlierFilter
from mlagents_transfer.settings import TransferSettings
from mlagents_transfer.spec import AgentSpec
from mlagents_transfer.storage.behavior_folder import BehaviorFolder
from mlagents_transfer.storage.checkpoint import Checkpoint
from mlagents_transfer.storage.host_logs import STOPPED
from mlagents_transfer.training.algorithms.algorithm import Algorithm
from mlagents_transfer.training.checks import preflight
from mlagents_transfer.training.checks.refusals import IdlePolicy, refusals
from mlagents_transfer.training.checks.resuming import resume
from mlagents_transfer.training.entity_branches import suggest_entity_branches
from mlagents_transfer.training.host import launch
from mlagents_transfer.training.host.environment import GameSpec
from mlagents_transfer.training.host.interrupts import interrupts
from mlagents_transfer.training.host.saver import PartsSaver
from mlagents_transfer.training.host.scoreboard import Scoreboard
from mlagents_transfer.training.host.threads import Threads
from mlagents_transfer.training.host.trajectories import TrajectoryReader
from mlagents_transfer.training.meta_learning import Reptile
from mlagents_transfer.training.optimizer import TransferOptimizer, algorithm_settings
from mlagents_transfer.training.policy import TransferPolicy
from mlagents_transfer.training.progress.progress import Progress
from mlagents_transfer.training.run_setup import run_builder
from mlagents_transfer.training.self_play.fixed import fixed_opponents
from mlagents_transfer.training.self_play.league import League, TeamPolicy
from mlagents_transfer.training.shipped.kept import KeptTrainer
from mlagents_transfer.transfer.controller import TransferController
from mlagents_transfer.transfer.matching.teacher_sensors import split_sensors
from mlagents_transfer.transfer.planning.run_builder import RunBuilder
from mlagents_transfer.transfer.run import Run

logger = get_logger(__name__)


class SettingUp(RLTrainer):
    name: ClassVar[str]
    settings_class: ClassVar[type[TransferSettings]]
    algorithm_class: ClassVar[type[Algorithm]]

    saves = True  # False under the `plan` command, which only shows the transfer plan
    model_saver: PartsSaver
    controller: TransferController  # These four exist once the agent's sensors are known.
    policy: TransferPolicy
    progress: Progress
    _reader: TrajectoryReader

    def __new__(cls, *arguments: Any, **named: Any) -> Any:
        """ML-Agents picks a trainer's class by its trainer_type alone."""
        is_kept = not named and arguments[2].hyperparameters.keep_as_shipped
        return KeptTrainer(*arguments) if is_kept else super().__new__(cls)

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
        self.reptile: Reptile | None = None  # under meta_learning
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
        self.controller, opponents = TransferController(builder), {}
        if settings.self_play is not None:
            with faults.gathered():
                listed = launch.find_all(settings.hyperparameters.opponents or (), self.folder, as_shipped=True)
                opponents = fixed_opponents(builder, listed, settings.self_play.initial_elo)
        if self._resumed is None and isinstance(self._origin, Checkpoint):
            launch.tell_of_exact_fit(self._origin, AgentSpec(sensors.kept_sensors, builder.actions))
        with faults.gathered():
            if self.is_training:
                self._memory.check()
            if self._resumed is None:
                self.controller.start(self._origin)
            else:
                resume(self.controller, self._resumed)
                self._step = self.model_saver.saved_step = self._resumed.manifest.step
        faults.refuse()
        suggest_entity_branches(self.brain_name, AgentSpec(sensors.kept_sensors, builder.actions))
        self.progress = Progress(self.controller, settings, self._resumed.manifest if self._resumed else None)
        if self._resumed is not None and self.is_training:
            GlobalTrainingStatus.saved_state[self.brain_name].pop(STOPPED, None)
            self.model_saver.restore_best(self._resumed.manifest, self.progress.best)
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
        self.policy.contest = self.progress.contest if self.is_training else None
        if settings.self_play is not None:
            self.league = League(self.policy, opponents)
        if self.is_training and getattr(settings.hyperparameters, "meta_learning", False):
            self.reptile = Reptile(self.controller)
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
