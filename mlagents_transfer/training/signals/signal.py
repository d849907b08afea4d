"""The base class of reward signals: a reward besides the game's own, with its own critic."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor, nn

from mlagents_transfer.experience.batch import Batch
from mlagents_transfer.networks.adam import NamedAdam, moments_of, restore_moments
from mlagents_transfer.networks.critics.value import value_for
from mlagents_transfer.networks.graph import Graph
from mlagents_transfer.storage.checkpoint import Move, within


@dataclass(frozen=True)
class SignalSetup:
    graph: Graph
    settings: Any  # ML-Agents' TrainerSettings
    game_sensors: Any  # every sensor that the game sends, since a demonstration may hold privileged ones
    has_critic: bool
    gamma: float  # This and `strength` belong to the extrinsic reward.
    strength: float


class Signal(ABC):
    """A signal's critic is not part of the Graph, so a signal can be added or removed between any two runs."""

    outlasts_episodes = False  # whether its return bootstraps past the end of an episode
    is_charted = True  # whether its sum over an episode gets a curve
    optimizer: torch.optim.Optimizer | None = None  # trains the signal's `networks`, and is saved with them

    def __init__(self, setup: SignalSetup, kind: str, gamma: float, networks: Sequence[nn.Module] = ()) -> None:
        self.name, self.part = kind.capitalize(), f"signal_{kind}"  # its names in TensorBoard and in a checkpoint
        self.gamma, graph = gamma, setup.graph

        # This critic shares the main critic's input: its trunk's output, after its memory.
        sizes = replace(graph.blueprint.sizes, trunk_size=graph.value.memory.outputs, memory_size=0)
        self.critic: nn.Module = value_for(replace(graph.blueprint, sizes=sizes)) if setup.has_critic else nn.Module()
        has_target = setup.has_critic and graph.target_value is not None
        self.target = copy.deepcopy(self.critic).requires_grad_(False) if has_target else None
        self.adam = NamedAdam({"value": self.critic})
        self._networks = nn.ModuleList(networks)
        self._whole = nn.ModuleDict({"networks": self._networks, "critic": self.critic, "target": self.target})  # type: ignore[dict-item]

    @classmethod
    def configured(cls, setup: SignalSetup) -> Sequence["Signal"]:
        """Returns the signals of this class that the config asks for. A shaper makes its own."""
        return ()

    @abstractmethod
    def rewards(self, batch: Batch) -> Tensor:
        """Returns one reward per step, already multiplied by the signal's strength."""

    def weights(self, batch: Batch) -> Tensor:
        """Returns how much its critic counts for the policy at each step. Unlike a reward's size, this can be changed
        without the critic having to learn anew."""
        return torch.ones_like(batch.mask)

    def learn(self, batch: Batch) -> dict[str, float]:
        """Trains its networks, and returns their metrics."""
        return {}

    @torch.no_grad()
    def move_target(self, tau: float) -> None:
        if self.target is not None:
            torch._foreach_lerp_([*self.target.parameters()], [*self.critic.parameters()], tau)

    def state(self) -> dict[str, Tensor]:
        weights = {name: each.clone() for name, each in self._whole.state_dict().items()}  # Some tensors are shared.
        return {**weights, **self.adam.state("critic"), **(moments_of(self.optimizer) if self.optimizer else {})}

    def restore_networks(self, state: Mapping[str, Tensor]) -> bool:
        """Loads them with their optimiser's moments, or returns False if their shapes do not match."""
        fits = _load(self._networks, within(state, "networks."))
        if fits and self.optimizer is not None:
            restore_moments(self.optimizer, state)
        return fits

    def restore_critic(self, state: Mapping[str, Tensor], move: Move = lambda critic: critic) -> bool:
        """Does the same for the critic and its target. `move` fits each of them to changed actions."""
        critics = {"critic.": self.critic, "target.": self.target}
        saved = [(each, within(state, prefix)) for prefix, each in critics.items() if each is not None]
        fits = all(_load(each, weights and move(weights)) for each, weights in saved)
        if fits:
            self.adam.restore("critic", state)
        return fits


def _load(module: nn.Module, weights: Mapping[str, Tensor]) -> bool:
    if fits := _shapes(weights) == _shapes(module.state_dict()):
        module.load_state_dict(weights)
    return fits


def _shapes(tensors: Mapping[str, Tensor]) -> dict[str, torch.Size]:
    return {name: each.shape for name, each in tensors.items()}
