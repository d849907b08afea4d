"""What makes one agent play in several styles."""

import torch
from torch import Tensor, nn

from mlagents_transfer.networks.blueprint import Blueprint

GAIN = 5.0  # These few weights have to set the styles apart, so each of Adam's steps counts this many times.
FIRST_SPREAD = 0.15  # Styles that start alike take long to part, since nothing can tell them apart.


class StyleMap(nn.Module):
    """Each style scales and shifts the latent in its own way.

    The first style has no weights. So the other networks have their usual shapes, and play that style by themselves.
    """

    def __init__(self, styles: int, size: int, spread: float) -> None:
        super().__init__()
        self.weights = nn.Parameter(spread / GAIN * torch.randn(styles - 1, 2 * size))

    def forward(self, z: Tensor, style: Tensor) -> Tensor:
        """`style` has a number for each row, counted from 0."""
        chosen = (style[:, None] == torch.arange(1, len(self.weights) + 1)).float()
        scale, shift = (GAIN * chosen @ self.weights).chunk(2, dim=1)
        return z * (1 + scale) + shift

    @torch.no_grad()
    def folded(self, style: int) -> nn.Linear:
        """Returns one style as an ordinary layer."""
        scale, shift = (GAIN * self.weights[style - 1]).chunk(2)
        layer = nn.utils.skip_init(nn.Linear, len(scale), len(scale), device=scale.device)
        layer.weight.copy_((1 + scale).diag())
        layer.bias.copy_(shift)
        return layer


class Styles(nn.Module):
    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__()
        sizes = blueprint.sizes
        self.policy = StyleMap(sizes.styles, sizes.feature_size, FIRST_SPREAD)
        self.critic = StyleMap(sizes.styles, sizes.trunk_size, 0.0)


def for_policy(styles: Styles | None, z: Tensor, style: Tensor | None) -> Tensor:
    return z if styles is None or style is None else styles.policy(z, style)


def for_critic(styles: Styles | None, z: Tensor, style: Tensor | None) -> Tensor:
    return z if styles is None or style is None else styles.critic(z, style)
