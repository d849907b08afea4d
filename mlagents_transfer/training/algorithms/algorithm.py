"""The algorithm interface: batches in, a loss out. It knows nothing of transfer, ML-Agents or TensorBoard."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from torch import Tensor

from mlagents_transfer.experience.batch import Batch
from mlagents_transfer.experience.chunk import Chunk
from mlagents_transfer.experience.replay import Replay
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
    gamma: float  # This and `strength` belong to the extrinsic reward.
    strength: float


class Algorithm(ABC):
    policy_form: ClassVar[str]  # These two choose the networks' heads.
    value_form: ClassVar[str]
    squash: ClassVar[str] = "tanh"  # of a new latent
    imitation_scale: ClassVar[float] = 0.5  # what an imitation loss of 1 weighs beside its own loss
    has_trunk: ClassVar[bool] = True  # whether its critic can have a trunk of its own
    has_critic_per_signal: ClassVar[bool] = True
    shares_credit: ClassVar[bool] = False  # whether it learns from team-mates, which its chunks then hold
    reads_last_frames: ClassVar[bool] = True  # whether its loss needs the frame that follows a sequence's last step
    learns_from_last_frames: ClassVar[bool] = False  # whether its critic's gradient reaches that frame too
    clones_after_each_batch: ClassVar[bool] = False  # Otherwise, behavioural cloning follows the last of `batches`.

    def __init__(self, graph: Graph, settings: AlgorithmSettings, seed: int) -> None:
        self.graph, self.hyperparameters = graph, settings.hyperparameters
        self.max_steps, self.gamma, self.strength = settings.max_steps, settings.gamma, settings.strength
        self.sequence_length = settings.sequence_length
        self.batch_width = max(1, self.hyperparameters.batch_size // self.sequence_length)
        self.rng = np.random.default_rng([seed, 3])
        self.metrics: dict[str, float] = {}  # those that do not come from the loss
        # Spreads `batches` over the game's next steps. With 0, the game waits for them all.
        self.decisions_per_batch = 0.0
        # The optimizer keeps the rest up to date.
        self.mode = TrainingMode(graph.learning)
        self.signals: list[Signal] = []
        self.step = self.update_count = 0
        self.agents = 1  # the most that have played at one time

    @property
    def age(self) -> int:
        """The steps that its policy has learnt from, in this run and before it. Only the schedules go by `step`."""
        return self.mode.inherited_steps + self.step

    # Requirements on the agent and the machine

    @staticmethod
    def check_actions(behavior: str, actions: Actions) -> None:
        """Raises a Refusal if the algorithm does not support this action space."""

    @staticmethod
    @abstractmethod
    def rows_held(settings: AlgorithmSettings) -> int:
        """Returns the capacity of the experience buffer, in rows."""

    # Experience

    @property
    def exploration(self) -> float:
        """Returns the epsilon of epsilon-greedy exploration, which applies to each discrete branch separately."""
        return 0.0

    @property
    def steps_per_round(self) -> int:
        """Returns the play that it gathers before its policy changes, or 0 if that changes all the time."""
        return 0

    @property
    def lacks_experience(self) -> bool:
        """Whether it has lost stored play that its networks had learnt from, and would still learn from."""
        return False

    @property
    def replayed(self) -> Replay | None:
        """Returns its replay buffer, if it has one."""
        return None

    def inherit_replay(self, rows: Tensors) -> None:
        """Takes in a source's replay, in the form of its own."""

    def keep_extras(self, names: Sequence[str]) -> None:
        """Is called before any chunk is added, with the columns that the shapers want in each batch's extras."""

    @abstractmethod
    def add(self, chunk: Chunk) -> None:
        """Stores a chunk of experience."""

    @abstractmethod
    def is_ready(self, decisions: int) -> bool:
        """Returns whether an update is due. `decisions` counts those made since the previous call."""

    @abstractmethod
    def batches(self) -> Iterator[Batch]:
        """Yields the batches to train on, once `is_ready` has returned True."""

    def signal_batches(self, batch: Batch) -> Iterator[Batch]:
        """Yields the batches that the reward signals train on after the update on `batch`."""
        yield batch

    # One update

    @property
    def moves_policy(self) -> bool:
        """Whether the next update trains everything. If not, it is for the critics alone."""
        return True

    def coefficients(self) -> dict[str, float]:
        """Returns the loss coefficients that change during the run. The loss reads them from `batch.extras`."""
        return {}

    def completed(self, batch: Batch) -> Batch:
        """Returns the batch with any further extras that the loss needs and cannot compute with torch alone."""
        return batch

    @abstractmethod
    def algorithm_loss(self, batch: Batch, policy_z: Tensor, value_z: Tensor, target_z: Tensor) -> Loss:
        """Returns the combined policy and value loss. Each latent has one row per frame of the batch.

        `value_z` comes from the critic's trunk, if it has one. It then lacks the last frames, unless the algorithm
        `reads_last_frames`. `target_z` is for a target network, and has no gradient.
        """

    @property
    def learning_rate(self) -> float:
        options = self.hyperparameters
        return self.scheduled(options.learning_rate_schedule, options.learning_rate, LEAST_RATE)

    def learning_rates(self) -> dict[str, float]:
        """Returns the current learning rate of each network part."""
        options, rate = self.hyperparameters, self.learning_rate
        model_rate = self.scheduled(options.model_schedule, options.learning_rate, LEAST_RATE)
        return {name: model_rate if part.group in ("action", "model") else rate for name, part in PARTS.items()}

    def rate_gains(self) -> dict[Tensor, float]:
        """Returns extra learning-rate multipliers for individual parameters."""
        return {}

    def scheduled(self, schedule: Any, start: float, end: float) -> float:
        """Returns the schedule's value at the current step. An unset schedule follows learning_rate_schedule."""
        if (schedule or self.hyperparameters.learning_rate_schedule).value == "constant":
            return start
        return min(start, end) + max(start - end, 0) * max(1 - self.step / max(self.max_steps, 1), 0)

    def move_targets(self) -> None:
        self.graph.polyak_update("target_encoder", self.hyperparameters.encoder_tau)

    def take_note(self, batch: Batch, metrics: Mapping[str, Tensor]) -> None:
        """Is called after each update that was not skipped. The next update overwrites the tensors in `metrics`."""

    @staticmethod
    def worth(graph: Graph, policy: ActionDistribution, features: Tensor, frames: Sequence[Tensor]) -> Tensor:
        """Returns the critic's estimate of the policy's return. `features` is the output of the critic's memory."""
        return graph.value(features)

    # Events in a run

    def start_parts(self, new_parts: frozenset[str]) -> None:
        """Is called once, unless the run is resumed, with the parts that start from random weights."""

    def take_over(self, earlier: Any) -> None:
        """Inherits any reusable experience from an `earlier` instance of this class, whose networks were dropped."""

    def forget_policy(self) -> None:
        """Is called when the policy's weights were replaced, so that stale on-policy data can be dropped."""

    def state(self) -> dict[str, Tensors]:
        """Returns the state needed to resume, keyed by its file name in a checkpoint."""
        return {}

    def restore(self, checkpoint: Checkpoint) -> None:
        """Loads what `state` returned."""
