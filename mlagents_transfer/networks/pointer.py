"""Scores each row of a Buffer Sensor, for the branches that choose among those rows (Vinyals et al., 2015)."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from mlagents_transfer.networks.layers import Swishes, linear
from mlagents_transfer.spec import AgentSpec

WIDTH = 64


class RowNetwork(nn.Module):
    """All rows go through the same weights. So their order does not matter, and neither does their number."""

    def __init__(self, columns: int, context: int, outputs: int) -> None:
        super().__init__()
        self.row = linear(columns, WIDTH, gain=2**0.5)
        self.context = linear(context, 2 * WIDTH, gain=0.5)
        self.hidden = Swishes(WIDTH, WIDTH, 1)
        self.head = linear(WIDTH, outputs, gain=0.1)  # what a row is worth to every branch of a slate

    def forward(self, rows: Tensor, context: Tensor) -> Tensor:
        """The context scales a row's features too, since a sum alone is slow to learn what suits the situation."""
        scale, shift = self.context(context).unsqueeze(1).split(WIDTH, dim=2)
        return self.hidden(nn.functional.silu(self.row(rows) * (1 + scale) + shift))


class Pointer(nn.Module):
    """It has a network for each sensor and a head for each branch, and so no weights without entity branches."""

    def __init__(self, spec: AgentSpec, context: int, outputs: int) -> None:
        super().__init__()
        self._actions, own = spec.actions, spec.actions.entity_branches
        self._networks = {each.sensor: RowNetwork(spec.sensors[each.sensor].columns, context, outputs) for each in own}
        self.sensors = nn.ModuleDict({str(sensor): network for sensor, network in self._networks.items()})
        self.branches = nn.ModuleDict({str(each.branch): linear(WIDTH, outputs, gain=0.1) for each in own})

    @property
    def heads(self) -> list[nn.Module]:
        return [*self.branches.values(), *(each.head for each in self._networks.values())]

    def forward(self, logits: Sequence[Tensor], frames: Sequence[Tensor], context: Tensor) -> list[Tensor]:
        """Takes and returns each branch's logits, as [agents, options] or [agents, options, outputs].

        Every row starts from the first option's logit. Those of the other rows go unused. They are there so that a
        branch's layers have one shape, whatever its kind.
        """
        found = list(logits)
        features = {sensor: network(frames[sensor], context) for sensor, network in self._networks.items()}
        for branch, sensor, rows in self._actions.entity_branches:
            heads = zip(self._networks[sensor].head.parameters(), self.branches[str(branch)].parameters())
            own = nn.functional.linear(features[sensor], *(shared + each for shared, each in heads))
            own = found[branch][:, :1] + (own if found[branch].dim() == 3 else own.squeeze(2))
            has_more = rows < self._actions.branches[branch]
            found[branch] = torch.cat([own, found[branch][:, rows:]], dim=1) if has_more else own
        return found
