"""MA-POCA's critic and counterfactual baseline (Cohen et al., 2021), which attend over an agent's team-mates."""

import torch
from torch import Tensor, nn

from mlagents_transfer.networks.blueprint import Blueprint
from mlagents_transfer.networks.layers import Swishes, linear
from mlagents_transfer.networks.policy import BLOCKED_LOGIT

HEADS = 4


class GroupValue(nn.Module):
    """Gives what the team-mates add to the agent's own V(z), in units of its scale.

    Since it is only a correction, V(z) means the same under PPO and POCA, and a transfer can load it either way. The
    agent is the only query, so the cost of one step grows with the number of its team-mates, and not with its square.
    """

    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__()
        sizes, actions = blueprint.sizes, blueprint.spec.actions
        own, width = sizes.trunk_size + sizes.memory_size // 2, HEADS * max(sizes.hidden_units // (2 * HEADS), 1)
        self.own, self.latents = linear(own, width), linear(sizes.trunk_size, width)
        self.actions = linear(actions.continuous + actions.options, width)
        self.attention = linear(width, HEADS, gain=0.1)
        self.hidden = Swishes(2 * width + 1, width, 1)
        self.head = linear(width, 2, gain=0.0)

    def forward(self, features: Tensor, mates: Tensor) -> Tensor:
        """Returns [2, rows]: for the value, and for the baseline, which also sees what the team-mates do.

        `mates` is [rows, team-mates, values], where the values are 1 unless it is padding, the trunk's, and the action.
        """
        is_there, latents, actions = mates.split([1, self.latents.in_features, self.actions.in_features], dim=2)
        own = self.own(features)
        seen = own[:, None] + self.latents(latents)
        pairs = nn.functional.silu(torch.stack([seen, seen + self.actions(actions)]))
        shares = (self.attention(pairs) + (1 - is_there) * BLOCKED_LOGIT).softmax(dim=2) * is_there
        pooled = (shares[..., None] * pairs.unflatten(3, (HEADS, -1))).sum(dim=2).flatten(2)
        alone = torch.cat([nn.functional.silu(own), is_there.sum(dim=1).log1p()], dim=1).expand(2, -1, -1)
        outputs = self.head(self.hidden(torch.cat([alone, pooled], dim=2)))
        return torch.stack([outputs[0, :, 0], outputs[1, :, 1]])

    @torch.no_grad()
    def multiply(self, factor: Tensor) -> None:
        for parameter in self.head.parameters():
            parameter.mul_(factor)
