"""Soft actor-critic (Haarnoja et al., 2018)."""

import math

from torch import Tensor

from mlagents_transfer.experience.batch import Batch
from mlagents_transfer.networks.graph import Graph
from mlagents_transfer.networks.policy import ActionDistribution
from mlagents_transfer.objectives.loss import Loss
from mlagents_transfer.objectives.sac import Stream, chances_of, lower_value, sac_loss
from mlagents_transfer.training.algorithms.off_policy import OffPolicy

TAUGHT_ENTROPY_SHARE = 0.1  # of init_entcoef. The full entropy bonus would make a trained policy random again.


class SAC(OffPolicy):
    policy_form = "squashed"
    value_form = "action"
    # At the critic's learning rate, the latent shifts under the policy and the policy chases the critic's noise, so the
    # score on a solved game collapses every few thousand steps.
    rate_shares = {"encoder": 0.2, "policy": 0.3}

    @staticmethod
    def worth(graph: Graph, policy: ActionDistribution, features: Tensor, allowed: Tensor) -> Tensor:
        return lower_value(graph.value(features, graph.policy.to_game(policy.mean)), chances_of(policy))

    def start_parts(self, new_parts: frozenset[str]) -> None:
        if "entropy" in new_parts and self.graph.entropy is not None:
            share = TAUGHT_ENTROPY_SHARE if self.mode.is_skilled else 1
            self.graph.entropy.log_alpha.data.fill_(math.log(self.hyperparameters.init_entcoef * share))

    def explore_again(self) -> None:
        if self.graph.entropy is not None and "entropy" in self.graph.learning:
            least = math.log(self.hyperparameters.init_entcoef * TAUGHT_ENTROPY_SHARE)
            self.graph.entropy.log_alpha.data.clamp_(min=least)

    def learning_rates(self) -> dict[str, float]:
        rates, own = super().learning_rates(), self.hyperparameters.entcoef_learning_rate
        return rates if own is None or self.mode.is_skilled else {**rates, "entropy": own}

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
            )
            for each in self.signals
            if each.target is not None
        ]
        return sac_loss(self.graph, batch, policy_z, value_z, target_z, self.gamma, self.strength, anchor, streams)
