"""SAC's critic, after XQC (Palenicek et al., 2025): BatchNorm, weights of unit length, and a categorical value."""

import math
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.func import functional_call

from mlagents_transfer.networks.blueprint import Blueprint
from mlagents_transfer.networks.layers import Memory
from mlagents_transfer.networks.pointer import Pointer
from mlagents_transfer.networks.statistics import RETURNS_WINDOW, RunningStatistics

TWINS, EPSILON = 2, 1e-5
# The atoms are the returns that the critic gives chances to, in its `unit`. They lie evenly up to EDGE, and then ever
# farther apart, so that a rare reward counts in full, though one alone cannot move the critic far.
EDGE, INNER_ATOMS, OUTER_ATOMS, GROWTH = 5.0, 41, 7, 3.0
ATOMS = INNER_ATOMS + 2 * OUTER_ATOMS
USUAL_RETURN = 2.0  # in units. The newest policy earns more than the replay shows, and has to fit too.
LEAST_UNIT = 1e-6  # for a game that has not paid anything yet
# At first, the chances fall off this steeply from a return of 0. From even chances, the small effects of actions would
# take thousands of updates to show, and the outer atoms would decide the mean.
FIRST_SHARPNESS = 3.0


class TwinQ(nn.Module):
    """Two networks, run as one stacked pass. The rows lie along the last axis, which suits both of its main kernels.

    Continuous actions are inputs. Each discrete option has logits of its own, and those of the branches add up.
    """

    atoms: Tensor
    unit: Tensor  # in reward
    reach: Tensor  # the largest return that the rewards so far could add up to
    means: Tensor  # These two are the running statistics of all layers' inputs, side by side.
    variances: Tensor

    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__()
        sizes, actions = blueprint.sizes, blueprint.spec.actions
        self.memory = Memory(sizes.trunk_size, sizes.memory_size)
        self.options = max(actions.options, 1)
        inputs = [self.memory.outputs + actions.continuous] + [sizes.hidden_units] * sizes.value_layers
        self._widths = [TWINS * each for each in inputs]
        self.gains = nn.ParameterList(map(torch.ones, self._widths))
        self.biases = nn.ParameterList(map(torch.zeros, self._widths))
        self.layers = nn.ParameterList(torch.randn(TWINS, sizes.hidden_units, each) for each in inputs[:-1])
        self.head = nn.Parameter(0.1 * torch.randn(TWINS, self.options * ATOMS, inputs[-1]) / inputs[-1] ** 0.5)
        self._actions = actions
        self.pointers = nn.ModuleList(Pointer(blueprint.spec, inputs[-1]) for _ in range(TWINS))

        outer = EDGE * GROWTH ** torch.arange(1.0, OUTER_ATOMS + 1)
        atoms = torch.cat([-outer.flip(0), torch.linspace(-EDGE, EDGE, INNER_ATOMS), outer])
        rarity = atoms.abs().clamp(max=EDGE) + (atoms.abs() / EDGE).clamp(min=1).log()
        rarity *= FIRST_SHARPNESS / max(len(actions.branches), 1)
        self.head_bias = nn.Parameter(-rarity[:, None].repeat(TWINS, self.options, 1))
        self.register_buffer("atoms", atoms)
        self.register_buffer("unit", torch.ones(1))
        self.register_buffer("reach", torch.zeros(1))
        self.register_buffer("means", torch.zeros(sum(self._widths)))
        self.register_buffer("variances", torch.ones(sum(self._widths)))
        self.sizes = RunningStatistics(1, RETURNS_WINDOW)  # of the returns
        self.keep_unit_length()

    def batch_logits(
        self, features: Tensor, continuous: Tensor, rows: slice, frames: Sequence[Tensor] = ()
    ) -> tuple[Tensor, Tensor]:
        """Normalises by the statistics of this batch. Returns the logits of these `rows`, and those statistics."""
        x, found = torch.cat([features.T, continuous.T]).repeat(TWINS, 1), []
        count = x.shape[1]
        for index, (gain, bias, width) in enumerate(zip(self.gains, self.biases, self._widths)):
            # With a group for each unit, this is BatchNorm, in a third of the time that its own kernel takes here.
            x, *moments = torch.native_group_norm(x.view(1, width, count), gain, bias, 1, width, count, width, EPSILON)
            found.append(moments)
            x, is_last = x.view(TWINS, -1, count), index == len(self.layers)
            x = x[:, :, rows] if is_last else x
            x = x.relu() if index else x
            x = x if is_last else torch.bmm(self.layers[index], x)
        means, inverse_spreads = (torch.cat(each, dim=1).detach() for each in zip(*found))
        return self._logits(x, frames, lambda weights: weights), torch.cat([means, inverse_spreads**-2])

    def forward(self, features: Tensor, continuous: Tensor, frames: Sequence[Tensor] = ()) -> Tensor:
        """Returns logits as [twins, options, atoms, rows], by the running statistics. No weight gets a gradient."""
        scales = torch.cat(list(self.gains)).detach() * self.variances.rsqrt()
        shifts = torch.cat(list(self.biases)).detach() - scales * self.means
        x = torch.cat([features.T, continuous.T])
        for index, (scale, shift) in enumerate(zip(scales.split(self._widths), shifts.split(self._widths))):
            x = torch.addcmul(shift.view(TWINS, -1, 1), x, scale.view(TWINS, -1, 1))
            x = x.relu() if index else x
            x = x if index == len(self.layers) else torch.bmm(self.layers[index].detach(), x)
        return self._logits(x, frames, Tensor.detach)

    def _logits(self, hidden: Tensor, frames: Sequence[Tensor], used: Callable[[Tensor], Tensor]) -> Tensor:
        """Each of the weights goes through `used`. Only entity branches read the sensors' `frames`."""
        logits = torch.baddbmm(used(self.head_bias), used(self.head), hidden).unflatten(1, (self.options, ATOMS))
        if not self._actions.entity_branches:
            return logits
        twins, tilt = [], self.atoms.clamp(-EDGE, EDGE) / USUAL_RETURN
        for pointer, own, context in zip(self.pointers, logits, hidden):
            weights = {name: used(each) for name, each in pointer.named_parameters()}
            branches = own.split(list(self._actions.branches))
            twins.append(torch.cat(functional_call(pointer, weights, (branches, frames, context.T, tilt))))
        return torch.stack(twins)

    @property
    def returns(self) -> Tensor:
        """The atoms, in reward. The outer ones count for no more than the game could pay.

        The policy would else seek out the actions to which the critic gives a stray chance of a huge return.
        """
        limit = torch.maximum(self.reach, EDGE * self.unit)
        return torch.minimum(self.unit * self.atoms.abs(), limit).copysign(self.atoms)

    def expected(self, chances: Tensor) -> Tensor:
        """Returns the mean return, in reward, of chances that have the atoms on their second last axis."""
        return (chances * self.returns[:, None]).sum(dim=-2)

    def projected(self, returns: Tensor, chances: Tensor) -> Tensor:
        """Splits each return's chance between the two atoms around it, which keeps the mean. All are [any, rows]."""
        atoms = self.returns / self.unit
        returns = torch.maximum(torch.minimum(returns / self.unit, atoms[-1]), atoms[0])
        size = returns.abs()
        inner = size.clamp(max=EDGE) * ((INNER_ATOMS - 1) / (2 * EDGE))
        place = (inner + (size / EDGE).clamp(min=1).log() / math.log(GROWTH)).copysign(returns) + (ATOMS - 1) / 2
        lower = place.nan_to_num().clamp(0, ATOMS - 2).long()
        gaps = atoms.diff().clamp(min=EPSILON)
        low, gap = (each[:, None].expand(-1, lower.shape[1]).gather(0, lower) for each in (atoms, gaps))
        raised = chances * ((returns - low) / gap).clamp(0, 1)
        empty = chances.new_zeros(ATOMS, chances.shape[1])
        return empty.scatter_add(0, lower, chances - raised).scatter_add(0, lower + 1, raised)

    def record(self, return_size: Tensor, reach: Tensor) -> None:
        """Lets the unit and the reach follow the size of the returns, as each batch shows it."""
        self.reach.copy_(self.reach.fmax(reach))
        if self.sizes.record(np.nan_to_num(return_size.numpy(force=True)).reshape(1, 1)) is not None:
            self.unit.fill_(max(np.hypot(*self.sizes.moments()).item() / USUAL_RETURN, LEAST_UNIT))

    @torch.no_grad()
    def follow(self, statistics: Tensor, share: float) -> None:
        """Moves the running statistics towards those that `batch_logits` gave."""
        torch._foreach_lerp_([self.means, self.variances], list(statistics), share)

    @torch.no_grad()
    def keep_unit_length(self) -> None:
        """BatchNorm makes a layer's size irrelevant, so that layers which were left to grow would learn ever slower."""
        for weights in self.layers:
            weights.div_(torch.linalg.vector_norm(weights, dim=2, keepdim=True))
