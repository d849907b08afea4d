"""Stands between the game and the trainers, so that a stop, a crash or an edit of the game loses and mixes nothing."""

from typing import Any

import numpy as np
from mlagents.trainers.behavior_id_utils import BehaviorIdentifiers
from mlagents.trainers.env_manager import EnvironmentStep, EnvManager
from mlagents.trainers.subprocess_env_manager import EnvironmentCommand, EnvironmentResponse
from mlagents_envs.base_env import BehaviorSpec
from mlagents_envs.logging_util import get_logger

from mlagents_transfer.experience.outliers import NEVER_SANE, UNKNOWN_COST
from mlagents_transfer.spec import AgentSpec, Sensor
from mlagents_transfer.training.checks.refusals import refusals
from mlagents_transfer.training.connection.edits import places_after_edit
from mlagents_transfer.training.host import launch
from mlagents_transfer.training.host.overlap import OverlappingEnvManager
from mlagents_transfer.training.meta_learning import Samplers, task_from
from mlagents_transfer.training.trainer import TransferTrainer
from mlagents_transfer.transfer.matching.renaming import rearrangements
from mlagents_transfer.transfer.matching.teacher_sensors import is_cost

logger = get_logger(__name__)

_Places = list[tuple[Sensor, int | None]]  # each sensor that the agent first had, and where the game sends it now


def _our_trainers() -> dict[str, TransferTrainer]:
    return {
        each.brain_name: each for each in refusals.behaviors if isinstance(each, TransferTrainer) and each.is_set_up
    }


class CarefulManager(EnvManager):
    """Is mixed in before a manager that steps the game."""

    first_step_infos: list[EnvironmentStep]

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        self._first_specs: dict[str, BehaviorSpec] = {}
        # By copy of the game and behaviour, since that copy's last start. None where the agent is as it first was.
        self._places: dict[tuple[int, str], _Places | None] = {}
        self._broken_statistics: set[str] = set()
        self._samplers: Samplers = {}
        self._task: Samplers | None = None  # under meta_learning, the values that stand in for those samplers

    def set_env_parameters(self, config: Any = None) -> None:
        """A game that restarts is given the task that it had."""
        if config and config is not self._task and launch.learns_to_adapt():
            steps = sum(each.get_step for each in _our_trainers().values())  # A resumed run goes on to new tasks.
            self._samplers, self._task = config, task_from(config, steps)
        super().set_env_parameters(self._task or config)

    def _move_to_next_task(self) -> None:
        learners = [each for each in _our_trainers().values() if each.reptile and each.should_still_train]
        if learners and all(each.reptile and each.reptile.is_task_done for each in learners):
            for each in learners:
                each.end_task()
            self.set_env_parameters(self._samplers)

    def specs_of(self, worker_id: int) -> dict[str, BehaviorSpec]:
        return self.training_behaviors

    def _step(self) -> list[EnvironmentStep]:
        refusals.note_game_step()
        if self._task is not None:
            self._move_to_next_task()
        return list(map(self._checked, super()._step()))

    def _reset_env(self, config: Any = None) -> list[EnvironmentStep]:
        return list(map(self._checked, super()._reset_env(config)))

    def reset(self, config: Any = None) -> int:
        """Ends every episode, since a restarted game gives the same ids to other agents. ML-Agents overlooks those
        that have made only one decision, and all team-mates."""
        for manager in self.agent_managers.values():
            for agent in list(manager._last_step_result):
                manager._clean_agent_data(agent)
            manager._group_status.clear()
            manager._current_group_obs.clear()
        return super().reset(config)

    def before_restart(self, worker_id: int) -> None:
        self._places = {key: each for key, each in self._places.items() if key[0] != worker_id}
        for trainer in _our_trainers().values():
            trainer.save_now()

    def after_restart(self) -> None:
        """ML-Agents would take in the game's first message only after it has answered that."""
        for trainer in _our_trainers().values():
            trainer.end_episode()
        for first in self.first_step_infos:
            known = {name: each for name, each in first.current_all_step_result.items() if name in self.agent_managers}
            self.process_steps([first._replace(current_all_step_result=known)])
        self.first_step_infos = []

    def _checked(self, step: EnvironmentStep) -> EnvironmentStep:
        for name, kinds in step.current_all_step_result.items():
            if (step.worker_id, name) not in self._places:
                self._places[step.worker_id, name] = self._compare(name, self.specs_of(step.worker_id)[name])
            if (places := self._places[step.worker_id, name]) is not None:
                for steps in kinds:
                    steps.obs = [_blank(each, len(steps)) if at is None else steps.obs[at] for each, at in places]
        for name, values in step.environment_stats.items():
            sound = [each for each in values if abs(each[0]) <= NEVER_SANE]
            if len(sound) < len(values) and name not in self._broken_statistics:
                self._broken_statistics.add(name)
                logger.warning(
                    f"The game's statistic '{name}' was NaN, infinite or absurdly large. Such values are left out of "
                    "its curve. Look for a division by 0 before StatsRecorder.Add."
                )
            values[:] = sound
        return step

    def _compare(self, name: str, spec: BehaviorSpec) -> _Places | None:
        launch.note_appeared(behavior := BehaviorIdentifiers.from_name_behavior_id(name).brain_name)
        first = self._first_specs.setdefault(name, spec)
        if first is spec or (first == spec and getattr(spec, "layout", None) is None):
            return None
        if (was := AgentSpec.from_host(first)) == (now := AgentSpec.from_host(spec)) and not rearrangements(was, now):
            return None
        places = places_after_edit(behavior, was, now, _our_trainers().get(behavior), launch.run_folder())
        return list(zip(was.sensors, places))


def _blank(sensor: Sensor, agents: int) -> np.ndarray:
    """Stands in for a sensor that has gone, so that the others keep their places."""
    return np.full((agents, *sensor.shape), UNKNOWN_COST if is_cost(sensor) else 0, np.float32)


class GameManager(CarefulManager, OverlappingEnvManager):
    def specs_of(self, worker_id: int) -> dict[str, BehaviorSpec]:
        (worker := self.env_workers[worker_id]).send(EnvironmentCommand.BEHAVIOR_SPECS)
        return worker.recv().payload

    def _assert_worker_can_restart(self, worker_id: int, exception: Exception) -> None:
        super()._assert_worker_can_restart(worker_id, exception)
        self.before_restart(worker_id)
        if self.run_options.env_settings.env_path is None:
            seconds = self.run_options.env_settings.timeout_wait
            logger.info(f"The game has stopped. Press Play within {seconds} seconds to go on, or use --resume later.")

    def _restart_failed_workers(self, first_failure: EnvironmentResponse) -> None:
        super()._restart_failed_workers(first_failure)
        self.after_restart()
