"""Linear algebra for the layers that read an encoder's vector sensors, which plain gradients are slow to fit."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from mlagents_transfer.networks.encoder import Encoder
from mlagents_transfer.transfer.align.linear import covariance, inverse_root, solve
from mlagents_transfer.transfer.fitter import BLOCK, HELD_OUT_EVERY

MOST_VALUES = 1024  # The cost grows with their cube, so any further ones are left to plain gradients.
PENALTIES = (1e-6, 1e-4, 1e-2, 1.0)
REWEIGHINGS = 3


def is_vector(encoder: Encoder) -> Tensor:
    """Returns a mask of those inputs of `input_layers` that come from vector sensors."""
    fronts = encoder.fronts
    return torch.tensor([front.normaliser.sensor.kind == "vector" for front in fronts for _ in range(front.outputs)])


def _vector_columns(encoder: Encoder, inputs: Tensor) -> Tensor:
    return (is_vector(encoder) & (inputs.std(dim=0) > 1e-6)).nonzero()[:MOST_VALUES, 0]


@torch.no_grad()
def fit_input_layers(encoder: Encoder, inputs: Tensor, wanted: Sequence[Tensor]) -> None:
    """Corrects the layers by least squares, so that each gives its `wanted` outputs."""
    layers, columns = encoder.input_layers[: len(wanted)], _vector_columns(encoder, inputs)
    misses = torch.cat([each - layer(inputs) for each, layer in zip(wanted, layers)], dim=1).double()
    mean, spread = inputs.mean(dim=0)[columns], inputs.std(dim=0)[columns]
    rows = torch.cat([(inputs[:, columns] - mean) / spread, torch.ones_like(inputs[:, :1])], dim=1).double()

    def fitted(trust: Tensor, penalty: float) -> tuple[Tensor, Tensor]:
        weighed = (rows * trust[:, None] / trust.sum()).T
        solution = solve(weighed @ rows, weighed @ misses, penalty)
        return solution, (rows @ solution - misses).norm(dim=1)

    is_learnt = torch.arange(len(rows)) // BLOCK % HELD_OUT_EVERY != 1
    penalty = min(PENALTIES, key=lambda each: fitted(is_learnt.double(), each)[1][~is_learnt].sum().item())
    solution, errors = fitted(torch.ones_like(rows[:, 0]), penalty)
    for _ in range(REWEIGHINGS):  # so that the few frames which no linear map fits do not bend it
        solution, errors = fitted(1 / (errors + 1e-2), penalty)
    for layer, own in zip(layers, solution.float().split([layer.out_features for layer in layers], dim=1)):
        weights = own[:-1] / spread[:, None]
        layer.weight[:, columns] += weights.T
        layer.bias.add_(own[-1] - mean @ weights)


class WhitenedSteps(nn.Module):
    """Takes the input layers' steps in whitened coordinates. A speed is a small difference between two stacked
    frames, and plain gradients would take ages to find it."""

    def __init__(self, encoder: Encoder, inputs: Tensor) -> None:
        super().__init__()
        self._layers = encoder.input_layers[: -1 if encoder.goal else None]  # A goal's layer reads only some inputs.
        self._columns = _vector_columns(encoder, inputs)
        values, scale = inputs[:, self._columns], 1 / inputs.std(dim=0)[self._columns]
        self._mean = values.mean(dim=0)
        self._white = scale[:, None] * inverse_root(covariance(values * scale), 1e-3)
        shapes = [(layer.out_features, len(self._columns)) for layer in self._layers]
        self.steps = nn.ParameterList(map(torch.zeros, shapes))

    def take_gradients(self) -> None:
        for layer, step in zip(self._layers, self.steps):
            assert layer.weight.grad is not None and layer.bias.grad is not None
            step.grad = (layer.weight.grad[:, self._columns] - layer.bias.grad[:, None] * self._mean) @ self._white
            layer.weight.grad[:, self._columns] = 0

    @torch.no_grad()
    def give_steps(self) -> None:
        for layer, step in zip(self._layers, self.steps):
            change = step @ self._white.T
            layer.weight[:, self._columns] += change
            layer.bias.sub_(change @ self._mean)
            step.zero_()
