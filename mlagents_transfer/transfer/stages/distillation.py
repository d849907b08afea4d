"""Policy distillation with DAgger: the teacher labels every step, and the student is fitted to those in rounds."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from mlagents_transfer.experience.chunk import Actor, Chunk
from mlagents_transfer.experience.columns import Columns, to_tensor
from mlagents_transfer.experience.rollout import VALUES_PER_PASS
from mlagents_transfer.networks.graph import Graph
from mlagents_transfer.scoring import budgets
from mlagents_transfer.scoring.estimate import Answer
from mlagents_transfer.scoring.play_off import PlayOff
from mlagents_transfer.scoring.turns import Shares
from mlagents_transfer.storage.checkpoint import Checkpoint, Tensors
from mlagents_transfer.transfer.decisions import Decisions
from mlagents_transfer.transfer.distillation.action_noise import ActionNoise
from mlagents_transfer.transfer.distillation.ensemble import Ensemble
from mlagents_transfer.transfer.distillation.student import COPY
from mlagents_transfer.transfer.distillation.teacher import GraphSource, Teacher
from mlagents_transfer.transfer.fitter import POOR_COPY, Lessons
from mlagents_transfer.transfer.run import Run
from mlagents_transfer.transfer.stages.studying import WAIT, Studying

# Who plays, before and after the student's first fit. The noise is added to the teacher, and later to the student.
SHOWING: Shares = {Actor.TEACHER: 0.5, Actor.PERTURBED: 0.5}
TRYING: Shares = {Actor.TEACHER: 0.25, Actor.PERTURBED: 0.375}
MOST_ROWS, MOST_VALUES = 50_000, 500_000_000  # limits of the lessons: steps, and observation values
ROUND_SHARE = 0.25  # of the lessons so far, which a round adds at least
REAL_GAIN, PATIENCE = 0.1, 2  # It ends after so many rounds in a row that lower the error by less than this share.
GOOD_ENOUGH, TOLERANCE = 0.95, 0.45  # as shares of the teacher's score


class Distillation(Studying):
    name = "distillation"
    unfinished = (
        "was still being taught, so its export may not have all of the old model's skill. To finish, keep the sensors "
        "as they are and"
    )

    def __init__(self, run: Run) -> None:
        super().__init__(run)
        blueprint = run.graph.blueprint
        capacity = int(np.clip(MOST_VALUES // sum(sensor.size for sensor in blueprint.spec.sensors), 1000, MOST_ROWS))
        self._play = Columns(blueprint.spec, blueprint.sizes.memory_size, capacity)
        self._first_chunks: list[Chunk] = []  # for least squares. They go through the networks in one pass.
        self._steps_per_pass = VALUES_PER_PASS // sum(sensor.size for sensor in run.game_sensors.sensors)
        self._steps = 0  # of lessons, since it was begun or restored
        self._noise = ActionNoise(run.graph.policy.actions, run.rng)

    def begin(self) -> None:
        plan, origin, sources = self.run.plan, self.run.origin, self.run.sources
        if sources is not None and sources.ensemble is not None:
            self._take(sources.ensemble)
            for chunk in sources.lessons:
                self.observe(chunk)
            self.run.sources = None
            return
        assert origin is not None and plan.actions is not None
        source = GraphSource(origin.model) if isinstance(origin.model, Graph) else origin.model
        self._take(Teacher(source, plan.feeds, plan.actions))

    def _take(self, teacher: Teacher) -> None:
        teacher.share_latent_with(self.run.graph.blueprint)
        self.run.teacher, self._teacher, self._play.label_size = teacher, teacher, teacher.label_size

    @property
    def is_worth_saving(self) -> bool:
        return False

    def shares(self) -> Shares:
        return TRYING if self.student.has_studied else SHOWING

    def act(self, decisions: Decisions) -> None:
        super().act(decisions)
        is_perturbed = decisions.actor == Actor.PERTURBED
        if not self.student.has_studied:
            decisions.play_by(decisions.label, is_perturbed, self.run.graph, self.run.rng)
        self._noise.perturb(decisions, np.flatnonzero(is_perturbed))

    def end_episode(self, agent: str) -> None:
        self._noise.end_episode(agent)

    def observe(self, chunk: Chunk) -> None:
        if not np.isin(chunk.steps["actor"], (Actor.SURVEY, Actor.GHOST)).any():  # Those steps may have no labels.
            self._play.add(chunk)
            self._first_chunks += [chunk] * (self._steps <= min(self._first_steps - 1, self._steps_per_pass))
            self._steps += len(chunk)

    @property
    def _first_steps(self) -> int:
        return budgets.FIRST_LESSONS.steps(self.run.evaluator.agents)

    def work(self) -> Iterator[float]:
        run, student, least_error, stalls = self.run, self.student, math.inf, 0
        while self._steps < self._first_steps or not run.is_checked:
            yield WAIT
        student.refresh()
        self._start_near()
        while True:
            yield from student.study([Lessons.of(self._play, run.optimizer.algorithm.sequence_length)])
            run.curves["imitation_error"] = student.error
            stalls = 0 if student.error < (1 - REAL_GAIN) * least_error else stalls + 1
            least_error = min(least_error, student.error)
            if student.error <= COPY or stalls >= PATIENCE:
                break
            run.say(f"the student plays a round (imitation error {student.error:.2f}).")
            play_off = PlayOff(run.evaluator, budgets.STUDENT_ROUND)
            end = self._steps + max(budgets.STUDENT_ROUND.steps(run.evaluator.agents), ROUND_SHARE * self._steps)
            while self._steps < end:
                yield WAIT
            if run.goes_by_score and self._is_level(play_off):
                break
            student.refresh()
        self._announce()

    def _start_near(self) -> None:
        chunks, self._first_chunks, source, student = self._first_chunks, [], self._teacher.source, self.student
        if isinstance(source, GraphSource) and student.fits_layers_of(source.blueprint) and not student.has_studied:
            frames = list(map(np.concatenate, zip(*(each.observations + each.privileged for each in chunks))))
            sensors, encoder = self.run.game_sensors, self.run.graph.encoder
            as_sent = [frames[at] for at in np.argsort([*sensors.kept, *sensors.for_teacher])]
            inputs = encoder.features(list(map(to_tensor, frames)))
            student.start_near(source.encoder, inputs, source.features(self._teacher.inputs(as_sent)))

    @staticmethod
    def _is_level(play_off: PlayOff) -> bool:
        """Only whole episodes can show that, since the student may fail later in one."""
        both = play_off.compare(Actor.TEACHER)
        lead = both.lead / abs(both.scores[1].value)
        return both.is_whole and not both.is_tie and lead.side_of(GOOD_ENOUGH - 1, TOLERANCE) == Answer.BETTER

    def _announce(self) -> None:
        figures = f"Its imitation error is {self.student.error:.2f}."
        if self.student.error < POOR_COPY:
            self.run.say(f"the student has learnt from its teacher, and now learns from the game too. {figures}")
        else:
            causes = "Its sensors may show less than the teacher's did, or it may need memory."
            self.run.say(f"the student learns no more from its teacher. {figures} {causes}", warning=True)

    def state(self) -> dict[str, Any]:
        return {"teacher": self._teacher.state(), "has_fit": self.student.has_studied}

    def parts(self) -> dict[str, Tensors]:
        return {"teacher": self._teacher.tensors()}

    def restore(self, state: dict[str, Any], checkpoint: Checkpoint) -> None:
        """The lessons are not saved, so it gathers new ones."""
        assert self.run.plan.actions is not None
        self._take(Ensemble.restore(state["teacher"], checkpoint.read("teacher"), self.run.plan.actions))
        self.student.has_studied = state["has_fit"]
