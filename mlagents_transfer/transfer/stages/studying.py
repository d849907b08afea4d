"""The base of the stages in which a student learns by supervised learning, while the game goes on."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import ClassVar

import numpy as np
from mlagents_envs.logging_util import get_logger

from mlagents_transfer.objectives.mode import TrainingMode
from mlagents_transfer.transfer.decisions import Decisions
from mlagents_transfer.transfer.distillation.student import Student
from mlagents_transfer.transfer.run import Run
from mlagents_transfer.transfer.stages.stage import Stage

logger = get_logger(__name__)

ACTING_PARTS = frozenset({"encoder", "policy", "entropy"})
# The work is a generator, which yields the cost of each piece. A cost of 1 takes about 5 ms.
WAIT = math.inf  # a cost that ends the work until the game has stepped
LEAST_WORK, WORK_PER_DECISION, MOST_WORK = 24.0, 1.5, 64.0  # for each of the game's steps


class Studying(Stage):
    trains_policy_itself = True
    unfinished: ClassVar[str]  # the warning for a run that ends in this stage

    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self.student = Student(run.graph, run.plan, run.rng)
        self._decisions = 0  # since the last `advance`
        self._work = self.work()

    def work(self) -> Iterator[float]:
        """The whole stage, as one piece of work that pauses whenever the game should go on."""
        raise NotImplementedError

    def mode(self) -> TrainingMode:
        """The critic and the world model learn meanwhile, once there is a latent to learn on."""
        mode = super().mode()
        return replace(mode, learning=mode.learning - ACTING_PARTS if self.student.has_studied else frozenset())

    def act(self, decisions: Decisions) -> None:
        self._decisions += len(decisions.agents)

    def advance(self, final: bool) -> bool:
        if final:
            logger.warning(f"{self.run.behavior} {self.unfinished} use --resume, with max_steps high enough.")
            return False
        work = np.clip(WORK_PER_DECISION * self._decisions, LEAST_WORK, MOST_WORK) if self._decisions else 0.0
        self._decisions = 0
        while work > 0:
            if (cost := next(self._work, None)) is None:
                self.run.optimizer.algorithm.forget_policy()
                return True
            work -= cost
        return False
