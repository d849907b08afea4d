"""Curiosity, RND and GAIL: ML-Agents' own reward providers."""

from collections.abc import Mapping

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
from torch import Tensor

from mlagents_transfer.experience.batch import Batch
from mlagents_transfer.experience.columns import to_tensor
from mlagents_transfer.networks.adam import spare_from_absurd_gradients
from mlagents_transfer.training.signals.demonstrations import Demonstrations
from mlagents_transfer.training.signals.signal import Signal, SignalSetup

# A new discriminator gives rewards at random, which the policy would learn to chase. So it repeats its first updates.
HEAD_START_UPDATES, HEAD_START_REPEATS = 256, 8


class _Column(np.ndarray):
    """Serves as an AgentBufferField, without being a list of rows."""

    def to_ndarray(self) -> np.ndarray:
        return np.asarray(self)


def as_agent_buffer(batch: Batch) -> AgentBuffer:
    """Converts a batch to ML-Agents' AgentBuffer, without the padding."""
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
    """Takes loaded demonstrations, since ML-Agents' provider would reject files that hold privileged sensors."""

    def __init__(self, specs: BehaviorSpec, settings: GAILSettings, expert: AgentBuffer) -> None:
        BaseRewardProvider.__init__(self, specs, settings)
        self._discriminator_network, self._demo_buffer = DiscriminatorNetwork(specs, settings), expert
        self.optimizer = torch.optim.Adam(self._discriminator_network.parameters(), lr=settings.learning_rate)

    def update(self, mini_batch: AgentBuffer) -> dict[str, float]:
        is_new = all(each["step"] < HEAD_START_UPDATES for each in self.optimizer.state.values())
        for _ in range(HEAD_START_REPEATS if is_new else 1):
            metrics = super().update(mini_batch)
        return metrics


class StockSignal(Signal):
    def __init__(self, setup: SignalSetup, kind: RewardSignalType, settings: RewardSignalSettings) -> None:
        spec = setup.graph.blueprint.spec
        if kind == RewardSignalType.GAIL:
            expert = Demonstrations.find(settings.demo_path, setup.game_sensors, spec.actions).steps(with_guesses=True)
            self._provider = _Gail(spec.to_host(), settings, expert)
        else:
            self._provider = create_reward_provider(kind, spec.to_host(), settings)
        super().__init__(setup, kind.value, settings.gamma, list(self._provider.get_modules().values()))
        self.optimizer, self.outlasts_episodes = self._provider.optimizer, self._provider.ignore_done
        spare_from_absurd_gradients(self._provider.optimizer)

    @classmethod
    def configured(cls, setup: SignalSetup) -> list[Signal]:
        signals = setup.settings.reward_signals.items()
        return [
            cls(setup, kind, each) for kind, each in signals if kind != RewardSignalType.EXTRINSIC and each.strength
        ]

    def rewards(self, batch: Batch) -> Tensor:
        rewards = torch.zeros_like(batch.mask)
        rewards[batch.mask > 0] = to_tensor(np.asarray(self._provider.evaluate(as_agent_buffer(batch)), np.float32))
        return self._provider.strength * rewards.nan_to_num(0.0, 0.0, 0.0)

    def learn(self, batch: Batch) -> dict[str, float]:
        return self._provider.update(as_agent_buffer(batch))

    def restore_networks(self, state: Mapping[str, Tensor]) -> bool:
        fits = super().restore_networks(state)
        if fits and isinstance(self._provider, CuriosityRewardProvider):
            self._provider._has_updated_once = True  # Otherwise its rewards would be 0 until its next update.
        return fits
