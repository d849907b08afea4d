"""The policy network, which maps the latent to an action distribution."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor, nn

from mlagents_transfer.networks.blueprint import Blueprint
from mlagents_transfer.networks.layers import Memory, Swishes, bounded, linear
from mlagents_transfer.networks.pointer import Pointer
from mlagents_transfer.spec import Actions

CLIP = 3.0
BLOCKED_LOGIT = -1e8
REPEAT_LOGIT = -1e5  # of a row that a slate has already. It is taken only where all else is masked.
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
    slates: Actions | None = None  # where a branch depends on earlier ones, until their choices are `given`

    def rows(self, which: slice) -> "ActionDistribution":
        log_sigma = self.log_sigma[which] if self.log_sigma.dim() == 2 else self.log_sigma
        return ActionDistribution(self.mean[which], log_sigma, [each[which] for each in self.branches], self.slates)

    def given(self, discrete: Tensor) -> "ActionDistribution":
        """Returns the distribution of each branch once the earlier ones have made these choices."""
        if self.slates is None:
            return self
        choices = discrete.split(1, dim=1)
        return replace(self, branches=[self._after(choices, index) for index in range(len(choices))], slates=None)

    def along_likeliest(self) -> "ActionDistribution":
        return self if self.slates is None else self.given(self.likeliest_branches())

    def _after(self, choices: Sequence[Tensor], index: int) -> Tensor:
        logits = self.branches[index]
        if self.slates is None or not (earlier := self.slates.slate_before(index)):
            return logits
        options = torch.arange(self.slates.branches[index])
        penalty = REPEAT_LOGIT * (options < self.slates.rows_of(index)).float()
        return sum(((choices[each] == options).float() * penalty for each in earlier), logits).log_softmax(dim=1)

    def choose(self, pick: Callable[[Tensor], Tensor]) -> Tensor:
        """The branches choose in turn. `pick` takes one's log-probabilities, and returns [rows, 1]."""
        choices: list[Tensor] = []
        for index in range(len(self.branches)):
            choices.append(pick(self._after(choices, index)))
        return torch.cat(choices, dim=1) if choices else self.mean[:, :0].long()

    def sharpened(self, factor: Tensor) -> "ActionDistribution":
        """Multiplies the logits, so that a factor below 1 makes the choices more even."""
        return replace(self, branches=[(factor * branch).log_softmax(dim=1) for branch in self.branches])

    def sample_gaussian(self, noise: Tensor | None = None) -> Tensor:
        return self.mean + self.log_sigma.exp() * (torch.randn_like(self.mean) if noise is None else noise)

    def sample_branches(self) -> Tensor:
        # The tiny addend keeps the export's logarithm finite.
        return self.choose(lambda branch: torch.multinomial(branch.exp() + 1e-30, 1))

    def likeliest_branches(self) -> Tensor:
        return self.choose(lambda branch: branch.argmax(dim=1, keepdim=True))

    def gaussian_log_prob(self, sample: Tensor) -> Tensor:
        return -0.5 * ((sample - self.mean) / self.log_sigma.exp()).square() - self.log_sigma - HALF_LOG_TWO_PI

    def log_prob(self, sample: Tensor, discrete: Tensor) -> Tensor:
        """Returns one log-probability for each continuous action, then one for each discrete branch."""
        return torch.cat([self.gaussian_log_prob(sample), *self.branch_log_probs(discrete)], dim=1)

    def branch_log_probs(self, discrete: Tensor) -> list[Tensor]:
        return [
            branch.gather(1, discrete[:, index, None]) for index, branch in enumerate(self.given(discrete).branches)
        ]

    def branch_entropies(self) -> list[Tensor]:
        return [-(branch.exp() * branch).sum(dim=1) for branch in self.branches]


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
        self.pointer = Pointer(blueprint.spec, self.hidden.outputs)
        self._slates = actions if any(map(actions.slate_before, range(len(actions.branches)))) else None
        self.slope = 1.0 if self.squashed else 1 / CLIP  # the derivative of `to_game` at 0
        self._generations = actions.split(np.array([blueprint.option_generations], int))

    def _head(self, outputs: int) -> nn.Linear | None:
        return linear(self.hidden.outputs, outputs, gain=0.1) if outputs else None

    def without_empty_rows(self, allowed: Tensor, frames: Sequence[Tensor]) -> Tensor:
        """Adds the empty rows to the game's mask, unless that leaves a branch without any option."""
        if not self.actions.entity_branches:
            return allowed
        masks = list(allowed.split(list(self.actions.branches), dim=1))
        for branch, sensor, rows in self.actions.entity_branches:
            is_there, mask = frames[sensor].abs().sum(dim=2).sign(), masks[branch]
            left = (
                torch.cat([mask[:, :rows] * is_there, mask[:, rows:]], dim=1)
                if rows < self.actions.branches[branch]
                else mask * is_there
            )
            masks[branch] = left + mask * (1 - left.sum(dim=1, keepdim=True).sign())
        return torch.cat(masks, dim=1)

    def forward(
        self, z: Tensor, allowed: Tensor, memory: Tensor, steps: int = 1, frames: Sequence[Tensor] = ()
    ) -> tuple[ActionDistribution, Tensor]:
        """Only entity branches read the sensors' `frames`."""
        features, memory = self.memory(z, memory, steps)
        hidden = self.hidden(features)
        mean = log_sigma = hidden[:, :0] if self.mean is None else self.mean(hidden)
        if self.spread is not None:
            log_sigma = bounded(self.spread(hidden) + SPREAD_OFFSET, *LOG_SIGMA_RANGE)
        elif self.log_sigma is not None:
            log_sigma = self.log_sigma
        branches = []
        if self.actions.branches:
            logits = self.pointer([head(hidden) for head in self.logits], frames, hidden)
            blocked = 1 - self.without_empty_rows(allowed, frames)
            penalties = (blocked * BLOCKED_LOGIT).split(list(self.actions.branches), dim=1)
            for own, penalty, generations in zip(logits, penalties, self._generations):
                branches.append(_lift_added_options(own + penalty, generations).log_softmax(dim=1))
        return ActionDistribution(mean, log_sigma, branches, self._slates), memory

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
