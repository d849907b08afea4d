"""Widens a source's latent without changing what its networks compute."""

from dataclasses import replace

import torch
from torch import Tensor

from mlagents_transfer.networks.blueprint import Blueprint
from mlagents_transfer.networks.graph import Graph


def with_width(blueprint: Blueprint, feature_size: int) -> Blueprint:
    return replace(blueprint, sizes=replace(blueprint.sizes, feature_size=feature_size))


@torch.no_grad()
def widened(old: Graph, feature_size: int) -> Graph:
    """Returns a copy whose extra latent values are 0. The weights that read them are random, so that gradients flow."""
    was = old.blueprint.sizes.feature_size
    new = Graph(with_width(old.blueprint, feature_size))
    for name, part in new.parts.items():
        before = old.parts[name].state_dict()
        for key, weights in part.state_dict().items():
            _place(before[key], weights, was, feature_size, is_stacked=key.startswith("weights."))
    return new


def _place(old: Tensor, new: Tensor, was: int, now: int, is_stacked: bool) -> None:
    """Copies `old` into the wider `new`. Axis 0 holds the outputs, except in the stacked layers of the twin critics."""
    if old.shape == new.shape:
        new.copy_(old)
        return
    places = [_places(before, after, was, now) for before, after in zip(old.shape, new.shape)]
    if not is_stacked and len(old) != len(new):
        new.zero_()
    new[torch.meshgrid(*places, indexing="ij")] = old


def _places(before: int, after: int, was: int, now: int) -> Tensor:
    """Returns each old index's new place. Latents come first on an axis, and the inverse model's input has two."""
    latents = (after - before) // (now - was)
    old = torch.arange(before)
    return old + (now - was) * (old // was).clamp(max=latents)
