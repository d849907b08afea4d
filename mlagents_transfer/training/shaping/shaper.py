"""The base class of the ways to shape an agent's play. Each has one key under `hyperparameters`."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import attr
import numpy as np
from torch import Tensor

from mlagents_transfer.experience.batch import Batch
from mlagents_transfer.experience.chunk import Chunk
from mlagents_transfer.objectives.loss import Loss
from mlagents_transfer.spec import Actions
from mlagents_transfer.training.algorithms.algorithm import Algorithm
from mlagents_transfer.training.algorithms.ppo import PPO
from mlagents_transfer.training.algorithms.sac import SAC
from mlagents_transfer.training.signals.signal import Signal, SignalSetup
from mlagents_transfer.transfer.matching.teacher_sensors import GameSensors


class Shaper:
    """As it stands, it changes nothing."""

    key: ClassVar[str]
    summary: ClassVar[str]  # for the plan, in a game developer's words
    algorithms: ClassVar[tuple[type[Algorithm], ...]] = (PPO, SAC)  # POCA is a PPO.
    has_penalty: ClassVar[bool] = False

    def __init__(self, setup: SignalSetup, rng: np.random.Generator) -> None:
        self.graph, self.rng = setup.graph, rng
        self.value = getattr(setup.settings.hyperparameters, self.key)
        self.signals: list[Signal] = []
        self.columns: list[str] = []  # of a chunk, which the batches are to have among their extras
        self.curves: dict[str, float] = {}
        self.findings: list[str] = []  # sentences for the log
        self.is_met = True  # Until it is, a model is not chosen as the best, and the run does not stop early.

    @classmethod
    def is_asked(cls, hyperparameters: Any) -> bool:
        return getattr(hyperparameters, cls.key) != attr.fields_dict(type(hyperparameters))[cls.key].default

    @classmethod
    def applies(cls, setup: SignalSetup) -> bool:
        return cls.is_asked(setup.settings.hyperparameters)

    @classmethod
    def check(cls, value: Any, game_sensors: GameSensors, actions: Actions) -> None:
        """Raises a Refusal if the key's value does not fit the agent."""

    # Acting

    def acting_inputs(self, agents: Sequence[str]) -> dict[str, np.ndarray]:
        """May give each agent its Gaussian `noise`, or the `sharpness` of its discrete choices."""
        return {}

    def end_episode(self, agent: str) -> None:
        """Is called as soon as the game reports the end."""

    # Learning

    def start(self, is_trained: bool) -> None:
        """Is called when the policy begins to learn, and again after a resume."""

    def observe(self, chunk: Chunk, agents: int) -> None:
        """`agents` is the most that have played at one time."""

    def tune(self, rounds: float) -> None:
        """Is called now and then. `rounds` is how long the policy has learnt since, where it answers a change in 1."""

    def penalty(self, batch: Batch, policy_z: Tensor, own: Loss) -> Loss:
        """Under `has_penalty`, it is added to the algorithm's `own` loss. `policy_z` has a row for each frame."""
        raise NotImplementedError

    def take_note(self, metrics: Mapping[str, Tensor]) -> None:
        """Is called after each update that had its penalty."""

    def state(self) -> dict[str, Tensor]:
        """Returns what resuming needs, besides its signals. A transfer takes it over too."""
        return {}

    def restore(self, state: Mapping[str, Tensor]) -> None:
        """Loads what `state` returned, perhaps under another value of the key."""
