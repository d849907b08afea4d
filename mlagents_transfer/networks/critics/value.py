"""The critics of a state's value."""

import torch
from torch import Tensor, nn

from mlagents_transfer.networks.blueprint import Blueprint
from mlagents_transfer.networks.critics.twin_q import TwinQ
from mlagents_transfer.networks.layers import Memory, Swishes, linear
from mlagents_transfer.networks.statistics import RETURNS_WINDOW, RunningStatistics

# Atoms are at sinh(u) for evenly spaced u: 0.15 apart near 0 and 16% apart far from it, so they suit any reward scale.
ATOMS, LAST_ATOM = 121, 9.0


class StateValue(nn.Module):
    """V(z), trained on normalised returns (PopArt), so that one learning rate suits every game."""

    shift: Tensor
    scale: Tensor

    def __init__(self, blueprint: Blueprint, outputs: int = 1) -> None:
        super().__init__()
        sizes = blueprint.sizes
        self.memory = Memory(sizes.trunk_size, sizes.memory_size)
        self.hidden = Swishes(self.memory.outputs, sizes.hidden_units, sizes.value_layers)
        self.head = linear(self.hidden.outputs, outputs, gain=0.1)
        for name, start in {"shift": 0.0, "scale": 1.0}.items():
            self.register_buffer(name, torch.tensor([start]))
        self.returns = RunningStatistics(1, RETURNS_WINDOW)

    def forward(self, features: Tensor) -> Tensor:
        return self.head(self.hidden(features)).squeeze(1) * self.scale + self.shift

    @torch.no_grad()
    def rescale(self, returns: Tensor) -> None:
        """Updates the running mean and scale from these returns, and adjusts the head to preserve its outputs."""
        self.returns.add_block(returns.numpy(force=True)[:, None], len(returns))
        shift, spread = map(returns.new_tensor, self.returns.moments())
        # The scale has a floor, since a perfect agent's returns hardly vary, and normalising would amplify their noise.
        scale = torch.maximum(spread, 0.1 * shift.abs() + 0.01)
        self._make_up_for(shift, scale)
        self.shift.copy_(shift)
        self.scale.copy_(scale)

    def _make_up_for(self, shift: Tensor, scale: Tensor) -> None:
        self.head.weight.mul_(self.scale / scale)
        self.head.bias.mul_(self.scale).add_(self.shift - shift).div_(scale)


class CategoricalValue(StateValue):
    """A distributional critic: a categorical distribution over fixed returns (atoms), whose mean is V(z)."""

    atoms: Tensor

    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__(blueprint, ATOMS)
        spaced = torch.linspace(-LAST_ATOM, LAST_ATOM, ATOMS)
        self.register_buffer("atoms", spaced.sinh())
        self.head.bias.data.copy_(-2 * spaced.abs())  # otherwise the outermost atoms would dominate the mean

    def log_chances(self, features: Tensor) -> Tensor:
        return self.head(self.hidden(features)).log_softmax(dim=1)

    def forward(self, features: Tensor) -> Tensor:
        return self.log_chances(features).exp() @ self.atoms

    def _make_up_for(self, shift: Tensor, scale: Tensor) -> None:
        """Does nothing, since the head outputs logits, which do not depend on the returns' normalisation."""


def value_for(blueprint: Blueprint) -> StateValue | TwinQ:
    duelling = CategoricalValue if blueprint.sizes.use_distributional else StateValue
    forms: dict[str, type[StateValue] | type[TwinQ]] = {
        "state": StateValue,
        "group": StateValue,
        "action": TwinQ,
        "duelling": duelling,
    }
    return forms[blueprint.sizes.value_form](blueprint)


class LatentValue(nn.Sequential):
    """A small head on the latent, which is there only to train the encoder. Nothing reads its values."""

    def __init__(self, blueprint: Blueprint) -> None:
        units = max(blueprint.sizes.hidden_units // 2, 1)
        super().__init__(Swishes(blueprint.sizes.feature_size, units, 1), linear(units, 1, gain=0.1))
