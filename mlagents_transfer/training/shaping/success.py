"""`success_examples`: a reward from a classifier of success, or VICE (Fu et al., 2018; Singh et al., 2019)."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from mlagents_transfer.experience.batch import Batch
from mlagents_transfer.experience.chunk import Chunk
from mlagents_transfer.experience.columns import to_tensor
from mlagents_transfer.networks.adam import spare_from_absurd_gradients
from mlagents_transfer.networks.encoder import Encoder
from mlagents_transfer.networks.layers import linear
from mlagents_transfer.spec import Actions
from mlagents_transfer.training.shaping.shaper import Shaper
from mlagents_transfer.training.signals.demonstrations import last_frames
from mlagents_transfer.training.signals.signal import Signal, SignalSetup
from mlagents_transfer.transfer.matching.teacher_sensors import GameSensors

RATE, MOST_PAIRS = 3e-4, 64
MIX = 0.5  # both parameters of the beta distribution of a blend's shares
LEAST_CHANCE = 0.01  # The reward goes from 0 to 1 with the logarithm of the chance, from here on.
MOST_GAMMA = 0.99
SIZE_WITHOUT_REWARDS, SIZE_MEMORY = 1.0, 10_000  # the second in steps


class RewardSize:
    """The mean size of one step's reward, as the algorithm gets it."""

    def __init__(self, strength: float) -> None:
        self._strength, self._mean, self._steps = strength, 0.0, 0.0

    def note(self, chunk: Chunk) -> None:
        self._steps = min(self._steps + len(chunk), SIZE_MEMORY)
        self._mean += len(chunk) / self._steps * (float(np.abs(chunk.steps["reward"]).mean()) - self._mean)

    @property
    def value(self) -> float:
        return self._strength * self._mean or SIZE_WITHOUT_REWARDS

    def state(self) -> Tensor:
        return torch.tensor([self._mean, self._steps], dtype=torch.float64, device="cpu")

    def restore(self, state: Tensor) -> None:
        self._mean, self._steps = state.tolist()


class SuccessClassifier(Signal):
    """Tells the examples from the agent's own frames.

    It has an encoder of its own, since the agent's latent drops whatever no reward has asked for yet.
    """

    def __init__(self, setup: SignalSetup, examples: list[np.ndarray], rng: np.random.Generator) -> None:
        graph, self._rng = setup.graph, rng
        self._examples = examples
        self._encoder = Encoder(graph.blueprint)
        self._head = linear(graph.blueprint.sizes.feature_size, 1, gain=0.1)
        super().__init__(setup, "success", min(setup.gamma, MOST_GAMMA), [self._encoder, self._head])
        self.optimizer: torch.optim.Optimizer = torch.optim.Adam(self._networks.parameters(), RATE)
        spare_from_absurd_gradients(self.optimizer)
        self.size = RewardSize(setup.strength)

    def _logits(self, observations: list[Tensor]) -> Tensor:
        return self._head(self._encoder.gaussian(observations)[0])[:, 0]

    @torch.no_grad()
    def rewards(self, batch: Batch) -> Tensor:
        chances = self._logits([batch.after(frames) for frames in batch.observations]).sigmoid()
        likeness = (1 + chances / LEAST_CHANCE).log() / math.log(1 + 1 / LEAST_CHANCE)
        # The frame that ends an episode counts as lasting for ever. Otherwise, hovering near a goal would pay more.
        return likeness * (1 + batch.terminal * self.gamma / (1 - self.gamma))

    def weights(self, batch: Batch) -> Tensor:
        return torch.full_like(batch.mask, self.size.value)

    def learn(self, batch: Batch) -> dict[str, float]:
        """It learns from blends of an example and an own frame (mixup), so that its answer has a slope to climb."""
        rows = torch.nonzero(batch.mask)[:MOST_PAIRS, 0]
        own = [batch.after(frames)[rows] for frames in batch.observations]
        self._encoder.record([each.numpy(force=True) for each in own])
        self._encoder.refresh()
        picks = self._rng.integers(len(self._examples[0]), size=len(rows))
        shares = to_tensor(self._rng.beta(MIX, MIX, len(rows)).astype(np.float32))
        blends = [
            frames.lerp(to_tensor(examples[picks]), shares.view(-1, *[1] * (frames.dim() - 1)))
            for frames, examples in zip(own, self._examples)
        ]
        loss = nn.functional.binary_cross_entropy_with_logits(self._logits(blends), shares)
        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step()
        return {"success_loss": loss.item()}


class SuccessExamples(Shaper):
    key = "success_examples"
    summary = "it is paid for getting into situations that look like the examples"

    def __init__(self, setup: SignalSetup, rng: np.random.Generator) -> None:
        super().__init__(setup, rng)
        self._classifier = SuccessClassifier(setup, last_frames(self.value, setup.game_sensors), rng)
        self.signals = [self._classifier]

    @classmethod
    def check(cls, value: Any, game_sensors: GameSensors, actions: Actions) -> None:
        last_frames(value, game_sensors)

    def observe(self, chunk: Chunk, agents: int) -> None:
        self._classifier.size.note(chunk)

    def state(self) -> dict[str, Tensor]:
        return {"reward_size": self._classifier.size.state()}

    def restore(self, state: Mapping[str, Tensor]) -> None:
        self._classifier.size.restore(state["reward_size"])
