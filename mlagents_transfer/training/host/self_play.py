"""The policies for ML-Agents' self-play: one for each team, of which one at a time is the learner."""

import copy

from mlagents.trainers.action_info import ActionInfo
from mlagents.trainers.settings import SelfPlaySettings
from mlagents.trainers.training_status import GlobalTrainingStatus, StatusType
from mlagents_envs.base_env import DecisionSteps

from mlagents_transfer.experience.chunk import Actor
from mlagents_transfer.networks.graph import Graph
from mlagents_transfer.training.policy import TransferPolicy

COPIES_PER_SWAP = 10  # This keeps a snapshot at most a tenth of the swap or save interval older than in ML-Agents.


def current_elo(behavior: str) -> float | None:
    """Returns ML-Agents' rating of the learner, which `Ending` records after each game."""
    return GlobalTrainingStatus.get_parameter_state(behavior, StatusType.ELO)


class League:
    """Infers which team is learning. ML-Agents never says, but gives each newly published policy to that team first."""

    def __init__(self, learner: TransferPolicy, settings: SelfPlaySettings) -> None:
        self.learner = learner
        self.learning_team: TeamPolicy | None = None
        self._is_unclaimed = self._was_claimed = False
        self._steps_between_copies = min(settings.save_steps, settings.swap_steps) / COPIES_PER_SWAP
        self._copy(0)

    def new_team(self) -> "TeamPolicy":
        team = TeamPolicy(self)
        self.learning_team = self.learning_team or team
        return team

    def publish(self, step: int) -> None:
        if self._is_unclaimed:  # No team took the last policy, so another behaviour is learning.
            self.learning_team = None
        self._is_unclaimed, self._was_claimed = True, not self._is_unclaimed
        if self.learner.graph is not self._copied or step > self._copied_at + self._steps_between_copies:
            self._copy(step)

    def claim(self, team: "TeamPolicy") -> None:
        # While another behaviour is learning, an isolated claim is only an opponent swap.
        if self._is_unclaimed and self._was_claimed:
            self.learning_team = team
        self._is_unclaimed = False

    def _copy(self, step: int) -> None:
        self._copied, self._copied_at = self.learner.graph, step
        snapshot = copy.copy(self._copied)
        snapshot.encoder, snapshot.policy = copy.deepcopy((snapshot.encoder, snapshot.policy))
        self.snapshot: Graph = snapshot


class TeamPolicy(TransferPolicy):
    """Acts through the learner (with any random play or teacher) while its team learns, otherwise with a snapshot."""

    actor = Actor.GHOST

    def __init__(self, league: League) -> None:
        learner = league.learner
        super().__init__(
            learner.seed,
            learner.behavior_spec,
            learner.network_settings,
            league.snapshot,
            None,
            learner.kept,
            learner.outliers,
            learner.threads,
            learner.may_tape,
        )
        self._league = league
        self.memory_dict, self.previous_memory_dict = learner.memory_dict, learner.previous_memory_dict

    def get_action(self, decision_requests: DecisionSteps, worker_id: int = 0) -> ActionInfo:
        if self._league.learning_team is self:
            return self._league.learner.get_action(decision_requests, worker_id)
        return super().get_action(decision_requests, worker_id)

    def remove_memories(self, agent_ids: list[str]) -> None:
        self._league.learner.remove_memories(agent_ids)

    def get_weights(self) -> list[Graph]:
        return [self._league.snapshot]

    def load_weights(self, values: list[Graph]) -> None:
        (self.graph,) = values
        self._league.claim(self)
