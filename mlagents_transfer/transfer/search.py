"""The search for the right map: a survey of random play puts forward candidates, and a trial picks one."""

from dataclasses import dataclass, field, replace

from mlagents_transfer.experience.chunk import Actor
from mlagents_transfer.scoring import budgets
from mlagents_transfer.scoring.play import Play
from mlagents_transfer.scoring.turns import Shares
from mlagents_transfer.storage.checkpoint import Checkpoint
from mlagents_transfer.transfer.decisions import Decisions
from mlagents_transfer.transfer.distillation.teacher import GraphSource, Teacher
from mlagents_transfer.transfer.guarding.guard import SKILLED
from mlagents_transfer.transfer.guarding.reward_units import pays_otherwise
from mlagents_transfer.transfer.guarding.source_scores import SourceScores
from mlagents_transfer.transfer.matching.feeds import feeds_for
from mlagents_transfer.transfer.matching.survey.candidate import Candidate
from mlagents_transfer.transfer.matching.survey.matcher import Matcher
from mlagents_transfer.transfer.matching.survey.orders import PLAUSIBLE
from mlagents_transfer.transfer.matching.survey.recording import Recording
from mlagents_transfer.transfer.matching.survey.trial import Trial
from mlagents_transfer.transfer.run import Run
from mlagents_transfer.transfer.saved_play import SavedPlay

MOST_NAMED = 2  # of the other maps, in a warning


@dataclass(frozen=True)
class Finding:
    chosen: Candidate
    evidence: str = ""  # for the plan
    warning: str = ""  # unless play has confirmed it
    reasons: list[str] = field(default_factory=list)  # for the method, where the data have chosen it


def has_other_rewards(run: Run, in_use: Candidate, saved: SavedPlay) -> bool:
    """Whether that explains a lost score better than a wrong map, which it does not if the config states one."""
    is_stated = bool(in_use.request.sensor_map or in_use.request.action_map)
    return not is_stated and pays_otherwise(Play.of_saved(saved.probe), run.evaluator.play(Actor.PROBE))


class MapSearch:
    """Meanwhile, the run's own policy neither plays nor learns."""

    def __init__(
        self, matcher: Matcher, source: Checkpoint, run: Run, recording: Recording, in_use: Candidate | None
    ) -> None:
        """The map `in_use` is the run's, if it has one yet."""
        self._matcher, self._source, self._run, self.recording, self._in_use = matcher, source, run, recording, in_use
        self._looks = list(budgets.SURVEY_LOOKS)
        self._candidates: list[Candidate] = []
        self._trial: Trial | None = None
        self._players: list[Teacher] = []

    @property
    def shares(self) -> Shares:
        """A run that has a map plays at random as the probe, so that the guard's random episodes go on unbroken."""
        at_random = Actor.SURVEY if self._in_use is None else Actor.PROBE
        return {at_random: 1.0} if self._trial is None else self._trial.shares

    def act(self, decisions: Decisions) -> None:
        if self._trial is None:
            self.recording.observe(decisions.observations)
            self.recording.note_actions(decisions.agents, decisions.continuous, decisions.discrete)
        for number, player in enumerate(self._players):
            player.play(decisions, decisions.actor == Actor.CANDIDATE + number, self._run.graph, self._run.rng)

    def end_episode(self, agent: str) -> None:
        self.recording.end_episode(agent)
        for player in self._players:
            player.end_episode(agent)

    def advance(self, final: bool) -> Finding | None:
        """With `final`, no more play will come, and it makes do with what it has."""
        if self._trial is not None:
            return self._finding() if self._trial.is_over() or final else None
        if not (final or self.recording.holds(self._looks[0])):
            return None
        self._candidates, self._looks = self._matcher.candidates(self.recording), self._looks[1:]
        if self._looks and not final and (len(self._plausible) > 1 or self._candidates[0].unlike):
            return None
        saved = self._matcher.saved
        if self._in_use is not None and self._stands(self._in_use, saved):
            return Finding(self._in_use)
        if not self._candidates[0].sensors.matches:
            return Finding(self._candidates[0], reasons=["no new sensor behaves like one of the old model's"])
        record = SourceScores.of(saved)
        if final or not self._run.goes_by_score or (not record.had_skill if record else len(self._plausible) == 1):
            return self._finding()
        units = record and record.reward_factor(self._run.probe.experience)
        self._trial = Trial(self._candidates, self._run.evaluator, record, units or 1.0)
        source = GraphSource(self._source.graph())
        self._players = [Teacher(source, feeds_for(each.sensors), each.actions) for each in self._candidates]
        return None

    def _stands(self, in_use: Candidate, saved: SavedPlay) -> bool:
        """Whether the data bear this map out, and there is no other to try, or another cause for a lost score."""
        first, *others = self._candidates
        if first.key != in_use.key or first.unlike or len(self._plausible) > 1:
            return False
        return not others or has_other_rewards(self._run, in_use, saved)

    @property
    def _plausible(self) -> list[int]:
        return [number for number, each in enumerate(self._candidates) if each.cost <= PLAUSIBLE]

    def _finding(self) -> Finding:
        trial, matcher, keys = self._trial, self._matcher, [each.key for each in self._candidates]
        if trial and self._in_use and self._in_use.key in keys:  # A map that works gives way only to a better one.
            trial.prefer(keys.index(self._in_use.key))
        chosen, *rivals = (self._candidates[number] for number in (trial.contenders if trial else self._plausible))
        kept = trial.kept if trial else None
        if chosen.unlike and (kept or 0) < SKILLED:
            reasons = [f"{name} does not behave like the old model's" for name in chosen.unlike]
            return Finding(matcher.candidate(matcher.without(chosen.request, chosen.unlike)), reasons=reasons)
        woken = matcher.woken_lists(chosen, self.recording) if chosen.request.method == "auto" else []
        chosen = replace(chosen, request=replace(chosen.request, method="teacher")) if woken else chosen
        reasons = [f"some entities of {each} were about 0 to the old model, and unseen" for each in woken]
        if trial is None or kept is None:
            warning = _unconfirmed("the old model has no score to confirm it by", chosen, rivals)
            return Finding(chosen, "it is the likeliest map, going by random play", warning, reasons)
        evidence = f"the old model has {kept:.0%} of its old score under this map"
        evidence += f", the best of {trial.tried} that were tried" * (trial.tried > 1)
        if trial.has_score and not rivals:
            return Finding(chosen, evidence, reasons=reasons)
        lack = f"the old model has not clearly shown its old score (it had {kept:.0%})"
        why = "other maps fit as well" if trial.has_score else lack
        return Finding(chosen, evidence, _unconfirmed(why, chosen, rivals), reasons)


def _unconfirmed(why: str, chosen: Candidate, rivals: list[Candidate]) -> str:
    warning = (
        f"play has not confirmed how the sensors and actions are matched, since {why}. Check the plan. To be sure of "
        "every edit, name the agent's values and actions (docs/unity.md)."
    )
    others = "".join(f"\n  {each.difference(chosen)}" for each in rivals[:MOST_NAMED])
    return f"{warning} If one of these is right, stop, and put it under hyperparameters:{others}" if others else warning
