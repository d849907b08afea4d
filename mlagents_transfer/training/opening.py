"""Sees a run through its first steps, until the game's data have settled what it starts from, and how."""

from mlagents_envs.logging_util import get_logger

from mlagents_transfer.errors import Refusal
from mlagents_transfer.storage.checkpoint import Checkpoint
from mlagents_transfer.storage.locate import Source
from mlagents_transfer.training.host.launch import UnmatchedBehavior
from mlagents_transfer.training.run import Run
from mlagents_transfer.training.starter import RunStarter
from mlagents_transfer.transfer.matching.survey.analysis import SurveyAnalysis
from mlagents_transfer.transfer.matching.survey.random_play import Survey
from mlagents_transfer.transfer.matching.survey.recording import Recording

logger = get_logger(__name__)


class Opening:
    def __init__(self, starter: RunStarter, source: Source | UnmatchedBehavior | None) -> None:
        self._starter, self._source = starter, source
        self._inquiry: SurveyAnalysis | None = None  # for as long as the data may still change the plan
        self._notes: list[str] = []

    @property
    def checkpoint(self) -> Checkpoint | None:
        return self._source if isinstance(self._source, Checkpoint) else None

    def first_run(self) -> Run:
        run = self._first_run()
        if (run.method.teaches or run.method.fits) and not self._starter.trains:
            task = "teach" if run.method.teaches else "be fitted to the new sensors"
            raise Refusal(f"--inference trains nothing, so this source cannot {task}. Run without it first.")
        return run

    def _first_run(self) -> Run:
        if isinstance(self._source, UnmatchedBehavior) and self._starter.trains and not self._source.is_clearly_new:
            return self._survey("the source has no behaviour of this name, and others may yet connect")
        self._take_source()
        if self._inquiry is not None and (questions := self._inquiry.questions()):
            if self._starter.trains:
                return self._survey(f"only their data can tell what changed in {', '.join(questions)}")
            run = self._answer(self._starter.recording(), last_look=True)
            assert run is not None
            return run
        return self._start()

    def next_run(self, run: Run, final: bool) -> Run | None:
        """The one that takes over from `run` now, if any. `final`: no more experience will come."""
        method, successor = run.method, None
        if isinstance(method, Survey) and (final or method.is_due):
            assert method.recording is not None
            try:
                self._take_source()
                successor = self._answer(method.recording, last_look=final or not method.can_go_on)
            except Refusal as refusal:
                raise Refusal(". ".join([*self._notes, str(refusal)])) from None
            if successor is None:
                method.go_on()
        elif self._inquiry is not None and method.check is not None and method.check.is_due:
            if not final and (suspicion := self._inquiry.suspicion(method.check)):
                successor = self._survey(suspicion)
            else:
                self._inquiry = None
        if successor is not None:
            successor.method.take_over(method)
        return successor

    def _take_source(self) -> None:
        if isinstance(self._source, UnmatchedBehavior):
            self._source, note = self._source.settle()
            self._notes.append(note)
        if isinstance(self._source, Checkpoint) and self._inquiry is None:
            self._inquiry = self._starter.inquiry(self._source)

    def _survey(self, why: str) -> Run:
        logger.info(f"Transfer plan for {self._starter.behavior} needs a moment of random play: {why}.")
        return self._starter.survey(self.checkpoint)

    def _start(self) -> Run:
        if self._source is None:
            return self._starter.fresh(self._notes)
        assert not isinstance(self._source, UnmatchedBehavior)
        return self._starter.transfer(self._source, lines={"source": self._notes})

    def _answer(self, recording: Recording, last_look: bool) -> Run | None:
        if self._inquiry is None:
            return self._start()
        request, findings = self._inquiry.answer(recording)
        if findings.may_clear_up and not last_look:
            return None
        if findings.doubts:
            self._inquiry.faults.add(findings.refusal(self._starter.behavior, self._starter.request.sensor_map or {}))
            self._inquiry.faults.refuse()
        assert isinstance(self._source, Checkpoint)
        self._inquiry = None
        run = self._starter.transfer(self._source, request, recording, {"source": self._notes, "why": findings.reasons})
        for warning in findings.warnings:
            logger.warning(warning)
        return run
