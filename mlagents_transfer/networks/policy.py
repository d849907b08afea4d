"""The policy network, which maps the latent to an action distribution."""

import math
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor, nn

from mlagents_transfer.networks.blueprint import Blueprint
from mlagents_transfer.networks.layers import Memory, Swishes, bounded, linear

CLIP = 3.0
BLOCKED_LOGIT = -1e8
LOWEST_LOGIT = -1e3  # below any learnt logit, and far above that of a masked option
LOG_SIGMA_RANGE = (-5.0, 2.0)
SPREAD_OFFSET = 0.5  # so that a squashed policy starts near σ = 0.5
HALF_LOG_TWO_PI = 0.5 * math.log(2 * math.pi)


@dataclass(frozen=True)
class ActionDistribution:
    """A Gaussian and one categorical for each branch, as plain tensors: torch's distribution objects are slow."""

    mean: Tensor  # [rows, continuous], which may be 0 wide
    log_sigma: Tensor
    branches: list[Tensor]  # log-probabilities, [rows, options]

    def rows(self, which: slice) -> "ActionDistribution":
        log_sigma = self.log_sigma[which] if self.log_sigma.dim() == 2 else self.log_sigma
        return ActionDistribution(self.mean[which], log_sigma, [branch[which] for branch in self.branches])

    def sharpened(self, factor: Tensor) -> "ActionDistribution":
        """Multiplies the logits, so that a factor below 1 makes the choices more even."""
        return replace(self, branches=[(factor * branch).log_softmax(dim=1) for branch in self.branches])

    def sample_gaussian(self, noise: Tensor | None = None) -> Tensor:
        return self.mean + self.log_sigma.exp() * (torch.randn_like(self.mean) if noise is None else noise)

    def sample_branches(self) -> Tensor:
        # The tiny addend keeps the export's logarithm finite.
        return self._join([torch.multinomial(branch.exp() + 1e-30, 1) for branch in self.branches])

    def likeliest_branches(self) -> Tensor:
        return self._join([branch.argmax(dim=1, keepdim=True) for branch in self.branches])

    def gaussian_log_prob(self, sample: Tensor) -> Tensor:
        return -0.5 * ((sample - self.mean) / self.log_sigma.exp()).square() - self.log_sigma - HALF_LOG_TWO_PI

    def log_prob(self, sample: Tensor, discrete: Tensor) -> Tensor:
        """Returns one log-probability for each continuous action, then one for each discrete branch."""
        return torch.cat([self.gaussian_log_prob(sample), *self.branch_log_probs(discrete)], dim=1)

    def branch_log_probs(self, discrete: Tensor) -> list[Tensor]:
        return [branch.gather(1, discrete[:, index, None]) for index, branch in enumerate(self.branches)]

    def branch_entropies(self) -> list[Tensor]:
        return [-(branch.exp() * branch).sum(dim=1) for branch in self.branches]

    def _join(self, choices: list[Tensor]) -> Tensor:
        return torch.cat(choices, dim=1) if choices else self.mean[:, :0].long()


class PolicyNetwork(nn.Module):
    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__()
        sizes, actions = blueprint.sizes, blueprint.spec.actions
        self.actions = actions
        # A lookup, so that a manifest with an unknown form is refused.
        self.squashed = {"squashed": True, "clipped": False, "advantage": False}[sizes.policy_form]
        self.logits_are_advantages = sizes.policy_form == "advantage"
        self.memory = Memory(sizes.feature_size, sizes.memory_size)
        self.hidden = Swishes(self.memory.outputs, sizes.hidden_units, sizes.policy_layers)
        # As in ML-Agents, σ depends on the state for a squashed policy (SAC), but not for a clipped one (PPO).
        self.mean = self._head(actions.continuous)
        self.spread = self._head(actions.continuous if self.squashed else 0)
        self.log_sigma = None if self.squashed or self.mean is None else nn.Parameter(torch.zeros(actions.continuous))
        self.logits = nn.ModuleList(linear(self.hidden.outputs, size, gain=0.1) for size in actions.branches)
        self.slope = 1.0 if self.squashed else 1 / CLIP  # the derivative of `to_game` at 0
        self._generations = actions.split(np.array([blueprint.option_generations], int))

    def _head(self, outputs: int) -> nn.Linear | None:
        return linear(self.hidden.outputs, outputs, gain=0.1) if outputs else None

    def forward(self, z: Tensor, allowed: Tensor, memory: Tensor, steps: int = 1) -> tuple[ActionDistribution, Tensor]:
        features, memory = self.memory(z, memory, steps)
        hidden = self.hidden(features)
        mean = log_sigma = hidden[:, :0] if self.mean is None else self.mean(hidden)
        if self.spread is not None:
            log_sigma = bounded(self.spread(hidden) + SPREAD_OFFSET, *LOG_SIGMA_RANGE)
        elif self.log_sigma is not None:
            log_sigma = self.log_sigma
        branches = []
        if self.actions.branches:
            penalties = ((1 - allowed) * BLOCKED_LOGIT).split(list(self.actions.branches), dim=1)
            for head, penalty, generations in zip(self.logits, penalties, self._generations):
                branches.append(_lift_added_options(head(hidden) + penalty, generations).log_softmax(dim=1))
        return ActionDistribution(mean, log_sigma, branches), memory

    def to_game(self, sample: Tensor) -> Tensor:
        """Converts a Gaussian sample to the action in [-1, 1] that the game and the world model receive."""
        return torch.tanh(sample) if self.squashed else sample.clamp(-CLIP, CLIP) / CLIP

    def spread_in_game(self, distribution: ActionDistribution) -> Tensor:
        """Returns σ in the game's units: half the distance between the actions at mean + σ and mean - σ."""
        sigma = distribution.log_sigma.exp()
        return (self.to_game(distribution.mean + sigma) - self.to_game(distribution.mean - sigma)) / 2

    def parameter_for_spread(self, spread: float) -> float:
        """Returns the `log_sigma`, or the bias of `self.spread`, that gives about this σ in the game's units near 0."""
        log_sigma, (low, high) = math.log(spread / self.slope), LOG_SIGMA_RANGE
        return math.log((log_sigma - low) / (high - log_sigma)) - SPREAD_OFFSET if self.squashed else log_sigma


def _lift_added_options(logits: Tensor, generations: np.ndarray) -> Tensor:
    """Makes the logit of each option that a transfer added relative to the largest allowed logit of older options.

    The new option can then start at the same low odds in every state. With an absolute logit, it would never be tried
    where the trained policy is confident, and would dominate wherever all the old logits happen to be low.
    """
    for generation in range(1, generations.max(initial=0) + 1):
        later, added = (
            torch.tensor(each, dtype=logits.dtype, device=logits.device)
            for each in (generations >= generation, generations == generation)
        )
        likeliest = (logits + later * BLOCKED_LOGIT).max(dim=1, keepdim=True).values
        logits = logits + added * likeliest.clamp(min=LOWEST_LOGIT)
    return logits


class EntropyCoefficients(nn.Module):
    """SAC's entropy coefficients: one for the continuous actions if there are any, then one for each branch."""

    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__()
        actions = blueprint.spec.actions
        self.log_alpha = nn.Parameter(torch.zeros(bool(actions.continuous) + len(actions.branches)))
