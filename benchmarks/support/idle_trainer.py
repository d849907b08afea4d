"""mlagents-learn with one more trainer_type, `idle`, which does nothing: the floor that no plugin can go under."""

from typing import Any

import numpy as np
from mlagents import plugins
from mlagents.trainers import learn
from mlagents.trainers.action_info import ActionInfo
from mlagents.trainers.policy import Policy
from mlagents.trainers.settings import HyperparamSettings
from mlagents.trainers.torch_entities.action_log_probs import LogProbsTuple
from mlagents.trainers.trainer import Trainer


class _IdlePolicy(Policy):
    def get_action(self, decision_requests: Any, worker_id: int = 0) -> ActionInfo:
        if not (count := len(decision_requests)):
            return ActionInfo.empty()
        action = self.behavior_spec.action_spec.empty_action(count)
        outputs = {"action": action, "log_probs": LogProbsTuple(np.zeros((count, 1)))}
        return ActionInfo(action, action, outputs, list(decision_requests.agent_id))

    def increment_step(self, n_steps: int) -> None: ...

    def get_current_step(self) -> int:
        return 0


class _IdleTrainer(Trainer):
    def __init__(self, name: str, cap: int, settings: Any, training: bool, load: bool, seed: int, path: str) -> None:
        super().__init__(name, settings, training, load, path, cap)

    def create_policy(self, parsed_behavior_id: Any, behavior_spec: Any) -> Policy:
        return _IdlePolicy(0, behavior_spec, self.trainer_settings.network_settings)

    def advance(self) -> None:
        for queue in self.trajectory_queues:
            self._step += sum(len(queue.get_nowait().steps) for _ in range(queue.qsize()))

    def add_policy(self, parsed_behavior_id: Any, policy: Policy) -> None: ...

    def save_model(self) -> None: ...

    def end_episode(self) -> None: ...

    @staticmethod
    def get_trainer_name() -> str:
        return "idle"


if __name__ == "__main__":
    plugins.all_trainer_types["idle"], plugins.all_trainer_settings["idle"] = _IdleTrainer, HyperparamSettings
    learn.main()
