"""Soft actor-critic (Haarnoja et al., 2018)."""

import math
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from mlagents_transfer.experience.batch import Batch
from mlagents_transfer.networks.critics.twin_q import TwinQ
from mlagents_transfer.networks.graph import Graph
from mlagents_transfer.networks.policy import ActionDistribution
from mlagents_transfer.objectives.loss import Loss
from mlagents_transfer.objectives.sac import Choices, Draw, Stream, critic_loss, lower_value, policy_loss
from mlagents_transfer.training.algorithms.off_policy import OffPolicy

TAUGHT_ENTROPY_SHARE = 0.1  # of init_entcoef. The full entropy bonus would make a trained policy random again.
POLICY_DELAY = 2  # The policy learns in one of so many updates, and so from a critic that has caught up with it.
STATISTICS_MEMORY = 100  # updates
# Where n_step is unset. A return through old continuous actions is that of an older policy, and so has to be short.
DISCRETE_N_STEP, CONTINUOUS_N_STEP = 4, 2


def _twin_q(part: object) -> TwinQ:
    assert isinstance(part, TwinQ)
    return part


class SAC(OffPolicy):
    policy_form = "squashed"
    value_form = "action"
    squash = "norm"
    imitation_scale = 0.05  # a few steps' rewards, in the critic's unit
    learns_from_last_frames = True  # They count in BatchNorm's statistics.

    @property
    def moves_policy(self) -> bool:
        return self.update_count % POLICY_DELAY == 0

    @property
    def n_step(self) -> int:
        usual = CONTINUOUS_N_STEP if self.graph.policy.actions.continuous else DISCRETE_N_STEP
        return self.hyperparameters.n_step or usual

    def draw(self) -> Batch:
        """Every step of a sequence is learnt from, so n-step returns cost no more passes through the networks."""
        options = self.hyperparameters
        length = max(self.sequence_length, min(self.n_step, options.batch_size))
        return self.replay.sample(self.rng, max(1, options.batch_size // length), length)

    def take_note(self, batch: Batch, metrics: Mapping[str, Tensor]) -> None:
        own = {"Extrinsic": self.graph.value} if "value" in self.graph.learning else {}
        for name, part in (own | {each.name: each.critic for each in self.signals}).items():
            critic = _twin_q(part)
            critic.keep_unit_length()
            critic.follow(metrics[f"{name}.statistics"], 1 / min(self.update_count, STATISTICS_MEMORY))
            critic.record(metrics[f"{name}.return_size"], metrics[f"{name}.reach"])

    @staticmethod
    def worth(graph: Graph, policy: ActionDistribution, features: Tensor, frames: Sequence[Tensor]) -> Tensor:
        return lower_value(
            _twin_q(graph.value), features, graph.policy.to_game(policy.mean), Choices.of(policy), frames
        )

    def start_parts(self, new_parts: frozenset[str]) -> None:
        if "entropy" in new_parts and self.graph.entropy is not None:
            share = TAUGHT_ENTROPY_SHARE if self.mode.inherited_steps else 1
            self.graph.entropy.log_alpha.data.fill_(math.log(self.hyperparameters.init_entcoef * share))

    def learning_rates(self) -> dict[str, float]:
        rates, own = super().learning_rates(), self.hyperparameters.entcoef_learning_rate
        return rates if own is None else {**rates, "entropy": own}

    def algorithm_loss(self, batch: Batch, policy_z: Tensor, value_z: Tensor, target_z: Tensor) -> Loss:
        graph, streams, draw = self.graph, self._streams(batch), Draw.of(self.graph, batch, policy_z)
        features = streams[0].critic.memory(value_z, batch.value_memory, batch.length + 1)[0]
        with torch.no_grad():
            target_features = streams[0].target.memory(target_z, batch.value_memory, batch.length + 1)[0]
        critics, taken = critic_loss(batch, draw, features, target_features, streams, self.n_step)
        if not self.moves_policy:
            return critics
        policy = policy_loss(graph, batch, draw, features, streams, taken)
        return Loss(critics.total + policy.total, {**critics.metrics, **policy.metrics})

    def _streams(self, batch: Batch) -> list[Stream]:
        critics = _twin_q(self.graph.value), _twin_q(self.graph.target_value)
        streams = [Stream("Extrinsic", *critics, self.strength * batch.reward, batch.terminal, self.gamma)]
        for each in self.signals:
            critics = _twin_q(each.critic), _twin_q(each.target)
            reward, weight = batch.extras[each.name], batch.extras[f"{each.name}.weight"]
            terminal = batch.terminal * (not each.outlasts_episodes)
            streams.append(Stream(each.name, *critics, reward, terminal, each.gamma, weight))
        return streams
