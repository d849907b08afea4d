"""teacher: the old agent plays and labels, until the new one plays as well."""

from typing import Any

import numpy as np
import torch
from mlagents_envs.logging_util import get_logger
from torch import Tensor

from mlagents_transfer.experience.chunk import Actor, Chunk
from mlagents_transfer.objectives.imitation import Labels
from mlagents_transfer.transfer.distillation.action_noise import ActionNoise
from mlagents_transfer.transfer.distillation.handover import DONE, SHOWING, TRYING, WARMING, HandOver
from mlagents_transfer.transfer.distillation.student import Student
from mlagents_transfer.transfer.distillation.teacher import Teacher
from mlagents_transfer.transfer.distillation.turns import LONGEST_TURN, SHOWING_SHARES, TRYING_SHARES, Turns
from mlagents_transfer.transfer.evaluation.budgets import LONGEST_EPISODE
from mlagents_transfer.transfer.method import ACTING_PARTS, Decisions, Method

logger = get_logger(__name__)

STEADY_ERROR = 0.1  # below it, the latent holds still enough for a critic and a world model to learn on


class Teaching(Method):
    summary = "the old agent plays and labels, until the new one plays as well; then training goes on"
    automatic = True
    teaches = True
    loads = ("encoder", "action", "model", "policy", "value")

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.handover = HandOver()
        self._turns = Turns()
        self._shaker = ActionNoise(self.graph.policy.actions, self._rng)
        self._teacher: Teacher | None = None  # and the student: both go once the hand-over is done
        self._student: Student | None = None
        self._decisions = self._warming_steps = 0  # since the last update

    def begin(self, teacher: Teacher, sequence_length: int) -> None:
        """Not called in a run that resumes after its hand-over."""
        actions = self.graph.policy.actions
        self._teacher = teacher
        self.label_size = teacher.latent_size + 2 * actions.continuous + actions.options
        seed = int(self._rng.integers(2**31))
        self._student = Student(
            self.graph, self.trainable & {"encoder", "policy"}, self.label_size, sequence_length, seed
        )

    @property
    def is_teaching(self) -> bool:
        return self.handover.phase != DONE

    @property
    def is_skilled(self) -> bool:
        return self.handover.is_skilled and not self.is_released

    @property
    def warms_up_on_policy(self) -> bool:
        return True

    @property
    def source_actor(self) -> Actor:
        return Actor.TEACHER if self.handover.is_teaching else Actor.POLICY

    @property
    def is_worth_saving(self) -> bool:
        return not self.handover.is_teaching

    def act(self, decisions: Decisions) -> None:
        if self._teacher is not None and self.handover.is_teaching:
            self._decisions += len(decisions.agents)
            decisions.label[:] = self._teacher.label(decisions.agents, decisions.observations, decisions.allowed)
            phase = self.handover.phase
            shares = SHOWING_SHARES if phase == SHOWING else TRYING_SHARES
            longest = LONGEST_EPISODE if self.handover.episodes_end else LONGEST_TURN
            decisions.actor[:] = self._turns.choose(decisions.agents, shares, longest)
            self._let_teacher_act(decisions, (decisions.actor == Actor.TEACHER) | (phase == SHOWING))
            self._shaker.perturb(decisions, np.flatnonzero(decisions.actor == Actor.PERTURBED))
        super().act(decisions)
        for row in np.flatnonzero(decisions.actor == Actor.PROBE):
            self._turns.end(decisions.agents[row])

    def _let_teacher_act(self, decisions: Decisions, rows: np.ndarray) -> None:
        actions = self.graph.policy.actions
        labels = Labels.cut(torch.from_numpy(decisions.label[rows]), actions)
        decisions.continuous[rows] = self._rng.normal(labels.action.numpy(), labels.spread.numpy()).clip(-1, 1)
        for branch, chances in enumerate(actions.split(labels.chances.numpy())):
            decisions.discrete[rows, branch] = (chances / self._rng.exponential(size=chances.shape)).argmax(axis=1)

    def end_episode(self, agent: str) -> None:
        super().end_episode(agent)
        self._turns.end(agent)
        self._shaker.end_episode(agent)
        if self._teacher is not None:
            self._teacher.end_episode(agent)

    def observe(self, chunk: Chunk) -> None:
        super().observe(chunk)
        self._warming_steps += len(chunk) * (self.handover.phase == WARMING)
        if not self.handover.is_teaching or np.isin(chunk.steps["actor"], (Actor.SURVEY, Actor.GHOST)).any():
            return
        assert self._student is not None
        self._student.add(chunk)

    def update(self, final: bool = False) -> None:
        super().update(final)
        if self._student is None:
            return
        if final:
            if self.handover.is_teaching:
                logger.warning(
                    f"{self.behavior} was still being taught, so its export may not have all of the source's skill. "
                    "To finish, keep the sensors as they are and use --resume, with max_steps high enough."
                )
            return
        handover, before = self.handover, self.handover.phase
        error, steps = self._student.examine()
        if steps:
            handover.advance(steps, error, self.evaluator, self.goes_by_score)
            self.curves["Teacher/Imitation Error"] = error
            if handover.standing is not None and self.goes_by_score:
                self.curves["Teacher/Student's Share of Score"] = handover.standing
        elif handover.phase == WARMING:
            handover.advance(self._warming_steps, 0.0, self.evaluator)
        if handover.phase != before:
            self._announce()
        if handover.is_teaching:
            self._student.practise(self._decisions)
        elif handover.phase == DONE:
            self._teacher = self._student = None
        self._decisions = self._warming_steps = 0

    def _announce(self) -> None:
        handover, when = self.handover, f"{self.behavior}, step {self.steps}:"
        if handover.standing is not None:
            figures = f"It has {handover.standing:.0%} of the teacher's score (imitation error {handover.error:.2f})."
        else:
            unknown = " How its score compares is not known yet." * self.goes_by_score
            figures = f"Its imitation error is {handover.error:.2f}.{unknown}"
        if handover.phase == TRYING:
            logger.info(f"{when} the student starts to play (imitation error {handover.error:.2f}).")
        elif handover.phase == WARMING and (handover.is_skilled or handover.has_passed):
            logger.info(f"{when} the student has learnt from its teacher. {figures}")
        elif handover.phase == WARMING:
            logger.warning(
                f"{when} the student learns no more from its teacher. {figures} Its sensors may show less than the "
                "teacher's did, or it may need memory. It goes on to learn by itself."
            )
        else:
            logger.info(f"{when} the hand-over is done, and ordinary training goes on. The teacher is needed no more.")

    def may_train(self) -> frozenset[str]:
        handover, parts = self.handover, super().may_train()
        if handover.phase == DONE:
            return parts
        steady = handover.phase == WARMING or (handover.error is not None and handover.error < STEADY_ERROR)
        return parts - ACTING_PARTS if steady else frozenset()

    def state(self) -> dict[str, Any]:
        teacher = None if self._teacher is None else self._teacher.state()
        return {**super().state(), "handover": self.handover.state(), "teacher": teacher}

    def parts(self) -> dict[str, dict[str, Tensor]]:
        if self._teacher is None or self._student is None:
            return {}
        return {"teacher": self._teacher.tensors(), "imitation": self._student.state()}

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self.handover.restore(state["handover"])

    def restore_imitation(self, moments: dict[str, Tensor]) -> None:
        assert self._student is not None
        self._student.restore(moments, self.handover.steps)
