"""The critics."""

import torch
from torch import Tensor, nn

from mlagents_transfer.networks.blueprint import Blueprint
from mlagents_transfer.networks.layers import Memory, Swishes, linear

SCALE_MEMORY = 0.9
# Atoms are at sinh(u) for evenly spaced u: 0.15 apart near 0 and 16% apart far from it, so they suit any reward scale.
ATOMS, LAST_ATOM = 121, 9.0


def scale_of(mean: Tensor, variance: Tensor) -> Tensor:
    """Has a floor, since a perfect agent's returns hardly vary, and normalising would amplify their noise."""
    return torch.maximum(variance.sqrt(), 0.1 * mean.abs() + 0.01)


class StateValue(nn.Module):
    """V(z), trained on normalised returns (PopArt), so its gradient on the encoder has a similar size in every game."""

    shift: Tensor
    scale: Tensor
    weight: Tensor  # the decayed count of calls to `rescale`

    def __init__(self, blueprint: Blueprint, outputs: int = 1) -> None:
        super().__init__()
        sizes = blueprint.sizes
        self.memory = Memory(sizes.feature_size, sizes.memory_size)
        self.hidden = Swishes(self.memory.outputs, sizes.hidden_units, sizes.value_layers)
        self.head = linear(self.hidden.outputs, outputs, gain=0.1)
        for name, start in {"shift": 0.0, "scale": 1.0, "weight": 0.0}.items():
            self.register_buffer(name, torch.tensor([start]))

    def forward(self, features: Tensor) -> Tensor:
        return self.head(self.hidden(features)).squeeze(1) * self.scale + self.shift

    def multiply(self, factor: float) -> None:
        self.shift *= factor
        self.scale *= factor

    @torch.no_grad()
    def rescale(self, returns: Tensor) -> None:
        """Updates the running mean and scale from these returns, and adjusts the head to preserve its outputs."""
        self.weight.mul_(SCALE_MEMORY).add_(1)
        share = 1 / self.weight
        variance, mean = torch.var_mean(returns, correction=0)
        shift = self.shift.lerp(mean, share)
        mixed = self.scale.square().lerp(variance, share) + share * (1 - share) * (mean - self.shift).square()
        scale = scale_of(shift, mixed)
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

    def multiply(self, factor: float) -> None:
        super().multiply(factor)
        self.atoms *= factor

    def _make_up_for(self, shift: Tensor, scale: Tensor) -> None:
        """Does nothing, since the head outputs logits, which do not depend on the returns' normalisation."""


class TwinQ(nn.Module):
    """Two Q networks with LayerNorm, run as one stacked pass.

    Continuous actions are inputs. Each discrete option has an output, and the branches' values add up.
    """

    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__()
        sizes, actions = blueprint.sizes, blueprint.spec.actions
        self.memory = Memory(sizes.feature_size, sizes.memory_size)
        inputs = [self.memory.outputs + actions.continuous] + [sizes.hidden_units] * sizes.value_layers
        outputs = [*inputs[1:], max(actions.options, 1)]
        gains = [1.0] * sizes.value_layers + [0.1]
        self.weights = nn.ParameterList(
            gain * torch.randn(2, n, m) / n**0.5 for n, m, gain in zip(inputs, outputs, gains)
        )
        self.biases = nn.ParameterList(torch.zeros(2, 1, m) for m in outputs)
        # An identity weight and bias. Without them, torch's LayerNorm takes a path that is several times slower.
        self._plain = torch.ones(sizes.hidden_units), torch.zeros(sizes.hidden_units)

    def forward(self, features: Tensor, continuous: Tensor, learn: bool = True) -> Tensor:
        """Returns [2, rows, options or 1]. Without `learn`, gradients reach the inputs but not the weights."""
        x = torch.cat([features, continuous], dim=1).expand(2, -1, -1)
        for index, (weight, bias) in enumerate(zip(self.weights, self.biases)):
            if index:
                x = nn.functional.relu(nn.functional.layer_norm(x, x.shape[-1:], *self._plain))
            x = torch.baddbmm(bias, x, weight) if learn else torch.baddbmm(bias.detach(), x, weight.detach())
        return x

    @property
    def head(self) -> tuple[Tensor, Tensor]:
        return self.weights[-1], self.biases[-1]

    @torch.no_grad()
    def multiply(self, factor: float) -> None:
        for parameter in self.head:
            parameter.mul_(factor)


def value_for(blueprint: Blueprint) -> StateValue | TwinQ:
    duelling = CategoricalValue if blueprint.sizes.use_distributional else StateValue
    forms: dict[str, type[StateValue] | type[TwinQ]] = {
        "state": StateValue,
        "group": StateValue,
        "action": TwinQ,
        "duelling": duelling,
    }
    return forms[blueprint.sizes.value_form](blueprint)
