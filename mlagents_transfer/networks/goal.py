"""`goal_conditioning_type: hyper`: a hypernetwork generates an output layer of the encoder from the goal signals."""

from collections.abc import Sequence

import torch
from mlagents.trainers.torch_entities.conditioning import HyperNetwork
from torch import Tensor, nn

from mlagents_transfer.networks.layers import linear


class GoalConditioning(nn.Module):
    """The first layer takes every feature and masks those that are not goals, so a transfer can treat it like any other
    input layer. The output is added to the encoder's own, so a newly added goal can start with no effect."""

    reads: Tensor  # 1 for each goal feature. The weights of the other features stay 0.

    def __init__(self, is_goal: Sequence[bool], units: int, inputs: int, outputs: int) -> None:
        super().__init__()
        self.register_buffer("reads", torch.tensor(is_goal, dtype=torch.float32))
        self.reader = linear(len(is_goal), units, gain=(len(is_goal) / max(sum(is_goal), 1)) ** 0.5)
        self.reader.weight.data *= self.reads
        self.hyper = HyperNetwork(inputs, outputs, units, units, 1)

    def forward(self, hidden: Tensor, features: Tensor) -> Tensor:
        return self.hyper(hidden, nn.functional.silu(self.reader(features * self.reads)))

    def take_over(self, old: "GoalConditioning | None") -> None:
        if old is None:
            for parameter in (self.hyper.bias, *self.hyper.hypernet[-1].parameters()):
                parameter.data.zero_()
        else:
            self.hyper.load_state_dict(old.hyper.state_dict())
