"""`soft_q_temperature`: soft Q-learning (Haarnoja et al., 2017). Its backup is a part of DQN's own loss."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor

from mlagents_transfer.experience.chunk import Chunk
from mlagents_transfer.training.algorithms.dqn import DQN
from mlagents_transfer.training.shaping.shaper import Shaper
from mlagents_transfer.training.signals.signal import SignalSetup

FIRST_TEMPERATURE = 0.3  # in units of the returns' size


class SoftQ(Shaper):
    """It starts hot, and cools down over exploration_steps. Single random actions seldom get far along another way, so
    the agent would never find out that it is as good."""

    key = "soft_q_temperature"
    summary = "it learns to vary its choice among actions that are about equally good"
    algorithms = (DQN,)

    def __init__(self, setup: SignalSetup, rng: np.random.Generator) -> None:
        super().__init__(setup, rng)
        self._cooling_steps, self._steps = setup.settings.hyperparameters.exploration_steps, 0
        self._has_started, self.is_met = False, not self._cooling_steps

    def acting_inputs(self, agents: Sequence[str]) -> dict[str, np.ndarray]:
        if self.is_met:
            return {}
        hottest = max(FIRST_TEMPERATURE * self.graph.value.get_buffer("scale").item(), self.value)
        sharpness = (self.value / hottest) ** (1 - self._steps / self._cooling_steps)
        return {"sharpness": np.full((len(agents), 1), sharpness, np.float32)}

    def start(self, is_trained: bool) -> None:
        self._has_started = True

    def observe(self, chunk: Chunk, agents: int) -> None:
        self._steps += self._has_started * len(chunk)
        self.is_met = self._steps >= self._cooling_steps

    def state(self) -> dict[str, Tensor]:
        return {"steps": torch.tensor([self._steps], device="cpu")}

    def restore(self, state: Mapping[str, Tensor]) -> None:
        self._steps = int(state["steps"])
        self.is_met = self._steps >= self._cooling_steps
