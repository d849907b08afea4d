"""`action_smoothing`: conditioning for action policy smoothness, or CAPS (Mysore et al., 2021)."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from mlagents_transfer.errors import Refusal
from mlagents_transfer.experience.batch import Batch
from mlagents_transfer.objectives.loss import Loss
from mlagents_transfer.objectives.masking import masked_mean
from mlagents_transfer.spec import Actions
from mlagents_transfer.training.shaping.shaper import Shaper
from mlagents_transfer.training.signals.signal import SignalSetup
from mlagents_transfer.transfer.matching.teacher_sensors import GameSensors

# Neither depends on the size of the rewards. PPO's is in standardised advantages, and SAC's in its critic's slope.
PPO_WEIGHT, SAC_WEIGHT = 1.0, 2.0
LATENT_NOISE, SPATIAL_SHARE = 0.05, 0.5  # The noise goes on the latent, so it means the same for every kind of sensor.
NOISE_CORRELATION = 0.5  # between two steps of SAC's exploration
NEGLIGIBLE = 0.01  # The penalty is quadratic below this change, so that it has a gradient at 0.


class ActionSmoothing(Shaper):
    key = "action_smoothing"
    summary = "it learns to change its actions less from step to step"
    has_penalty = True

    def __init__(self, setup: SignalSetup, rng: np.random.Generator) -> None:
        super().__init__(setup, rng)
        self._noise: dict[str, np.ndarray] = {}

    @classmethod
    def check(cls, value: Any, game_sensors: GameSensors, actions: Actions) -> None:
        if not actions.continuous:
            raise Refusal(f"action_smoothing smooths continuous actions, and the agent has only {actions}. Remove it.")

    def acting_inputs(self, agents: Sequence[str], squads: Sequence[str]) -> dict[str, np.ndarray]:
        if not self.graph.policy.squashed:  # PPO's ratios hold only for noise that is drawn anew at each step.
            return {}
        noise = self.rng.standard_normal((len(agents), self.graph.policy.actions.continuous), np.float32)
        for row, agent in enumerate(agents):
            if agent in self._noise:
                noise[row] = NOISE_CORRELATION * self._noise[agent] + (1 - NOISE_CORRELATION**2) ** 0.5 * noise[row]
        self._noise.update(zip(agents, noise))
        return {"noise": noise}

    def end_episode(self, key: str) -> None:
        self._noise.pop(key, None)

    def penalty(self, batch: Batch, policy_z: Tensor, own: Loss) -> Loss:
        # SAC's σ hangs on the state too. With the mean alone held still, it would learn to steer by σ. So each sequence
        # is played with one draw of the noise.
        noise = torch.randn_like(batch.continuous[: batch.width]) * self.graph.policy.squashed
        actions = self._actions(batch, policy_z, batch.allowed, noise)
        z = batch.now(policy_z)
        shaken = self._actions(batch, z + LATENT_NOISE * torch.randn_like(z), batch.now(batch.allowed), noise)
        change = batch.after(actions) - batch.now(actions)
        distances = _size(change) + SPATIAL_SHARE * _size(shaken - batch.now(actions))
        weight: Tensor | float = PPO_WEIGHT
        if self.graph.policy.squashed:
            weight = (
                SAC_WEIGHT * torch.autograd.grad(own.total, own.metrics["action"], retain_graph=True)[0].abs().sum()
            )
        metrics = {"action_change": masked_mean(change.detach().abs().mean(dim=1), batch.mask)}
        return Loss(self.value * weight * masked_mean(distances, batch.mask), metrics)

    def _actions(self, batch: Batch, z: Tensor, allowed: Tensor, noise: Tensor) -> Tensor:
        policy, frames = self.graph.policy, len(z) // batch.width
        distribution, _ = policy(z, allowed, batch.policy_memory, frames)
        return policy.to_game(distribution.sample_gaussian(noise.repeat(frames, 1)))


def _size(change: Tensor) -> Tensor:
    return (change.square() + NEGLIGIBLE**2).sqrt().mean(dim=1)
