"""The world model: forward, reward and inverse models on the latent. Their shapes do not depend on the sensors."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from mlagents_transfer.networks.blueprint import Blueprint
from mlagents_transfer.networks.layers import Squash, Swishes, bounded, linear, one_hot

LOG_SIGMA_RANGE = (-7.0, 1.0)


class ActionEncoder(nn.Module):
    """Encodes the action as the game received it. With no layers, it only one-hot encodes the discrete actions."""

    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__()
        sizes, actions = blueprint.sizes, blueprint.spec.actions
        self.branches = actions.branches
        self.hidden = Swishes(actions.continuous + actions.options, sizes.hidden_units, sizes.action_layers)
        self.head = linear(sizes.hidden_units, sizes.action_feature_size) if sizes.action_layers else None
        self.outputs = sizes.action_feature_size if sizes.action_layers else self.hidden.outputs

    def forward(self, continuous: Tensor, discrete: Tensor) -> Tensor:
        action = torch.cat([continuous, *one_hot(discrete, self.branches)], dim=1)
        return action if self.head is None else torch.tanh(self.head(self.hidden(action)))


class Prediction(NamedTuple):
    mean: Tensor
    log_sigma: Tensor | None


class ForwardModel(nn.Module):
    def __init__(self, blueprint: Blueprint, action_size: int) -> None:
        super().__init__()
        sizes = blueprint.sizes
        self.hidden = Swishes(sizes.feature_size + action_size, sizes.hidden_units, sizes.forward_layers)
        self.change = linear(self.hidden.outputs, sizes.feature_size, gain=0.1)
        self.squash = Squash(sizes.squash, sizes.feature_size)
        self.spread = linear(self.hidden.outputs, sizes.feature_size, gain=0.1) if sizes.use_var_predict else None

    def forward(self, z: Tensor, action: Tensor) -> Prediction:
        hidden = self.hidden(torch.cat([z, action], dim=1))
        # Predicting a residual before the squash keeps the result in the latent's range, and initially close to z.
        mean = self.squash(self.squash.undone(z) + self.change(hidden))
        if self.spread is None:
            return Prediction(mean, None)
        # The input is detached because the likelihood's gradient grows as 1/σ² and would swamp that of the mean.
        return Prediction(mean, bounded(self.spread(hidden.detach()), *LOG_SIGMA_RANGE))


class RewardModel(nn.Module):
    def __init__(self, blueprint: Blueprint, action_size: int) -> None:
        super().__init__()
        sizes = blueprint.sizes
        self.hidden = Swishes(sizes.feature_size + action_size, sizes.hidden_units, sizes.forward_layers)
        self.head = linear(self.hidden.outputs, 2, gain=0.1)

    def forward(self, z: Tensor, action: Tensor) -> tuple[Tensor, Tensor]:
        """Returns the predicted reward and the logit of termination, each of shape [rows]."""
        reward, done_logit = self.head(self.hidden(torch.cat([z, action], dim=1))).unbind(dim=1)
        return reward, done_logit


class InverseModel(nn.Module):
    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__()
        sizes, actions = blueprint.sizes, blueprint.spec.actions
        self.widths = [actions.continuous, *actions.branches]
        self.hidden = Swishes(2 * sizes.feature_size, sizes.hidden_units, sizes.inverse_layers)
        self.head = linear(self.hidden.outputs, sum(self.widths), gain=0.1)

    def forward(self, z: Tensor, next_z: Tensor) -> tuple[Tensor, list[Tensor]]:
        """Predicts the action that led from `z` to `next_z`: its continuous values, and logits for each branch."""
        continuous, *logits = self.head(self.hidden(torch.cat([z, next_z], dim=1))).split(self.widths, dim=1)
        return continuous, logits
