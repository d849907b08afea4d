"""Behavioural cloning, which runs ML-Agents' own BCModule on our encoder and policy."""

from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

import attr
import torch
from mlagents.trainers.torch_entities.action_log_probs import ActionLogProbs
from mlagents.trainers.torch_entities.agent_action import AgentAction
from mlagents.trainers.torch_entities.components.bc.module import BCModule
from mlagents.trainers.torch_entities.utils import ModelUtils
from torch import Tensor, nn

from mlagents_transfer.networks.adam import moments_of, restore_moments, spare_from_absurd_gradients
from mlagents_transfer.networks.graph import Graph
from mlagents_transfer.spec import AgentSpec
from mlagents_transfer.training.signals.demonstrations import Demonstrations
from mlagents_transfer.training.signals.signal import SignalSetup

DEFAULT_EPOCHS = 3  # as in ML-Agents


class _Actor(nn.Module):
    """Gives our networks the interface of an ML-Agents actor. Its batches are sequence-major; ours are time-major."""

    def __init__(self, graph: Graph) -> None:
        super().__init__()
        self.encoder, self.policy = graph.encoder, graph.policy

    def get_action_and_stats(
        self, inputs: list[Tensor], masks: Tensor | None, memories: Any, sequence_length: int
    ) -> tuple[AgentAction, dict[str, ActionLogProbs], None]:
        z = self.encoder(inputs)
        order = torch.arange(len(z)).view(-1, sequence_length).T.flatten()
        memory = memories[0] if self.policy.memory.lstm else None
        distribution, _ = self.policy(z[order], masks, memory, sequence_length, [each[order] for each in inputs])
        back, sample = order.argsort(), distribution.sample_gaussian()
        # Demonstrations hold actions on the game's scale. The clip is skipped, so out-of-range samples get a gradient.
        action = self.policy.to_game(sample) if self.policy.squashed else sample * self.policy.slope
        log_probs = ActionLogProbs(None, None, [branch[back] for branch in distribution.branches])
        return AgentAction(action[back], None), {"log_probs": log_probs}, None


class Cloning:
    def __init__(self, setup: SignalSetup) -> None:
        graph, settings = setup.graph, setup.settings
        demo_path = settings.behavioral_cloning.demo_path
        demonstrations = Demonstrations.find(demo_path, setup.game_sensors, graph.policy.actions)
        memory, options = settings.network_settings.memory, settings.hyperparameters
        self._step, shortest = 0, min(demonstrations.takes, key=lambda take: len(take.file))
        recorded = shortest.file.header
        policy = SimpleNamespace(
            actor=_Actor(graph),
            behavior_spec=AgentSpec(recorded.sensors, recorded.actions).to_host(),
            use_recurrent=memory is not None,
            sequence_length=memory.sequence_length if memory else 1,
            m_size=graph.blueprint.sizes.memory_size,
            get_current_step=lambda: self._step,
        )
        # BCModule always reads a file, so it gets the shortest. Its buffer is then replaced with all the valid steps.
        own = attr.evolve(settings.behavioral_cloning, demo_path=recorded.path)
        self._module = module = BCModule(policy, own, options.learning_rate, options.batch_size, DEFAULT_EPOCHS)
        policy.behavior_spec, steps = graph.blueprint.spec.to_host(), demonstrations.steps(policy.sequence_length)
        module.demonstration_buffer = steps
        module.n_sequences = max(min(module.batch_size, steps.num_experiences) // policy.sequence_length, 1)
        spare_from_absurd_gradients(self._module.optimizer)

    def update(self, step: int) -> dict[str, float]:
        self._step = step
        curves = self._module.update()
        self._module.optimizer.zero_grad()  # Otherwise these gradients would leak into the next update.
        return {name: float(value) for name, value in curves.items()}

    def state(self) -> dict[str, Tensor]:
        return moments_of(self._module.optimizer)

    def restore(self, state: Mapping[str, Tensor], step: int) -> None:
        module = self._module
        restore_moments(module.optimizer, state)
        module.current_lr = module.decay_learning_rate.get_value(step)
        ModelUtils.update_learning_rate(module.optimizer, module.current_lr)
