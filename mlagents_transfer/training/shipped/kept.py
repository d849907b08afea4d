"""`keep_as_shipped`: a behaviour plays the file that its source said to ship, while the others train."""

from pathlib import Path
from typing import Any

import numpy as np
from mlagents.trainers.action_info import ActionInfo
from mlagents.trainers.behavior_id_utils import BehaviorIdentifiers, get_global_agent_id
from mlagents.trainers.policy import Policy
from mlagents.trainers.settings import TrainerSettings
from mlagents.trainers.stats import StatsReporter
from mlagents.trainers.torch_entities.action_log_probs import LogProbsTuple
from mlagents.trainers.trainer import Trainer
from mlagents_envs.base_env import BehaviorSpec, DecisionSteps
from mlagents_envs.logging_util import get_logger

from mlagents_transfer.errors import Refusal
from mlagents_transfer.spec import AgentSpec
from mlagents_transfer.storage.behavior_folder import BehaviorFolder
from mlagents_transfer.storage.lineage import shipped_by
from mlagents_transfer.training.host import launch
from mlagents_transfer.training.host.ending import ending
from mlagents_transfer.training.host.threads import drain
from mlagents_transfer.training.shipped.model import Model, model_of
from mlagents_transfer.training.shipped.model_player import ModelPlayer

logger = get_logger(__name__)


class _KeptPolicy(Policy):
    def __init__(self, model: Model, spec: BehaviorSpec, settings: TrainerSettings) -> None:
        super().__init__(0, spec, settings.network_settings)
        self.use_recurrent = False  # The player keeps the memories.
        self._player = ModelPlayer(model, AgentSpec.from_host(spec), settings.network_settings.deterministic)

    def get_action(self, decision_requests: DecisionSteps, worker_id: int = 0) -> ActionInfo:
        if not (agents := decision_requests.agent_id.tolist()):
            return ActionInfo.empty()
        action = self._player.act(decision_requests, [get_global_agent_id(worker_id, agent) for agent in agents])
        outputs = {"action": action, "log_probs": LogProbsTuple(continuous=np.zeros((len(agents), 0)))}
        return ActionInfo(action, action, outputs, agents)

    def remove_memories(self, agent_ids: list[str]) -> None:
        for agent in agent_ids:
            self._player.forget(agent)


class KeptTrainer(Trainer):
    """It learns nothing, and saves nothing."""

    def __init__(
        self, behavior: str, _: int, settings: TrainerSettings, training: bool, load: bool, seed: int, path: str
    ) -> None:
        settings.self_play, settings.threaded = None, False
        super().__init__(behavior, settings, training, load, path)
        own = BehaviorFolder(Path(path), behavior)
        with ending.refusing():
            launch.connect(behavior, settings)
            saved = own.newest() if load else None
            source = shipped_by(saved) if saved else launch.find_source(settings, own)
            if isinstance(source, dict):
                raise Refusal(f"{behavior} has `keep_as_shipped: true`, and so plays one model. List only that one.")
            if source is None or isinstance(source, launch.UnmatchedBehavior):
                raise Refusal(
                    f"{behavior} has `keep_as_shipped: true`, but no old run has a model of it. Give it "
                    "`transfer_from` with that run or file, or remove keep_as_shipped."
                )
            self._model = model_of(source, seed)
        launch.note_kept(behavior)
        logger.info(f"{behavior} is kept as shipped: it plays {self._model.path}, and learns nothing.")

    @property
    def should_still_train(self) -> bool:
        """It holds the run open only until a behaviour that trains has appeared."""
        return launch.are_all_kept(ending.started)

    def create_policy(self, parsed_behavior_id: BehaviorIdentifiers, behavior_spec: BehaviorSpec) -> Policy:
        with ending.refusing():
            return _KeptPolicy(self._model, behavior_spec, self.trainer_settings)

    def add_policy(self, parsed_behavior_id: BehaviorIdentifiers, policy: Any) -> None:
        self.policies[parsed_behavior_id.behavior_id] = policy

    def advance(self) -> None:
        drain(self.trajectory_queues)
        StatsReporter.stats_dict[self.brain_name].clear()  # No summary ever takes them.

    def end_episode(self) -> None:
        pass

    def save_model(self) -> None:
        logger.info(f"{self.brain_name} was kept as shipped, so the model for your game is {self._model.path}")
