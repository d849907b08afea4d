"""`action_smoothing`: conditioning for action policy smoothness, or CAPS (Mysore et al., 2021)."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from mlagents_transfer.errors import Refusal
from mlagents_transfer.experience.batch import Batch
from mlagents_transfer.figures import figure
from mlagents_transfer.objectives.loss import Loss
from mlagents_transfer.objectives.masking import masked_mean
from mlagents_transfer.spec import Actions
from mlagents_transfer.training.shaping.shaper import Shaper
from mlagents_transfer.training.signals.signal import SignalSetup
from mlagents_transfer.transfer.matching.teacher_sensors import GameSensors

# A fresh start has these weights. PPO's is in standardised advantages, and SAC's in its critic's slope.
PPO_WEIGHT, SAC_WEIGHT = 0.25, 1.0
SHARE_AT_1, ROUNDS = 0.45, 24  # A trained agent's change is led down to this share, over so many rounds.
PROPORTIONAL, INTEGRAL, MOST_BOOST = 2.5, 0.5, math.log(16)  # The weight's control works on logarithms.
NEAR, UPDATES_REMEMBERED = 1.1, 20
LATENT_NOISE, SPATIAL_SHARE = 0.05, 0.5  # The noise goes on the latent, so it means the same for every kind of sensor.
NOISE_CORRELATION = 0.5  # between two steps of SAC's exploration
NEGLIGIBLE = 0.01  # The penalty is quadratic below this change, so that it has a gradient at 0.


@dataclass
class _Descent:
    """Leads a trained agent's change down along a path. A fixed weight that calms one game would stop another dead."""

    share: float = 1.0  # of `first`, where the path ends. With 1, there is no path.
    first: float = 0.0
    rounds: float = 0.0
    integral: float = 0.0
    boost: float = 0.0  # the logarithm of the factor on the weight

    def follow(self, change: float, rounds: float) -> None:
        self.rounds += rounds
        excess = math.log(change / self.first) - math.log(self.share) * min(self.rounds / ROUNDS, 1)
        self.integral = float(np.clip(self.integral + INTEGRAL * rounds * excess, -MOST_BOOST, MOST_BOOST))
        self.boost = float(np.clip(self.integral + PROPORTIONAL * excess, -MOST_BOOST, MOST_BOOST))


class ActionSmoothing(Shaper):
    key = "action_smoothing"
    summary = "it learns to change its actions less from step to step"
    has_penalty = True

    def __init__(self, setup: SignalSetup, rng: np.random.Generator) -> None:
        super().__init__(setup, rng)
        self._noise: dict[str, np.ndarray] = {}
        self._descent, self._weight = _Descent(), torch.tensor(self.value)
        self._started_with = 0.0  # the key's value when the policy last began to learn
        self._change, self._updates = 0.0, 0

    @classmethod
    def check(cls, value: Any, game_sensors: GameSensors, actions: Actions) -> None:
        if not actions.continuous:
            raise Refusal(f"action_smoothing smooths continuous actions, and the agent has only {actions}. Remove it.")

    def acting_inputs(self, agents: Sequence[str]) -> dict[str, np.ndarray]:
        if not self.graph.policy.squashed:  # PPO's ratios hold only for noise that is drawn anew at each step.
            return {}
        noise = self.rng.standard_normal((len(agents), self.graph.policy.actions.continuous), np.float32)
        for row, agent in enumerate(agents):
            if agent in self._noise:
                noise[row] = NOISE_CORRELATION * self._noise[agent] + (1 - NOISE_CORRELATION**2) ** 0.5 * noise[row]
        self._noise.update(zip(agents, noise))
        return {"noise": noise}

    def end_episode(self, agent: str) -> None:
        self._noise.pop(agent, None)

    def start(self, is_trained: bool) -> None:
        if is_trained and self.value != self._started_with:
            self._descent, self._updates = _Descent(SHARE_AT_1 ** (self.value - self._started_with)), 0
        self._started_with, self.is_met = self.value, self._descent.share == 1
        self._weight.fill_(self.value * math.exp(self._descent.boost))

    def take_note(self, metrics: Mapping[str, Tensor]) -> None:
        if math.isfinite(change := float(metrics["action_change"])):
            self._updates += 1
            self._change += (change - self._change) / min(self._updates, UPDATES_REMEMBERED)

    def tune(self, rounds: float) -> None:
        descent, change = self._descent, max(self._change, NEGLIGIBLE**2)
        if not (rounds and self._updates):
            return
        line = f"Its actions change by {figure(change)} a step"
        if descent.share != 1:
            descent.first = descent.first or change
            descent.follow(change, rounds)
            self._weight.fill_(self.value * math.exp(descent.boost))
            self.is_met = change <= NEAR * descent.share * descent.first
            line += f", which is {change / descent.first:.0%} of what they did, and {descent.share:.0%} is aimed at"
        self.findings, self.curves = [f"{line}."], {"smoothing_weight": self._weight.item()}

    def state(self) -> dict[str, Tensor]:
        numbers = [self._started_with, self._change, self._updates, *astuple(self._descent)]
        return {"numbers": torch.tensor(numbers, dtype=torch.float64, device="cpu")}

    def restore(self, state: Mapping[str, Tensor]) -> None:
        self._started_with, self._change, updates, *descent = state["numbers"].tolist()
        self._updates, self._descent = int(updates), _Descent(*descent)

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
            (slope,) = torch.autograd.grad(own.total, own.metrics["action"], retain_graph=True)
            weight = SAC_WEIGHT * slope.abs().sum()
        metrics = {"action_change": masked_mean(change.detach().abs().mean(dim=1), batch.mask)}
        return Loss(self._weight * weight * masked_mean(distances, batch.mask), metrics)

    def _actions(self, batch: Batch, z: Tensor, allowed: Tensor, noise: Tensor) -> Tensor:
        policy, frames = self.graph.policy, len(z) // batch.width
        observations = [each[: len(z)] for each in batch.observations]
        distribution, _ = policy(z, allowed, batch.policy_memory, frames, observations)
        return policy.to_game(distribution.sample_gaussian(noise.repeat(frames, 1)))


def _size(change: Tensor) -> Tensor:
    return (change.square() + NEGLIGIBLE**2).sqrt().mean(dim=1)
