"""Holds all of one agent's networks, each under its part name."""

import copy
from collections.abc import Collection

import numpy as np
import torch
from torch import Tensor, nn

from mlagents_transfer.networks.blueprint import TARGETS, Blueprint
from mlagents_transfer.networks.critics.group_value import GroupValue
from mlagents_transfer.networks.critics.value import LatentValue, value_for
from mlagents_transfer.networks.encoder import Encoder
from mlagents_transfer.networks.policy import EntropyCoefficients, PolicyNetwork
from mlagents_transfer.networks.world_model import ActionEncoder, ForwardModel, InverseModel, RewardModel


class Graph:
    def __init__(self, blueprint: Blueprint) -> None:
        self.blueprint = blueprint
        present = blueprint.parts
        self.encoder = Encoder(blueprint)
        self.policy = PolicyNetwork(blueprint)
        self.trunk = Encoder(blueprint.trunk) if "trunk" in present else None
        self.value = value_for(blueprint)
        self.latent_value = LatentValue(blueprint) if "latent_value" in present else None
        self.group_value = GroupValue(blueprint) if "group_value" in present else None
        self.entropy = EntropyCoefficients(blueprint) if "entropy" in present else None
        self.action_encoder = ActionEncoder(blueprint)
        self.forward = ForwardModel(blueprint, self.action_encoder.outputs)
        self.reward = RewardModel(blueprint, self.action_encoder.outputs) if "reward" in present else None
        self.inverse = InverseModel(blueprint) if "inverse" in present else None
        self.target_encoder = self.encoder.target_copy()
        self.target_policy = copy.deepcopy(self.policy) if "target_policy" in present else None
        self.target_value = copy.deepcopy(self.value) if "target_value" in present else None
        self.parts: dict[str, nn.Module] = {name: getattr(self, name) for name in present}
        self.targets = frozenset(TARGETS).intersection(present)
        self._parameters: dict[str, list[Tensor]] = {name: list(part.parameters()) for name, part in self.parts.items()}
        self.learning: frozenset[str] = frozenset()
        self.let_learn(present)

    def latents(self, frames: list[Tensor]) -> tuple[Tensor, Tensor]:
        """Returns what the policy reads, and what the critics do. `frames` end with those of the privileged sensors."""
        z = self.encoder(frames)
        return z, z if self.trunk is None else self.trunk(frames)

    def record(self, frames: list[np.ndarray], parts: Collection[str]) -> None:
        """Shows frames to the normalisers of those of these parts that read sensors."""
        for name, encoder in (("encoder", self.encoder), ("trunk", self.trunk)):
            if encoder is not None and name in parts:
                encoder.record(frames)

    def let_learn(self, parts: Collection[str]) -> None:
        """Makes only these parts trainable. The others are frozen, but gradients still pass through them."""
        learning = frozenset(parts).intersection(self.parts).difference(TARGETS)
        if learning != self.learning:
            self.learning = learning
            for name, part in self.parts.items():
                part.requires_grad_(name in learning)

    @torch.no_grad()
    def polyak_update(self, target: str, tau: float) -> None:
        """Moves a target network a fraction `tau` towards its online network, unless that one is frozen."""
        if TARGETS[target] in self.learning:
            torch._foreach_lerp_(self._parameters[target], self._parameters[TARGETS[target]], tau)

    @torch.no_grad()
    def refresh(self, steady: bool) -> None:
        """Applies the normalisers' latest statistics. With `steady`, the input layers compensate so that the latent is
        unchanged: a fitted encoder can have large weights, and a small shift of its inputs would ruin the fit."""
        encoder = self.encoder
        if not steady:
            encoder.refresh()
            return
        before = [(front.normaliser.shift.clone(), front.normaliser.scale.clone()) for front in encoder.fronts]
        encoder.refresh()
        for front, offset, (shift, scale) in zip(encoder.fronts, encoder.offsets, before):
            if front.normaliser.applies:
                for layer in encoder.input_layers + self.target_encoder.input_layers:
                    weights = layer.weight[:, offset : offset + front.outputs]
                    layer.bias.add_(weights @ ((front.normaliser.shift - shift) * scale))
                    weights *= scale / front.normaliser.scale

    def copy_to_targets(self, parts: Collection[str] = tuple(TARGETS.values())) -> None:
        for target in self.targets:
            if TARGETS[target] in parts:
                self.parts[target].load_state_dict(self.parts[TARGETS[target]].state_dict())
