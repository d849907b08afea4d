"""All that a transfer asks of the optimizer and its algorithm. `training.algorithms.algorithm` explains most of it."""

from collections.abc import Mapping
from typing import Any, Protocol

from torch import Tensor

from mlagents_transfer.objectives.mode import TrainingMode
from mlagents_transfer.storage.checkpoint import Checkpoint, Tensors


class LearningAlgorithm(Protocol):
    sequence_length: int
    has_lost_experience: bool

    def start_parts(self, new_parts: frozenset[str]) -> None: ...

    def take_over(self, earlier: Any) -> None: ...

    def forget_policy(self) -> None: ...


class Learner(Protocol):
    @property
    def algorithm(self) -> LearningAlgorithm: ...

    def set_mode(self, mode: TrainingMode) -> None: ...

    def take_signals(self, source: Checkpoint) -> None: ...

    def take_weights(self, parts: Mapping[str, Mapping[str, Tensor]]) -> None: ...

    def state(self) -> dict[str, Tensors]: ...

    def restore(self, checkpoint: Checkpoint) -> None: ...
