"""TransferPolicy: answers the game's requests for decisions."""

import numpy as np
import torch
from mlagents.trainers.action_info import ActionInfo
from mlagents.trainers.behavior_id_utils import get_global_agent_id
from mlagents.trainers.policy import Policy
from mlagents.trainers.settings import NetworkSettings
from mlagents_envs.base_env import ActionTuple, BehaviorSpec, DecisionSteps
from mlagents_envs.timers import timed
from torch import Tensor

from mlagents_transfer.accelerate.routine import Routine
from mlagents_transfer.experience.chunk import Actor
from mlagents_transfer.experience.columns import to_tensor
from mlagents_transfer.experience.outliers import OutlierFilter
from mlagents_transfer.networks.graph import Graph
from mlagents_transfer.training.groups.squads import Squads
from mlagents_transfer.training.host.threads import Threads
from mlagents_transfer.training.host.trajectories import pack_notes
from mlagents_transfer.training.progress.contest import Contest
from mlagents_transfer.training.shaping.shaping import Shaping
from mlagents_transfer.transfer.controller import TransferController
from mlagents_transfer.transfer.decisions import Decisions
from mlagents_transfer.transfer.matching.teacher_sensors import GameSensors

_NO_ACTION = np.zeros((1, 0), np.int32)


class TransferPolicy(Policy):
    actor = Actor.POLICY

    def __init__(
        self,
        seed: int,
        behavior_spec: BehaviorSpec,
        settings: NetworkSettings,
        graph: Graph,
        controller: TransferController | None,
        sensors: GameSensors,
        outliers: OutlierFilter,
        threads: Threads,
        may_tape: bool = True,
    ) -> None:
        """Without a `controller` (--inference), it alone acts."""
        super().__init__(seed, behavior_spec, settings)
        self.graph = graph
        self.decisions = 0  # made in this process. The step count lags behind it until the trajectories arrive.
        self._controller, self.sensors, self.outliers, self.threads = controller, sensors, outliers, threads
        self._places, self._kept = sensors.places(range(len(sensors.sensors))), sensors.kept
        if self.use_recurrent:  # The critic's memory is carried along as the agent plays.
            self._kept += sensors.for_teacher
        self.shaping = Shaping()
        self.contest: Contest | None = None
        self._step, self.squads = 0, Squads()
        self.exploration = 0.0  # the epsilon of epsilon-greedy exploration, applied to each branch separately
        self._rng = np.random.default_rng([seed, 6])
        self.may_tape, self._routine = may_tape, Routine(may_tape)
        # ML-Agents keeps one memory vector per agent, so the policy's and the critic's are concatenated.
        self.m_size = 2 * graph.blueprint.sizes.memory_size

    def act_with(self, graph: Graph, shaping: Shaping) -> None:
        self.shaping = shaping
        if graph is not self.graph:
            self.graph = graph
            self.memory_dict.clear()

    @timed
    def get_action(self, decision_requests: DecisionSteps, worker_id: int = 0) -> ActionInfo:
        self.threads.before_acting()
        with self.threads.acting:
            return self._act(decision_requests, worker_id) if len(decision_requests) else ActionInfo.empty()

    def _act(self, decision_requests: DecisionSteps, worker_id: int) -> ActionInfo:
        count = len(decision_requests)
        agent_ids = decision_requests.agent_id.tolist()
        agents = [get_global_agent_id(worker_id, agent) for agent in agent_ids]
        blocked = decision_requests.action_mask
        allowed = ~np.hstack(blocked) if blocked else np.ones((count, self.graph.policy.actions.options), bool)
        as_sent = [self.outliers.frames(place, decision_requests.obs[place]) for place in self._places]
        frames, actions = [as_sent[index] for index in self._kept], self.graph.policy.actions
        if actions.entity_branches:  # Random play and teachers must not choose an empty row either.
            open_options = self.graph.policy.without_empty_rows(to_tensor(allowed), list(map(to_tensor, frames)))
            allowed = open_options.numpy(force=True) > 0
        squads, numbers = self.squads.muster(agents, worker_id, decision_requests.group_id)
        given = {"allowed": allowed, **self.shaping.acting_inputs(agents)}
        continuous, discrete, sample, log_prob = self._decide(agents, frames, given)
        if self.exploration and not self.network_settings.deterministic:
            explores = self._rng.random(discrete.shape) < self.exploration
            lots = self._rng.random(allowed.shape)
            for branch, own in enumerate(actions.split(lots)):
                own[np.arange(count), discrete[:, branch]] += ~explores[:, branch]
            discrete = actions.highest(lots, allowed)
        label = np.zeros((count, self._controller.label_size if self._controller else 0), np.float32)
        actor = np.full(count, self.actor)
        decisions = Decisions(agents, as_sent, allowed, continuous, discrete, actor, label, squads)
        self._overrule(decisions)
        self.decisions += count

        action = ActionTuple(decisions.continuous, decisions.discrete)
        self.check_nan_action(action)
        outputs = {"action": action, "log_probs": pack_notes(sample, log_prob, numbers, decisions)}
        return ActionInfo(action, action, outputs, agent_ids)

    def _overrule(self, decisions: Decisions) -> None:
        if self._controller is not None:
            self._controller.act(decisions)
        if self.contest is not None:
            self.contest.act(decisions)

    def _decide(self, agents: list[str], frames: list[np.ndarray], given: dict[str, np.ndarray]) -> list[np.ndarray]:
        if self.use_recurrent:
            given["memory"] = self.retrieve_memories(agents)
        observations, inputs = list(map(to_tensor, frames)), {name: to_tensor(each) for name, each in given.items()}
        with torch.no_grad():  # Under inference_mode, the tape would record whole layers instead of their kernels.
            every = [*observations, *inputs.values()]
            outputs = self._routine(lambda: self._outputs(observations, inputs), every, self.graph)
        found = {name: each.numpy(force=True).copy() for name, each in outputs.items()}  # The tape reuses its buffers.
        self.save_memories(agents, found.pop("memory", None))
        return list(found.values())

    def _outputs(self, observations: list[Tensor], inputs: dict[str, Tensor]) -> dict[str, Tensor]:
        graph = self.graph
        z, value_z = graph.latents(observations) if self.use_recurrent else (graph.encoder(observations), None)
        memory, value_memory = inputs["memory"].tensor_split(2, dim=1) if self.use_recurrent else (None, None)
        distribution, memory = graph.policy(z, inputs["allowed"], memory, 1, observations)
        if "sharpness" in inputs:
            distribution = distribution.sharpened(inputs["sharpness"])
        if self.network_settings.deterministic:
            sample, discrete = distribution.mean, distribution.likeliest_branches()
        else:
            sample, discrete = distribution.sample_gaussian(inputs.get("noise")), distribution.sample_branches()
        outputs = {
            "continuous": graph.policy.to_game(sample),
            "discrete": discrete,
            "sample": sample,
            "log_prob": distribution.log_prob(sample, discrete),
        }
        if value_z is not None:
            value_memory = graph.value.memory(value_z, value_memory)[1]
            outputs["memory"] = torch.cat([memory, value_memory], 1)
        return outputs

    def save_previous_action(self, agent_ids: list[str], action_tuple: ActionTuple) -> None:
        """Does nothing. ML-Agents calls this for every agent at every step, but we never read the previous action."""

    def retrieve_previous_action(self, agent_ids: list[str]) -> np.ndarray:
        return _NO_ACTION

    def remove_memories(self, agent_ids: list[str]) -> None:
        """Also reports the episode's end, since ML-Agents calls this right then, even for an agent without memory."""
        with self.threads.acting:
            super().remove_memories(agent_ids)
            for agent in agent_ids:
                squad = self.squads.leave(agent)
                self.shaping.end_episode(agent)
                if self._controller is not None:
                    self._controller.end_episode(agent)
                    self._controller.end_turns([squad] if squad else [])
                if self.contest is not None:
                    self.contest.end_episode(agent)

    def increment_step(self, n_steps: int) -> int:
        self._step += n_steps
        return self._step

    def get_current_step(self) -> int:
        return self._step
