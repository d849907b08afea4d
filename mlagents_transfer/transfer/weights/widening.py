"""Gives a source a wider latent, and leaves all that it does as it was."""

from dataclasses import replace

import torch
from torch import Tensor

from mlagents_transfer.networks.blueprint import Blueprint
from mlagents_transfer.networks.graph import Graph


def with_width(blueprint: Blueprint, feature_size: int) -> Blueprint:
    return replace(blueprint, sizes=replace(blueprint.sizes, feature_size=feature_size))


@torch.no_grad()
def widened(old: Graph, feature_size: int) -> Graph:
    """The new latent values start at 0. What reads them has fresh weights, or no gradient could reach them."""
    was = old.blueprint.sizes.feature_size
    new = Graph(with_width(old.blueprint, feature_size))
    for name, part in new.parts.items():
        before = old.parts[name].state_dict()
        for key, weights in part.state_dict().items():
            _place(before[key], weights, was, feature_size, is_stacked=key.startswith("weights."))
    return new


def _place(old: Tensor, new: Tensor, was: int, now: int, is_stacked: bool) -> None:
    """A layer's first axis holds its outputs, unless it is one of the stacked layers of two critics."""
    if old.shape == new.shape:
        new.copy_(old)
        return
    places = [_places(before, after, was, now) for before, after in zip(old.shape, new.shape)]
    if not is_stacked and len(old) != len(new):
        new.zero_()
    new[torch.meshgrid(*places, indexing="ij")] = old


def _places(before: int, after: int, was: int, now: int) -> Tensor:
    """Wherever an axis holds latents, they come first: one, or two as in the inverse model."""
    latents = (after - before) // (now - was)
    old = torch.arange(before)
    return old + (now - was) * (old // was).clamp(max=latents)
