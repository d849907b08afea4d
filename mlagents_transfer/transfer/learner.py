"""All that a transfer asks of the optimizer and its algorithm. `training.algorithms.algorithm` explains most of it."""

from typing import Any, Protocol

from mlagents_transfer.experience.replay import Replay
from mlagents_transfer.objectives.mode import TrainingMode
from mlagents_transfer.storage.checkpoint import Checkpoint, Move, Tensors


class LearningAlgorithm(Protocol):
    sequence_length: int
    gamma: float
    update_count: int

    @property
    def lacks_experience(self) -> bool: ...

    @property
    def steps_per_round(self) -> int: ...

    @property
    def exploration(self) -> float: ...

    @property
    def replayed(self) -> Replay | None: ...

    def inherit_replay(self, rows: Tensors) -> None: ...

    def start_parts(self, new_parts: frozenset[str]) -> None: ...

    def take_over(self, earlier: Any) -> None: ...

    def forget_policy(self) -> None: ...


class Learner(Protocol):
    @property
    def algorithm(self) -> LearningAlgorithm: ...

    def set_mode(self, mode: TrainingMode) -> None: ...

    def inherit(self, source: Checkpoint, move_moments: Move, move_critic: Move | None) -> None: ...

    def state(self) -> dict[str, Tensors]: ...

    def restore(self, checkpoint: Checkpoint) -> None: ...
