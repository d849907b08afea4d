"""Decides what a run starts from, and whether the right map has to be searched for in the game."""

from collections.abc import Collection, Mapping
from typing import Protocol, runtime_checkable

from mlagents_envs.logging_util import get_logger

from mlagents_transfer.errors import Refusal
from mlagents_transfer.spec import labels
from mlagents_transfer.storage.checkpoint import Checkpoint
from mlagents_transfer.storage.locate import Source
from mlagents_transfer.transfer.matching.column_check import ColumnCheck
from mlagents_transfer.transfer.matching.survey.candidate import Candidate
from mlagents_transfer.transfer.matching.survey.matcher import Matcher
from mlagents_transfer.transfer.matching.survey.recording import Recording
from mlagents_transfer.transfer.planning import several
from mlagents_transfer.transfer.planning.plan import TransferRequest
from mlagents_transfer.transfer.planning.run_builder import Lines, RunBuilder
from mlagents_transfer.transfer.run import Run, Sources
from mlagents_transfer.transfer.search import Finding, MapSearch, has_other_rewards

logger = get_logger(__name__)

STOPPED_EARLY = (
    "the run has ended before play had confirmed how the sensors and actions are matched, and --resume would go on "
    "with a guess. Start the transfer again with --force, and let it run longer."
)


@runtime_checkable
class PendingSource(Protocol):
    """A source run that has no behaviour of this name. It is resolved once the other behaviours have connected."""

    @property
    def is_clearly_new(self) -> bool: ...

    def settle(self) -> tuple[Source | None, str]: ...


Start = Source | Mapping[str, Source] | PendingSource | None  # Several sources go by their names in the config.


class Planner:
    def __init__(self, builder: RunBuilder, source: Start, playing: Collection[str]) -> None:
        """`playing` is kept up to date with the agents whose episodes are under way."""
        self._builder, self._playing = builder, playing
        self._pending: PendingSource | None = source if isinstance(source, PendingSource) else None
        self._source: Source | None = None if isinstance(source, (PendingSource, Mapping)) else source
        self._listed = source if isinstance(source, Mapping) else None
        self._sources: Sources | None = None  # until their play-off has ended
        self._matcher: Matcher | None = (
            None  # kept while the game may still change the map. One search is made at most.
        )
        self._in_use: Candidate | None = None
        self._notes: list[str] = []
        self.search: MapSearch | None = None

    @property
    def checkpoint(self) -> Checkpoint | None:
        return self._source if isinstance(self._source, Checkpoint) else None

    def first_run(self) -> Run:
        builder = self._builder
        if self._listed is not None:
            self._sources = (stand_in := several.selecting(builder, self._listed)).sources
            return stand_in
        if builder.trains and self._pending is not None and not self._pending.is_clearly_new:
            self._tell("the old run has no behaviour of this name, and others may yet connect")
            return builder.stand_in(None)
        run = self.planned()
        if run is not None and not builder.trains and (run.method.teaches or run.method.fits):
            task = "teach" if run.method.teaches else "be fitted to the new sensors"
            why = "".join(f"\n  - {each}" for each in run.plan.why)
            raise Refusal(f"--inference trains nothing, so the old model cannot {task}. Run without it first.{why}")
        if run is None:
            self.ask_the_game(run := builder.stand_in(self.checkpoint))
        return run

    def planned(self) -> Run | None:
        """Returns None if only the game can tell what has changed."""
        builder = self._builder
        if self._pending is not None:
            (self._source, note), self._pending = self._pending.settle(), None
            self._notes.append(note)
        if (sources := self._sources) is not None:
            self._source, self._sources = sources.listed[sources.best], None
            if sources.ensemble is not None:
                return several.taught_by_ensemble(builder, sources)
        if self._source is None:
            return builder.fresh(self._notes)
        request, matcher = builder.request, builder.matcher(self.checkpoint) if self.checkpoint else None
        if matcher is not None and request.method == "align":  # It needs no map.
            names = labels(builder.game_sensors.sensors)
            request = matcher.without(request, [names[each] for each in matcher.open_sensors()])
        elif matcher is not None and builder.trains:
            self._matcher = matcher
            if matcher.questions():
                return None
            self._in_use = matcher.candidate(request)
        return self._transfer(request, {})

    def ask_the_game(self, run: Run) -> None:
        assert self._matcher is not None
        self._search(run, f"only the game can tell what changed in {', '.join(self._matcher.questions())}")

    def search_if_suspicious(self, run: Run, check: ColumnCheck) -> bool:
        """Returns whether the first observations cast so much doubt on the map that a search has begun."""
        why = self._matcher and self._matcher.suspicion(check, self._builder.plays_itself)
        return self._search(run, why) if why else False

    def search_for_lost_score(self, run: Run) -> bool:
        """Returns whether a search has begun."""
        if self._matcher and self._in_use and has_other_rewards(run, self._in_use, self._matcher.saved):
            self._matcher = None
        return self._search(run, "the agent has lost much of its score, so its values or actions may have changed")

    def _search(self, run: Run, why: str) -> bool:
        if self._matcher is None or self.checkpoint is None:
            return False
        self._tell(why)
        recording = self._builder.recording(self._playing if self._in_use else ())
        self.search = MapSearch(self._matcher, self.checkpoint, run, recording, self._in_use)
        self._matcher = None
        return True

    def _tell(self, why: str) -> None:
        logger.info(f"Transfer plan for {self._builder.behavior} needs a moment of random play: {why}.")

    def conclude(self, run: Run, finding: Finding, final: bool) -> Run | None:
        """Ends the search. Returns the run that takes over, or None if this one goes on."""
        assert self.search is not None
        recording, self.search, chosen = self.search.recording, None, finding.chosen
        if warning := STOPPED_EARLY if final else finding.warning:
            run.say(warning, warning=True)
        if final and run.is_checked:
            return None
        if self._in_use is not None and chosen.key == self._in_use.key:
            run.say("its sensors and actions stay matched as they were.")
            return None
        if key := chosen.leaves_out:
            advice = "If it is meant for another behaviour, put it under that one's name in `behaviors`."
            run.say(
                f"the old model plays better without the config's {key}, so that is left out. {advice}", warning=True
            )
        lines = {"why": finding.reasons, "found": [finding.evidence] if finding.evidence else []}
        return self._transfer(chosen.request, lines, recording)

    def _transfer(self, request: TransferRequest, lines: Lines, surveyed: Recording | None = None) -> Run:
        assert self._source is not None
        try:
            return self._builder.transfer(self._source, request, surveyed, {"from": self._notes, **lines})
        except Refusal as refusal:
            if not self._notes:
                raise
            raise Refusal(". ".join([*self._notes, str(refusal)])) from None
