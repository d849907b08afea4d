"""What an algorithm is: batches in, a loss out. It knows nothing of transfer, ML-Agents or TensorBoard."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from torch import Tensor

from mlagents_transfer.experience.batch import Batch
from mlagents_transfer.experience.chunk import Chunk
from mlagents_transfer.networks.blueprint import PARTS
from mlagents_transfer.networks.graph import Graph
from mlagents_transfer.networks.policy import ActionDistribution
from mlagents_transfer.objectives.loss import Loss
from mlagents_transfer.objectives.mode import TrainingMode
from mlagents_transfer.spec import Actions
from mlagents_transfer.storage.checkpoint import Checkpoint, Tensors
from mlagents_transfer.training.signals.signal import Signal

LEAST_RATE = 1e-10  # A linear schedule of the learning rate ends here, as in ML-Agents.


@dataclass(frozen=True)
class AlgorithmSettings:
    hyperparameters: Any
    max_steps: int
    time_horizon: int
    sequence_length: int  # 1 for an agent without memory
    gamma: float  # of the game's own reward, as is the strength
    strength: float


class Algorithm(ABC):
    policy_form: ClassVar[str]  # These two choose the networks' heads.
    value_form: ClassVar[str]
    rate_shares: ClassVar[dict[str, float]] = {}  # the parts that learn at less than the learning rate
    has_critic_per_signal: ClassVar[bool] = True
    clones_after_each_batch: ClassVar[bool] = False  # Otherwise, behavioural cloning follows the last of `batches`.

    def __init__(self, graph: Graph, settings: AlgorithmSettings, seed: int) -> None:
        self.graph, self.hyperparameters = graph, settings.hyperparameters
        self.max_steps, self.gamma, self.strength = settings.max_steps, settings.gamma, settings.strength
        self.sequence_length = settings.sequence_length
        self.batch_width = max(1, self.hyperparameters.batch_size // self.sequence_length)
        self.rng = np.random.default_rng([seed, 3])
        self.metrics: dict[str, float] = {}  # those that do not come from the loss
        self.has_lost_experience = False  # at a resume
        # The optimizer keeps the rest up to date.
        self.mode = TrainingMode(graph.learning)
        self.signals: list[Signal] = []
        self.step = self.update_count = 0

    # What it needs of the agent and the machine

    @staticmethod
    def check_actions(behavior: str, actions: Actions) -> None:
        """Refuses the actions that it cannot learn."""

    @staticmethod
    @abstractmethod
    def rows_held(settings: AlgorithmSettings) -> int:
        """The most rows of experience that it stores."""

    # Experience

    @property
    def exploration(self) -> float:
        """The chance that a branch's option is chosen at random, in place of the policy's."""
        return 0.0

    @abstractmethod
    def add(self, chunk: Chunk) -> None:
        """Takes in experience."""

    @abstractmethod
    def is_ready(self, decisions: int) -> bool:
        """Is asked after each of the game's steps, with the number of decisions that were made since the last time."""

    @abstractmethod
    def batches(self) -> Iterator[Batch]:
        """What to learn from, now that it is ready."""

    def signal_batches(self, batch: Batch) -> Iterator[Batch]:
        """What the reward signals learn from, after the update on `batch`."""
        yield batch

    # One update

    def coefficients(self) -> dict[str, float]:
        """The numbers in the loss that change as the run goes on. They reach it among the batch's extras."""
        return {}

    def completed(self, batch: Batch) -> Batch:
        """The batch with any other extras that the loss needs, and that torch alone cannot work out."""
        return batch

    @abstractmethod
    def algorithm_loss(
        self, batch: Batch, policy_z: Tensor, value_z: Tensor, target_z: Tensor, anchor: ActionDistribution | None
    ) -> Loss:
        """The policy's and the value's loss in one. Each latent has a row for each of the batch's frames."""

    def learning_rates(self) -> dict[str, float]:
        """By part."""
        options = self.hyperparameters
        rate = self.scheduled(options.learning_rate_schedule, options.learning_rate, LEAST_RATE)
        model_rate = self.scheduled(options.model_schedule, options.learning_rate, LEAST_RATE)
        return {
            name: model_rate if part.group in ("action", "model") else rate * self.rate_shares.get(name, 1)
            for name, part in PARTS.items()
        }

    def rate_gains(self) -> dict[Tensor, float]:
        """The parameters that learn faster than the rest of their part."""
        return {}

    def scheduled(self, schedule: Any, start: float, end: float) -> float:
        """An unset schedule follows the learning rate's."""
        if (schedule or self.hyperparameters.learning_rate_schedule).value == "constant":
            return start
        return min(start, end) + max(start - end, 0) * max(1 - self.step / max(self.max_steps, 1), 0)

    def move_targets(self) -> None:
        self.graph.polyak_update("target_encoder", self.hyperparameters.encoder_tau)

    def take_note(self, batch: Batch, metrics: Mapping[str, Tensor]) -> None:
        """Is called after each update. The next one overwrites the tensors."""

    @staticmethod
    def worth(graph: Graph, policy: ActionDistribution, features: Tensor, allowed: Tensor) -> Tensor:
        """The return that the critic expects of the policy, from the `features` of the value's memory."""
        return graph.value(features)

    # Events in a run

    def start_parts(self, new_parts: frozenset[str]) -> None:
        """Is called once, unless the run is resumed, with the parts that start from random weights."""

    def take_over(self, earlier: Any) -> None:
        """Keeps what still serves of the experience of an `earlier` one of its class, whose networks were dropped."""

    def end_warm_up(self) -> None:
        """The policy is about to learn."""

    def explore_again(self) -> None:
        """Makes a policy more random, since a skilled one has stopped trying what it does not know."""

    def forget_policy(self) -> None:
        """The policy is no longer the one that has played until now."""

    def state(self) -> dict[str, Tensors]:
        """What resuming needs, by the name of its file in a checkpoint."""
        return {}

    def restore(self, checkpoint: Checkpoint) -> None:
        """Reads back what `state` gave."""
