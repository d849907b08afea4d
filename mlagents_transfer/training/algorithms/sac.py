"""Soft actor-critic (Haarnoja et al., 2018)."""

import math
from collections.abc import Mapping

import torch
from torch import Tensor

from mlagents_transfer.experience.batch import Batch
from mlagents_transfer.networks.graph import Graph
from mlagents_transfer.networks.policy import ActionDistribution
from mlagents_transfer.networks.value import SCALE_MEMORY, TwinQ, scale_of
from mlagents_transfer.objectives.loss import Loss
from mlagents_transfer.objectives.sac import Stream, chances_of, lower_value, sac_loss
from mlagents_transfer.storage.checkpoint import Checkpoint, Tensors
from mlagents_transfer.training.algorithms.off_policy import UPDATES_PER_RESCALE, OffPolicy

TAUGHT_ENTROPY_SHARE = 0.1  # of init_entcoef. The full entropy bonus would make a trained policy random again.
UPDATES_AT_FULL_RATE = 1500  # A fresh start has no skill to lose yet, so its `rate_shares` fall from 1 after these.


class SAC(OffPolicy):
    policy_form = "squashed"
    value_form = "action"
    # At the critic's learning rate, the latent shifts under the policy and the policy chases the critic's noise, so the
    # score on a solved game collapses every few thousand steps.
    rate_shares = {"encoder": 0.2, "policy": 0.3}

    _return_scale = 1.0

    def draw(self) -> Batch:
        """Every step of a sequence is learnt from, so n-step returns cost no more passes through the networks."""
        options = self.hyperparameters
        length = max(self.sequence_length, min(options.n_step, options.batch_size))
        return self.replay.sample(self.rng, max(1, options.batch_size // length), length)

    def rate_gains(self) -> dict[Tensor, float]:
        """The critic's head learns in units of the returns' scale. Adam's steps would else suit one size of reward."""
        assert isinstance(self.graph.value, TwinQ)
        return dict.fromkeys(self.graph.value.head, self._return_scale)

    def take_note(self, batch: Batch, metrics: Mapping[str, Tensor]) -> None:
        if self.update_count % UPDATES_PER_RESCALE == 1 and (returns := metrics["return"]).isfinite().all():
            scale = scale_of(returns.mean(), returns.var(correction=0)).item()
            self._return_scale = self._return_scale**SCALE_MEMORY * scale ** (1 - SCALE_MEMORY)

    def state(self) -> dict[str, Tensors]:
        scale = torch.tensor([self._return_scale], dtype=torch.float64, device="cpu")
        return {**super().state(), "optimizer": {"return_scale": scale}}

    def restore(self, checkpoint: Checkpoint) -> None:
        super().restore(checkpoint)
        self._return_scale = float(checkpoint.read("optimizer").get("return_scale", 1.0))

    @staticmethod
    def worth(graph: Graph, policy: ActionDistribution, features: Tensor, allowed: Tensor) -> Tensor:
        return lower_value(graph.value(features, graph.policy.to_game(policy.mean)), chances_of(policy))

    def start_parts(self, new_parts: frozenset[str]) -> None:
        if "entropy" in new_parts and self.graph.entropy is not None:
            share = TAUGHT_ENTROPY_SHARE if self.mode.is_skilled else 1
            self.graph.entropy.log_alpha.data.fill_(math.log(self.hyperparameters.init_entcoef * share))

    def learning_rates(self) -> dict[str, float]:
        rates, own = super().learning_rates(), self.hyperparameters.entcoef_learning_rate
        if self.mode.is_skilled:
            return rates
        early = min(1.0, UPDATES_AT_FULL_RATE / max(self.update_count, 1))
        hurried = {part: rates[part] * max(1.0, early / share) for part, share in self.rate_shares.items()}
        return {**rates, **hurried, **({} if own is None else {"entropy": own})}

    def algorithm_loss(
        self, batch: Batch, policy_z: Tensor, value_z: Tensor, target_z: Tensor, anchor: ActionDistribution | None
    ) -> Loss:
        streams = [
            Stream(
                each.name,
                each.critic,
                each.target,
                batch.extras[each.name],
                batch.terminal * (not each.outlasts_episodes),
                each.gamma,
                batch.extras[f"{each.name}.weight"],
            )
            for each in self.signals
            if each.target is not None
        ]
        n = self.hyperparameters.n_step
        return sac_loss(self.graph, batch, policy_z, value_z, target_z, self.gamma, self.strength, anchor, streams, n)
