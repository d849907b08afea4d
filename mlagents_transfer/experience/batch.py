"""The minibatch that one update trains on."""

from dataclasses import dataclass, field, replace

from torch import Tensor

from mlagents_transfer.networks.policy import ActionDistribution, PolicyNetwork


@dataclass(frozen=True)
class Batch:
    """`width` sequences of `length` steps, flattened time-major. Without an LSTM or n-step returns, `length` is 1.

    A *frame* is one observation time, so per-frame tensors have (length + 1) * width rows. `now` and `after` select the
    rows before and after each step. A frame that ends one step and starts the next is stored and encoded only once.
    """

    length: int
    width: int
    observations: list[Tensor]  # frames
    allowed: Tensor  # frames
    policy_memory: Tensor  # [width, memory size], before the first step
    value_memory: Tensor
    mask: Tensor  # 0 for the padding after a sequence's end
    continuous: Tensor  # as the game received it
    discrete: Tensor
    reward: Tensor
    terminal: Tensor  # 1 where the episode terminated; 0 at a time-out, which is bootstrapped
    extras: dict[str, Tensor]  # further per-step columns that an algorithm asked for
    privileged: list[Tensor] = field(default_factory=list)  # frames that only the critic reads

    def now(self, frames: Tensor) -> Tensor:
        return frames[: -self.width]

    def after(self, frames: Tensor) -> Tensor:
        return frames[self.width :]

    @property
    def observations_now(self) -> list[Tensor]:
        return list(map(self.now, self.observations))

    def on_steps(self, policy: PolicyNetwork, z: Tensor) -> ActionDistribution:
        """Runs a policy on a latent that has a row for each step."""
        return policy(z, self.now(self.allowed), self.policy_memory, self.length, self.observations_now)[0]

    def on_frames(self, policy: PolicyNetwork, z: Tensor) -> ActionDistribution:
        return policy(z, self.allowed, self.policy_memory, self.length + 1, self.observations)[0]

    def with_extras(self, more: dict[str, Tensor]) -> "Batch":
        return replace(self, extras={**self.extras, **more}) if more else self

    def tensors(self) -> list[Tensor]:
        own = [each for each in vars(self).values() if isinstance(each, Tensor)]
        return [*self.observations, *self.privileged, *own, *self.extras.values()]
