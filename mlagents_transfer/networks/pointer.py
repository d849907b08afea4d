"""Scores each row of a Buffer Sensor, for the branches that choose among those rows (Vinyals et al., 2015)."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from mlagents_transfer.networks.layers import Swishes, linear
from mlagents_transfer.spec import AgentSpec

WIDTH = 64


class RowNetwork(nn.Module):
    """All rows go through the same weights. So their order does not matter, and neither does their number."""

    def __init__(self, columns: int, context: int) -> None:
        super().__init__()
        self.row = linear(columns, WIDTH, gain=2**0.5)
        self.context = linear(context, 2 * WIDTH, gain=0.5)
        self.hidden = Swishes(WIDTH, WIDTH, 1)
        self.head = linear(WIDTH, 1, gain=0.1)  # what a row is worth to every branch of a slate

    def forward(self, rows: Tensor, context: Tensor) -> Tensor:
        """The context scales a row's features too, since a sum alone is slow to learn what suits the situation."""
        scale, shift = self.context(context).unsqueeze(1).split(WIDTH, dim=2)
        return self.hidden(nn.functional.silu(self.row(rows) * (1 + scale) + shift))


class Pointer(nn.Module):
    """It has a network for each sensor and a head for each branch, and so no weights without entity branches."""

    def __init__(self, spec: AgentSpec, context: int) -> None:
        super().__init__()
        self._actions, own = spec.actions, spec.actions.entity_branches
        self._networks = {each.sensor: RowNetwork(spec.sensors[each.sensor].columns, context) for each in own}
        self.sensors = nn.ModuleDict({str(sensor): network for sensor, network in self._networks.items()})
        self.branches = nn.ModuleDict({str(each.branch): linear(WIDTH, 1, gain=0.1) for each in own})

    @property
    def heads(self) -> list[nn.Module]:
        return [*self.branches.values(), *(each.head for each in self._networks.values())]

    def forward(
        self, logits: Sequence[Tensor], frames: Sequence[Tensor], context: Tensor, tilt: Tensor | None = None
    ) -> list[Tensor]:
        """Takes and returns each branch's logits, as [agents, options].

        A critic's are [options, atoms, agents], and a row's one score moves them along its `tilt`. With a score for
        each atom, it would soon forget how rows rank, since a good policy shows it only the best ones.

        Every row starts from the first option's logit. Those of the other rows go unused. They are there so that a
        branch's layers have one shape, whatever its kind.
        """
        found = list(logits)
        features = {sensor: network(frames[sensor], context) for sensor, network in self._networks.items()}
        for branch, sensor, rows in self._actions.entity_branches:
            heads = zip(self._networks[sensor].head.parameters(), self.branches[str(branch)].parameters())
            scores = nn.functional.linear(features[sensor], *(shared + each for shared, each in heads)).squeeze(2)
            axis, own = (1, scores) if tilt is None else (0, scores.T[:, None] * tilt[:, None])
            others = self._actions.branches[branch] - rows
            own = found[branch].narrow(axis, 0, 1) + own
            found[branch] = torch.cat([own, found[branch].narrow(axis, rows, others)], axis) if others else own
        return found
