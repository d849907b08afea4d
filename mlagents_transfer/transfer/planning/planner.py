"""Decides what a run starts from, and whether a survey (a short spell of random play) has to come first."""

from typing import Protocol, runtime_checkable

from mlagents_envs.logging_util import get_logger

from mlagents_transfer.errors import Refusal
from mlagents_transfer.scoring import budgets
from mlagents_transfer.storage.checkpoint import Checkpoint
from mlagents_transfer.storage.locate import Source
from mlagents_transfer.transfer.matching.column_check import ColumnCheck
from mlagents_transfer.transfer.matching.survey.analysis import SurveyAnalysis
from mlagents_transfer.transfer.matching.survey.recording import Recording
from mlagents_transfer.transfer.planning.run_builder import RunBuilder
from mlagents_transfer.transfer.run import Run

logger = get_logger(__name__)


@runtime_checkable
class PendingSource(Protocol):
    """A source run that has no behaviour of this name. It is resolved once the other behaviours have connected."""

    @property
    def is_clearly_new(self) -> bool: ...

    def settle(self) -> tuple[Source | None, str]: ...


class Planner:
    def __init__(self, builder: RunBuilder, source: Source | PendingSource | None) -> None:
        self._builder = builder
        self._pending: PendingSource | None = source if isinstance(source, PendingSource) else None
        self._source: Source | None = None if isinstance(source, PendingSource) else source
        self._analysis: SurveyAnalysis | None = None  # kept while the game's data may still change the plan
        self._notes: list[str] = []

    @property
    def checkpoint(self) -> Checkpoint | None:
        return self._source if isinstance(self._source, Checkpoint) else None

    def first_run(self) -> Run:
        trains = self._builder.trains
        if trains and self._pending is not None and not self._pending.is_clearly_new:
            return self._survey("the old run has no behaviour of this name, and others may yet connect")
        self._take_source()
        questions = self._analysis.questions() if self._analysis else []
        if trains and questions:
            return self._survey(f"only their data can tell what changed in {', '.join(questions)}")
        run = self._from_data(self._builder.recording(), last_look=True) if questions else self._from_config()
        assert run is not None
        if not trains and (run.method.teaches or run.method.fits):
            task = "teach" if run.method.teaches else "be fitted to the new sensors"
            raise Refusal(f"--inference trains nothing, so the old model cannot {task}. Run without it first.")
        return run

    def survey_if_suspicious(self, check: ColumnCheck) -> Run | None:
        """Returns a survey run if the first observations cast doubt on sensors that matched by name and shape."""
        if self._analysis is not None and (suspicion := self._analysis.suspicion(check, self._builder.plays_itself)):
            return self._survey(suspicion)
        self._analysis = None
        return None

    def after_survey(self, survey: Run, final: bool) -> Run | None:
        """Returns the planned run, or None if more random play may resolve a remaining doubt."""
        assert survey.recording is not None
        try:
            self._take_source()
            return self._from_data(survey.recording, final or survey.recording.holds(budgets.SURVEY_LOOKS[-1]))
        except Refusal as refusal:
            raise Refusal(". ".join([*self._notes, str(refusal)])) from None

    def _take_source(self) -> None:
        if self._pending is not None:
            (self._source, note), self._pending = self._pending.settle(), None
            self._notes.append(note)
        if self.checkpoint is not None and self._analysis is None:
            self._analysis = self._builder.survey_analysis(self.checkpoint)

    def _survey(self, why: str) -> Run:
        logger.info(f"Transfer plan for {self._builder.behavior} needs a moment of random play: {why}.")
        return self._builder.survey(self.checkpoint)

    def _from_config(self) -> Run:
        if self._source is None:
            return self._builder.fresh(self._notes)
        return self._builder.transfer(self._source, lines={"from": self._notes})

    def _from_data(self, recording: Recording, last_look: bool) -> Run | None:
        analysis, builder = self._analysis, self._builder
        if analysis is None or self._source is None:
            return self._from_config()
        request, findings = analysis.answer(recording)
        if findings.may_clear_up and not last_look:
            return None
        if findings.doubts:
            analysis.faults.add(findings.refusal(builder.behavior, builder.request.sensor_map or {}))
            analysis.faults.refuse()
        self._analysis = None
        run = builder.transfer(self._source, request, recording, {"from": self._notes, "why": findings.reasons})
        for warning in findings.warnings:
            logger.warning(warning)
        return run
