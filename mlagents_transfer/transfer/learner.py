"""All that a transfer asks of the optimizer. `training.algorithms.algorithm` explains most of it."""

from collections.abc import Mapping
from typing import Any, Protocol

import numpy as np
from torch import Tensor

from mlagents_transfer.objectives.mode import TrainingMode
from mlagents_transfer.storage.checkpoint import Checkpoint, Tensors


class Learner(Protocol):
    sequence_length: int
    rng: np.random.Generator
    has_lost_experience: bool

    def set_mode(self, mode: TrainingMode) -> None: ...

    def start_parts(self, new_parts: frozenset[str]) -> None: ...

    def take_signals(self, source: Checkpoint) -> None: ...

    def take_over(self, earlier: Any) -> None: ...

    def take_weights(self, parts: Mapping[str, Mapping[str, Tensor]]) -> None: ...

    def forget_policy(self) -> None: ...

    def explore_again(self) -> None: ...

    def state(self) -> dict[str, Tensors]: ...

    def restore(self, checkpoint: Checkpoint) -> None: ...
