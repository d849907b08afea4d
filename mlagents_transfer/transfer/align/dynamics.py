"""The world model that `align` holds a fit against: how the source's own facts moved in the play that it saved."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torch.nn import functional

from mlagents_transfer.networks.adam import NamedAdam
from mlagents_transfer.networks.layers import Swishes, linear
from mlagents_transfer.transfer.align.transitions import Transitions

UNITS, LAYERS = 64, 2
UPDATES, BATCH, RATE = 1200, 256, 1e-2
NOISE = 0.05  # on its inputs, since a fit is never exact
REWARD_WEIGHT, DONE_GAIN = 0.15, 3.0
HORIZON = 4


class Dynamics(nn.Module):
    """The track's facts are standardised, and are called the state."""

    def __init__(self, track: Transitions) -> None:
        super().__init__()
        self._track, steps = track, track.steps
        self.size = track.facts.shape[1]
        inputs = self.size + track.action.shape[1]
        self.hidden = Swishes(inputs, UNITS, LAYERS)
        self.head, self.skip = linear(UNITS, self.size + 2, gain=0.1), linear(inputs, self.size + 2, gain=0.0)
        self.usual_change = track.changes.square().mean(dim=0).sqrt() + 1e-3
        self._usual_reward, self._reward_spread = track.reward[steps].median(), track.reward[steps].std() + 1e-6

    def forward(self, state: Tensor, action: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The state's change, the standardised reward, and the logit of the episode's ending."""
        inputs = torch.cat([state, action.expand(*state.shape[:-1], -1)], dim=-1)
        outputs = self.skip(inputs) + self.head(self.hidden(inputs))
        return outputs[..., :-2] * self.usual_change, outputs[..., -2], DONE_GAIN * outputs[..., -1]

    def standardised(self, reward: Tensor) -> Tensor:
        return (reward - self._usual_reward) / self._reward_spread

    def fit(self) -> Iterator[float]:
        """Yields the cost of each update. Afterwards the model is frozen."""
        track, steps, adam = self._track, self._track.steps, NamedAdam({"dynamics": self})
        for update in range(UPDATES):
            rows = steps[torch.randint(len(steps), (BATCH,))]
            state = track.facts[rows]
            change, reward, done_logit = self(state + NOISE * torch.randn_like(state), track.action[rows])
            miss = (track.facts[track.following[rows]] - state - change) / self.usual_change
            # Not the square: the jump of a respawn cannot be foreseen, and must not bend the rest.
            loss = (miss.square() + 0.01).sqrt().mean()
            loss += REWARD_WEIGHT * functional.mse_loss(reward, self.standardised(track.reward[rows]))
            (loss + functional.binary_cross_entropy_with_logits(done_logit, track.terminal[rows])).backward()
            adam.step({"dynamics": RATE * (1 - update / UPDATES)})
            yield 0.25 + self.size / 200
        self.requires_grad_(False)

    def drift(self, states: Tensor, track: Transitions, rows: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """How far `states` [..., steps + 1, chains, size] have left the model's course after each step, and its
        reward and done logit. Misses add up along a chain, so a slow value's course stands out from its noise."""
        change, reward, done_logit = self(states[..., :-1, :, :], track.action[rows[:-1]])
        misses = (states.diff(dim=-3) - change) * track.stepped[rows[:-1], None]
        return misses.cumsum(dim=-3), reward, done_logit
