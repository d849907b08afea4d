"""Moves Adam's moments along the same graft as the weights."""

import copy
from collections.abc import Callable, Mapping

import torch
from torch import Tensor

from mlagents_transfer.networks.adam import MOMENTS
from mlagents_transfer.networks.graph import Graph


@torch.no_grad()
def graft_moments(
    saved: Mapping[str, Tensor], source: Graph, graph: Graph, graft: Callable[[Graph, Graph], None]
) -> dict[str, Tensor]:
    """`saved` and the result are one optimiser's state. `graft` must only move weights, and set new ones to constants.

    The moments are put in the place of the weights, and grafted. So each goes wherever its weight has gone.
    """
    old, new = copy.deepcopy(source), copy.deepcopy(graph)

    def grafted(key: str | None) -> dict[str, Tensor]:
        for name, weights in _weights(old).items():
            weights.copy_(saved.get(f"{name}/{key}", torch.zeros(())))
        graft(old, new)
        return {name: weights.clone() for name, weights in _weights(new).items()}

    constants, steps = grafted(None), grafted("step")
    means, squares = map(grafted, MOMENTS)
    state = {}
    for name, constant in constants.items():
        is_kept = steps[name] != constant
        if is_kept.any():
            moments = means[name] * is_kept, _filled_in(squares[name].abs(), is_kept)  # A graft may turn a sign.
            state[f"{name}/step"] = steps[name][is_kept].abs().median()
            state |= {f"{name}/{key}": each for key, each in zip(MOMENTS, moments)}
    return state


def _weights(graph: Graph) -> dict[str, Tensor]:
    return {name: each for part in graph.blueprint.own_parts for name, each in graph.parts[part].named_parameters(part)}


def _filled_in(squares: Tensor, is_kept: Tensor) -> Tensor:
    """Gives a new weight the mean of its row, or else of its layer. From 0, Adam would step it far too far."""
    rows, kept = (each.reshape(-1, each.shape[-1]) for each in (squares * is_kept, is_kept))
    counts = kept.sum(dim=1, keepdim=True)
    usual = torch.where(counts > 0, rows.sum(dim=1, keepdim=True) / counts, rows.sum() / counts.sum())
    return torch.where(kept, rows, usual).view_as(squares)
