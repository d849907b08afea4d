"""Small pieces that several networks share."""

from collections.abc import Sequence

import torch
from mlagents.trainers.torch_entities.layers import Initialization, linear_layer, lstm_layer
from torch import Tensor, nn

SATURATION = 0.999  # keeps atanh finite


def linear(inputs: int, outputs: int, gain: float = 1.0) -> nn.Linear:
    return linear_layer(inputs, outputs, Initialization.KaimingHeNormal, gain)


def one_hot(discrete: Tensor, branches: Sequence[int]) -> list[Tensor]:
    """Returns [rows, options] for each branch. Torch's own reads the values, which a tape could not replay."""
    return [discrete[:, branch, None] == torch.arange(size) for branch, size in enumerate(branches)]


class Swishes(nn.ModuleList):
    """A stack of linear layers with swish activations. With no layers, it is the identity."""

    def __init__(self, inputs: int, units: int, layers: int) -> None:
        super().__init__(linear(units if index else inputs, units, gain=2**0.5) for index in range(layers))
        self.outputs = units if layers else inputs

    def forward(self, x: Tensor) -> Tensor:
        for layer in self:
            x = nn.functional.silu(layer(x))
        return x


class Memory(nn.Module):
    """An LSTM whose output is concatenated to the latent. With a size of 0, it is the identity."""

    def __init__(self, feature_size: int, size: int) -> None:
        super().__init__()
        self.lstm = lstm_layer(feature_size, size // 2, batch_first=False) if size else None
        self.feature_size, self.width = feature_size, size // 2
        self.outputs = feature_size + size // 2

    def forward(self, z: Tensor, state: Tensor, steps: int = 1) -> tuple[Tensor, Tensor]:
        """`z` is [steps * agents, features], time-major. `state` is [agents, size], from before the first step."""
        if self.lstm is None:
            return z, state
        hidden, cell = (half.unsqueeze(0).contiguous() for half in state.split(self.width, dim=1))
        recalled, (hidden, cell) = self.lstm(z.reshape(steps, -1, self.feature_size), (hidden, cell))
        return torch.cat([z, recalled.reshape(-1, self.width)], dim=1), torch.cat([hidden, cell], dim=2).squeeze(0)


def bounded(raw: Tensor, low: float, high: float) -> Tensor:
    """Squashes `raw` into (low, high). Unlike a clamp, it keeps a gradient near the bounds."""
    return low + (high - low) * torch.sigmoid(raw)


class Squash(nn.Module):
    """Keeps a latent's size in bounds. SAC's policy would drive a tanh into saturation, while PPO gains by one."""

    def __init__(self, kind: str, size: int) -> None:
        super().__init__()
        if kind not in ("tanh", "norm", "none"):
            raise ValueError(f"There is no squash '{kind}'.")
        self._kind = kind
        # An identity weight and bias. Without them, torch's LayerNorm takes a path that is several times slower.
        self._plain = torch.ones(size), torch.zeros(size)

    def forward(self, raw: Tensor) -> Tensor:
        if self._kind == "norm":
            return nn.functional.layer_norm(raw, self._plain[0].shape, *self._plain)
        return torch.tanh(raw) if self._kind == "tanh" else raw

    def undone(self, z: Tensor) -> Tensor:
        """Returns values that `forward` turns into `z`."""
        return torch.atanh(z.clamp(-SATURATION, SATURATION)) if self._kind == "tanh" else z
