"""Reptile (Nichol et al., 2018). A task is one setting of the environment parameters that the config samples."""

from collections.abc import Mapping

import attr
import numpy as np
import torch
from mlagents.trainers.settings import ConstantSettings, ParameterRandomizationSettings

from mlagents_transfer.samplers import drawn
from mlagents_transfer.transfer.controller import TransferController

Samplers = Mapping[str, ParameterRandomizationSettings]

OUTER_STEP = 0.5  # the share of a task's learning that the starting point keeps
# A task lasts at least this many of PPO's rounds, and episodes for each agent, since a game reads its parameters as an
# episode starts.
TASK_LENGTH = 2


def task_from(samplers: Samplers, step: int) -> Samplers:
    rng = np.random.default_rng([step, *(abs(each.seed) for each in samplers.values())])
    return {name: ConstantSettings(value=float(drawn(attr.asdict(each), rng))) for name, each in samplers.items()}


class Reptile:
    """It moves only what is exported. The critic learns on from task to task."""

    def __init__(self, controller: TransferController) -> None:
        self._controller = controller
        self._begin_task()

    def _begin_task(self) -> None:
        run = self._run = self._controller.run
        self._first_step, self._was_taught = run.steps, self._controller.stage.trains_policy_itself
        self._start = {
            each: each.detach().clone() for part in (run.graph.encoder, run.graph.policy) for each in part.parameters()
        }

    @property
    def is_task_done(self) -> bool:
        run = self._controller.run
        length = max(
            run.optimizer.algorithm.steps_per_round,
            run.evaluator.agents * run.evaluator.longest * (not run.evaluator.is_endless),
        )
        return run.steps - self._first_step >= TASK_LENGTH * length

    @torch.no_grad()
    def end_task(self) -> None:
        """What a transfer has brought meanwhile is kept whole."""
        if self._run is self._controller.run and not self._was_taught:
            for weights, start in self._start.items():
                weights.lerp_(start, 1 - OUTER_STEP)
            self._run.optimizer.algorithm.forget_policy()
        self._begin_task()
