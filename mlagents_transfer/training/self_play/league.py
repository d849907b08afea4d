"""The policies for ML-Agents' self-play: one for each team, of which one at a time is the learner."""

import copy
import itertools
from collections.abc import Mapping

import numpy as np
from mlagents.trainers.action_info import ActionInfo
from mlagents_envs.base_env import DecisionSteps

from mlagents_transfer.experience.chunk import Actor
from mlagents_transfer.networks.graph import Graph
from mlagents_transfer.training.policy import TransferPolicy
from mlagents_transfer.training.self_play.opponents import Opponent
from mlagents_transfer.transfer.decisions import Decisions
from mlagents_transfer.transfer.distillation.teacher import Teacher


class League:
    def __init__(self, learner: TransferPolicy, fixed: Mapping[str, Opponent]) -> None:
        self.learner, self.fixed = learner, fixed
        self.learning_team: int | None = None
        self.opponent: Graph | Teacher | None = self.snapshot()  # who plays for the other teams. None plays at random.

    def snapshot(self) -> Graph:
        snapshot = copy.copy(self.learner.graph)
        snapshot.encoder, snapshot.policy = copy.deepcopy((snapshot.encoder, snapshot.policy))
        return snapshot


class TeamPolicy(TransferPolicy):
    """Acts through the learner (with any random play or teacher) while its team learns, otherwise as the opponent."""

    actor = Actor.GHOST

    def __init__(self, league: League, team: int) -> None:
        learner = league.learner
        super().__init__(
            learner.seed + 1 + team,
            learner.behavior_spec,
            learner.network_settings,
            league.snapshot(),
            None,
            learner.sensors,
            learner.outliers,
            learner.threads,
            learner.may_tape,
        )
        self._league, self._team, self.squads = league, team, learner.squads
        self.memory_dict, self.previous_memory_dict = learner.memory_dict, learner.previous_memory_dict

    def get_action(self, decision_requests: DecisionSteps, worker_id: int = 0) -> ActionInfo:
        if self._league.learning_team == self._team:
            return self._league.learner.get_action(decision_requests, worker_id)
        if isinstance(opponent := self._league.opponent, Graph):
            self.graph, self.shaping = opponent, self._league.learner.shaping
        return super().get_action(decision_requests, worker_id)

    def _overrule(self, decisions: Decisions) -> None:
        everyone = np.ones(len(decisions.agents), bool)
        if (opponent := self._league.opponent) is None:
            decisions.play_at_random(everyone, self.graph, self._rng)
        elif isinstance(opponent, Teacher):
            opponent.play(decisions, everyone, self.graph, self._rng)

    def remove_memories(self, agent_ids: list[str]) -> None:
        self._league.learner.remove_memories(agent_ids)
        for opponent, agent in itertools.product(self._league.fixed.values(), agent_ids):
            assert isinstance(opponent.player, Teacher)
            opponent.player.end_episode(agent)

    def get_weights(self) -> list[Graph]:
        """ML-Agents passes no weights round, since `LeagueTrainer` keeps the snapshots."""
        return []

    def load_weights(self, values: list[Graph]) -> None:
        pass
