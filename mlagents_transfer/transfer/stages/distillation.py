"""Policy distillation with DAgger: the source labels every step, and the student plays more as it improves."""

from typing import Any

import numpy as np
from mlagents_envs.logging_util import get_logger

from mlagents_transfer.experience.chunk import Actor, Chunk
from mlagents_transfer.networks.graph import Graph
from mlagents_transfer.objectives.mode import TrainingMode
from mlagents_transfer.scoring.budgets import LONGEST_EPISODE
from mlagents_transfer.scoring.turns import LONGEST_TURN, SHOWING_SHARES, TRYING_SHARES, Turns
from mlagents_transfer.storage.checkpoint import Checkpoint, Tensors
from mlagents_transfer.transfer.distillation.action_noise import ActionNoise
from mlagents_transfer.transfer.distillation.handover import DONE, SHOWING, TRYING, HandOver
from mlagents_transfer.transfer.distillation.student import Student
from mlagents_transfer.transfer.distillation.teacher import GraphSource, Teacher
from mlagents_transfer.transfer.method import Decisions
from mlagents_transfer.transfer.run import Run
from mlagents_transfer.transfer.stages.stage import Stage

logger = get_logger(__name__)

STEADY_ERROR = 0.1  # Below this imitation error, the latent changes slowly enough for a critic that reads it.


class Distillation(Stage):
    name = "distillation"
    source_actor = Actor.TEACHER
    trains_policy_itself = True

    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self.handover = HandOver()
        self._turns = Turns()
        self._noise = ActionNoise(run.graph.policy.actions, run.rng)
        self._decisions = 0  # since the last `advance`

    def begin(self) -> None:
        plan, origin = self.run.plan, self.run.origin
        assert origin is not None and plan.actions is not None
        source = GraphSource(origin.model) if isinstance(origin.model, Graph) else origin.model
        self._start_teaching(Teacher(source, plan.feeds, plan.actions, self.run.graph.blueprint.sizes.feature_size))
        self.handover.episodes_end = origin.play is not None and origin.play.episode_score is not None

    def _start_teaching(self, teacher: Teacher) -> None:
        run, actions = self.run, self.run.graph.policy.actions
        self._teacher, self.label_size = teacher, teacher.latent_size + 2 * actions.continuous + actions.options
        parts, seed = run.plan.trainable & {"encoder", "policy"}, int(run.rng.integers(2**31))
        self._student = Student(run.graph, parts, self.label_size, run.optimizer.algorithm.sequence_length, seed)

    def mode(self) -> TrainingMode:
        error = self.handover.error
        return self.critic_mode(self.run.graph.trunk is not None or (error is not None and error < STEADY_ERROR))

    @property
    def is_worth_saving(self) -> bool:
        return False

    def act(self, decisions: Decisions) -> None:
        self._decisions += len(decisions.agents)
        decisions.label[:] = self._teacher.label(decisions.agents, decisions.observations, decisions.allowed)
        is_showing = self.handover.phase == SHOWING
        shares = SHOWING_SHARES if is_showing else TRYING_SHARES
        longest = LONGEST_EPISODE if self.handover.episodes_end else LONGEST_TURN
        decisions.actor[:] = self._turns.choose(decisions.squads, shares, longest)
        decisions.play_by(
            decisions.label, (decisions.actor == Actor.TEACHER) | is_showing, self.run.graph, self.run.rng
        )
        self._noise.perturb(decisions, np.flatnonzero(decisions.actor == Actor.PERTURBED))
        super().act(decisions)
        for row in np.flatnonzero(decisions.actor == Actor.PROBE):
            self._turns.end(decisions.squads[row])

    def end_turn(self, squad: str) -> None:
        self._turns.end(squad)

    def end_episode(self, agent: str) -> None:
        self._noise.end_episode(agent)
        self._teacher.end_episode(agent)

    def observe(self, chunk: Chunk) -> None:
        if not np.isin(chunk.steps["actor"], (Actor.SURVEY, Actor.GHOST)).any():  # Those steps have no labels.
            self._student.add(chunk)

    def advance(self, final: bool) -> bool:
        run, handover, before = self.run, self.handover, self.handover.phase
        if final:
            logger.warning(
                f"{run.behavior} was still being taught, so its export may not have all of the old model's skill. "
                "To finish, keep the sensors as they are and use --resume, with max_steps high enough."
            )
            return False
        error, steps = self._student.held_out_error()
        if steps:
            handover.advance(steps, error, run.evaluator, run.goes_by_score)
            run.report("imitation_error", error)
            if handover.standing is not None and run.goes_by_score:
                run.report("student_share", handover.standing)
        if handover.phase == DONE:
            run.inherited_steps *= handover.is_skilled
            run.optimizer.algorithm.forget_policy()
            self._announce_hand_over()
            return True
        if (before, handover.phase) == (SHOWING, TRYING):
            run.say(f"the student starts to play (imitation error {handover.error:.2f}).")
        self._student.train(self._decisions)
        self._decisions = 0
        return False

    def _announce_hand_over(self) -> None:
        handover, run = self.handover, self.run
        if handover.standing is not None:
            figures = f"It has {handover.standing:.0%} of the teacher's score (imitation error {handover.error:.2f})."
        else:
            unknown = " How its score compares is not known yet." * run.goes_by_score
            figures = f"Its imitation error is {handover.error:.2f}.{unknown}"
        if handover.is_skilled or handover.has_passed:
            run.say(f"the student has learnt from its teacher. {figures}")
        else:
            causes = "Its sensors may show less than the teacher's did, or it may need memory."
            run.say(f"the student learns no more from its teacher. {figures} {causes}", warning=True)
        run.say("the hand-over is done, and the agent goes on to learn by itself. It needs no teacher sensor any more.")

    def state(self) -> dict[str, Any]:
        return {"handover": self.handover.state(), "teacher": self._teacher.state()}

    def parts(self) -> dict[str, Tensors]:
        return {"teacher": self._teacher.tensors(), "imitation": self._student.state()}

    def restore(self, state: dict[str, Any], checkpoint: Checkpoint) -> None:
        actions, feature_size = self.run.plan.actions, self.run.graph.blueprint.sizes.feature_size
        assert actions is not None
        self.handover.restore(state["handover"])
        self._start_teaching(Teacher.restore(state["teacher"], checkpoint.read("teacher"), actions, feature_size))
        self._student.restore(checkpoint.read("imitation"), self.handover.steps)
