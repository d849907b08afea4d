"""The dynamics model that `align` checks a fit against. It is trained on the play that the source saved."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torch.nn import functional

from mlagents_transfer.networks.adam import NamedAdam
from mlagents_transfer.networks.layers import Swishes, linear
from mlagents_transfer.transfer.align.transitions import Transitions

UNITS, LAYERS = 64, 2
UPDATES, BATCH, RATE = 1200, 256, 1e-2
REWARD_WEIGHT, DONE_GAIN = 0.15, 3.0
HORIZON = 4


class Dynamics(nn.Module):
    """The source's standardised descriptors are called the state."""

    def __init__(self, transitions: Transitions) -> None:
        super().__init__()
        self._transitions, steps = transitions, transitions.steps
        self.size = transitions.descriptors.shape[1]
        inputs = self.size + transitions.action.shape[1]
        self.hidden = Swishes(inputs, UNITS, LAYERS)
        self.head, self.skip = linear(UNITS, self.size + 2, gain=0.1), linear(inputs, self.size + 2, gain=0.0)
        self.usual_change = transitions.changes.square().mean(dim=0).sqrt() + 1e-3
        self._usual_reward, self._reward_spread = (
            transitions.reward[steps].median(),
            transitions.reward[steps].std() + 1e-6,
        )

    def forward(self, state: Tensor, action: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The state's change, the standardised reward, and the logit of the episode's ending."""
        inputs = torch.cat([state, action.expand(*state.shape[:-1], -1)], dim=-1)
        outputs = self.skip(inputs) + self.head(self.hidden(inputs))
        return outputs[..., :-2] * self.usual_change, outputs[..., -2], DONE_GAIN * outputs[..., -1]

    def standardised(self, reward: Tensor) -> Tensor:
        return (reward - self._usual_reward) / self._reward_spread

    def fit(self) -> Iterator[float]:
        """Yields the cost of each update. Afterwards the model is frozen."""
        transitions, steps, adam = self._transitions, self._transitions.steps, NamedAdam({"dynamics": self})
        for update in range(UPDATES):
            rows = steps[torch.randint(len(steps), (BATCH,))]
            state = transitions.descriptors[rows]
            change, reward, done_logit = self(state, transitions.action[rows])
            error = (transitions.descriptors[transitions.following[rows]] - state - change) / self.usual_change
            # A smooth absolute error, since the jump of a respawn cannot be predicted and would dominate a square.
            loss = (error.square() + 0.01).sqrt().mean()
            loss += REWARD_WEIGHT * functional.mse_loss(reward, self.standardised(transitions.reward[rows]))
            (loss + functional.binary_cross_entropy_with_logits(done_logit, transitions.terminal[rows])).backward()
            adam.step({"dynamics": RATE * (1 - update / UPDATES)})
            yield 0.25 + self.size / 200
        self.requires_grad_(False)

    def drift(self, states: Tensor, transitions: Transitions, rows: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """How far `states` [..., steps + 1, chains, size] are from the prediction after each step, and the
        reward and done logit. Errors add up along a chain, so that a slow value's trend stands out from its noise."""
        change, reward, done_logit = self(states[..., :-1, :, :], transitions.action[rows[:-1]])
        errors = (states.diff(dim=-3) - change) * transitions.stepped[rows[:-1], None]
        return errors.cumsum(dim=-3), reward, done_logit
