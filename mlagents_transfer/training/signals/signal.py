"""What a reward signal is: a reward beside the game's own, with a critic of its own on the latent."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor, nn

from mlagents_transfer.experience.batch import Batch
from mlagents_transfer.networks.adam import NamedAdam, moments_of, restore_moments
from mlagents_transfer.networks.graph import Graph
from mlagents_transfer.networks.value import value_for


@dataclass(frozen=True)
class SignalSetup:
    graph: Graph
    settings: Any  # ML-Agents' TrainerSettings
    game_sensors: Any  # all that the game sends, which a demonstration may hold
    has_critic: bool


class Signal(ABC):
    """Its critic is no part of the graph, so a signal can be added or removed between any two runs."""

    outlasts_episodes = False  # whether its return goes on past an episode's end
    optimizer: torch.optim.Optimizer | None = None  # that of its `networks`, which is saved with them

    def __init__(self, setup: SignalSetup, kind: str, gamma: float, networks: Sequence[nn.Module] = ()) -> None:
        self.name, self.part = kind.capitalize(), f"signal_{kind}"  # in TensorBoard, and in a checkpoint
        self.gamma, graph = gamma, setup.graph

        # Its critic reads what the graph's own reads: the latent, and that critic's memory.
        sizes = replace(graph.blueprint.sizes, feature_size=graph.value.memory.outputs, memory_size=0)
        self.critic: nn.Module = value_for(replace(graph.blueprint, sizes=sizes)) if setup.has_critic else nn.Module()
        has_target = setup.has_critic and graph.target_value is not None
        self.target = copy.deepcopy(self.critic).requires_grad_(False) if has_target else None
        self.adam = NamedAdam({"value": self.critic})
        self._networks = nn.ModuleList(networks)
        self._whole = nn.ModuleDict({"networks": self._networks, "critic": self.critic, "target": self.target})  # type: ignore[dict-item]

    @classmethod
    @abstractmethod
    def configured(cls, setup: SignalSetup) -> Sequence["Signal"]:
        """Those of this class that the config asks for."""

    @abstractmethod
    def rewards(self, batch: Batch) -> Tensor:
        """One for each step, already multiplied by the signal's strength."""

    def learn(self, batch: Batch) -> dict[str, float]:
        """Trains its networks, and returns their metrics."""
        return {}

    @torch.no_grad()
    def move_target(self, tau: float) -> None:
        if self.target is not None:
            torch._foreach_lerp_([*self.target.parameters()], [*self.critic.parameters()], tau)

    def state(self) -> dict[str, Tensor]:
        weights = {name: each.clone() for name, each in self._whole.state_dict().items()}  # Some have two names.
        return {**weights, **self.adam.state("critic"), **(moments_of(self.optimizer) if self.optimizer else {})}

    def restore(self, state: Mapping[str, Tensor], networks_alone: bool = False) -> bool:
        """Returns whether the saved sizes fit."""
        module, prefix = (self._networks, "networks.") if networks_alone else (self._whole, "")
        saved = {name.removeprefix(prefix): each for name, each in state.items() if name.startswith(prefix)}
        weights = {name: each for name, each in saved.items() if "/" not in name}
        if _shapes(weights) != _shapes(module.state_dict()):
            return False
        module.load_state_dict(weights)
        if not networks_alone:
            self.adam.restore("critic", {name: each for name, each in state.items() if "/" in name})
            if self.optimizer is not None:
                restore_moments(self.optimizer, state)
        return True


def _shapes(tensors: Mapping[str, Tensor]) -> dict[str, torch.Size]:
    return {name: each.shape for name, each in tensors.items()}
