"""Curiosity, RND and GAIL: the host's own reward providers, each with a critic on our latent."""

import copy
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import torch
from mlagents.trainers.buffer import AgentBuffer, BufferKey
from mlagents.trainers.settings import GAILSettings, RewardSignalSettings, RewardSignalType
from mlagents.trainers.torch_entities.components.reward_providers import (
    BaseRewardProvider,
    CuriosityRewardProvider,
    GAILRewardProvider,
    create_reward_provider,
)
from mlagents.trainers.torch_entities.components.reward_providers.gail_reward_provider import DiscriminatorNetwork
from mlagents.trainers.trajectory import ObsUtil
from mlagents_envs.base_env import BehaviorSpec
from torch import Tensor, nn

from mlagents_transfer.experience.batch import Batch
from mlagents_transfer.experience.columns import to_tensor
from mlagents_transfer.networks.adam import NamedAdam, moments_of, restore_moments, spare_from_absurd_gradients
from mlagents_transfer.networks.graph import Graph
from mlagents_transfer.networks.value import value_for
from mlagents_transfer.training.signals.demonstrations import Demonstrations
from mlagents_transfer.transfer.matching.teacher_sensors import GameSensors


class _Column(np.ndarray):
    """Serves as an AgentBufferField, without being a list of rows."""

    def to_ndarray(self) -> np.ndarray:
        return np.asarray(self)


def as_agent_buffer(batch: Batch) -> AgentBuffer:
    """Its real steps, without the padding."""
    columns = {
        BufferKey.CONTINUOUS_ACTION: batch.continuous,
        BufferKey.DISCRETE_ACTION: batch.discrete,
        BufferKey.DONE: batch.terminal,
        BufferKey.MASKS: batch.mask,
    }
    for index, frames in enumerate(batch.observations):
        columns[ObsUtil.get_name_at(index)] = batch.now(frames)
        columns[ObsUtil.get_name_at_next(index)] = batch.after(frames)
    buffer, real = AgentBuffer(), batch.mask > 0
    for key, column in columns.items():
        if column.numel():
            buffer[key] = column[real].cpu().numpy().view(_Column)
    return buffer


class _Gail(GAILRewardProvider):
    """The host's reads the demonstrations itself, and would refuse those that hold a teacher's sensors too."""

    def __init__(self, specs: BehaviorSpec, settings: GAILSettings, expert: AgentBuffer) -> None:
        BaseRewardProvider.__init__(self, specs, settings)
        self._discriminator_network, self._demo_buffer = DiscriminatorNetwork(specs, settings), expert
        self.optimizer = torch.optim.Adam(self._discriminator_network.parameters(), lr=settings.learning_rate)


class Signal:
    """Its critic is no part of the graph, so a signal can be added or removed between any two runs."""

    def __init__(
        self,
        kind: RewardSignalType,
        settings: RewardSignalSettings,
        graph: Graph,
        game_sensors: GameSensors,
        has_critic: bool = True,
    ) -> None:
        self.name, self.part = kind.value.capitalize(), f"signal_{kind.value}"  # in TensorBoard, and in a checkpoint
        self.gamma = settings.gamma
        blueprint = graph.blueprint
        if kind == RewardSignalType.GAIL:
            expert = Demonstrations.find(settings.demo_path, game_sensors, blueprint.spec.actions).steps()
            self._provider = _Gail(blueprint.spec.to_host(), settings, expert)
        else:
            self._provider = create_reward_provider(kind, blueprint.spec.to_host(), settings)
        spare_from_absurd_gradients(self._provider.optimizer)
        self.outlasts_episodes: bool = self._provider.ignore_done

        # It reads what the graph's own critic reads: the latent, and that critic's memory.
        sizes = replace(blueprint.sizes, feature_size=graph.value.memory.outputs, memory_size=0)
        self.critic: nn.Module = value_for(replace(blueprint, sizes=sizes)) if has_critic else nn.Module()
        has_target = has_critic and graph.target_value is not None
        self.target = copy.deepcopy(self.critic).requires_grad_(False) if has_target else None
        self.adam = NamedAdam({"value": self.critic})
        self._networks = nn.ModuleList(self._provider.get_modules().values())
        self._whole = nn.ModuleDict({"networks": self._networks, "critic": self.critic, "target": self.target})  # type: ignore[dict-item]

    def rewards(self, batch: Batch) -> Tensor:
        """For each step, times `strength`."""
        rewards = torch.zeros_like(batch.mask)
        rewards[batch.mask > 0] = to_tensor(np.asarray(self._provider.evaluate(as_agent_buffer(batch)), np.float32))
        return self._provider.strength * rewards.nan_to_num(0.0, 0.0, 0.0)

    def learn(self, batch: Batch) -> dict[str, float]:
        return {name: float(value) for name, value in self._provider.update(as_agent_buffer(batch)).items()}

    @torch.no_grad()
    def move_target(self, tau: float) -> None:
        if self.target is not None:
            torch._foreach_lerp_([*self.target.parameters()], [*self.critic.parameters()], tau)

    def state(self) -> dict[str, Tensor]:
        weights = {name: each.clone() for name, each in self._whole.state_dict().items()}  # some have two names
        return {**weights, **self.adam.state("critic"), **moments_of(self._provider.optimizer)}

    def restore(self, state: Mapping[str, Tensor], networks_alone: bool = False) -> bool:
        """Whether it fits. A transfer takes the `networks_alone`, since its latent may be another."""
        module, prefix = (self._networks, "networks.") if networks_alone else (self._whole, "")
        saved = {name.removeprefix(prefix): each for name, each in state.items() if name.startswith(prefix)}
        weights = {name: each for name, each in saved.items() if "/" not in name}
        if _shapes(weights) != _shapes(module.state_dict()):
            return False
        module.load_state_dict(weights)
        if not networks_alone:
            self.adam.restore("critic", {name: each for name, each in state.items() if "/" in name})
            restore_moments(self._provider.optimizer, state)
        if isinstance(self._provider, CuriosityRewardProvider):
            self._provider._has_updated_once = True  # or it would pay nothing until its next update
        return True


def _shapes(tensors: Mapping[str, Tensor]) -> dict[str, torch.Size]:
    return {name: each.shape for name, each in tensors.items()}
