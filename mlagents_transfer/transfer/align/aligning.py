"""align: the old sensors are gone, so what they would say is recovered from how the game moves."""

import copy
import math
from collections.abc import Generator, Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from mlagents_envs.logging_util import get_logger
from torch import Tensor

from mlagents_transfer.experience.chunk import Actor, Chunk
from mlagents_transfer.experience.rollout import Rollout
from mlagents_transfer.transfer.align.encoder_distiller import EncoderDistiller
from mlagents_transfer.transfer.align.fit import Fit, Fitter
from mlagents_transfer.transfer.align.source_model import SourceModel
from mlagents_transfer.transfer.distillation.teacher import GraphSource, Teacher
from mlagents_transfer.transfer.evaluation import budgets
from mlagents_transfer.transfer.evaluation.estimate import Answer, Estimate
from mlagents_transfer.transfer.evaluation.evaluator import Comparison, compare
from mlagents_transfer.transfer.evaluation.reward_units import change_units
from mlagents_transfer.transfer.evaluation.source_scores import SourceScores
from mlagents_transfer.transfer.guard import Outcome, Verdict
from mlagents_transfer.transfer.matching.actions import ActionChanges
from mlagents_transfer.transfer.matching.feeds import Feed
from mlagents_transfer.transfer.method import ACTING_PARTS, Decisions, Method
from mlagents_transfer.transfer.saved_play import SavedPlay

logger = get_logger(__name__)

PROBING, TRYING, DONE = "probing", "trying", "done"
WAIT = math.inf  # a cost that ends this step's work
# For each of the game's steps, in updates of a small search, which take about 5 ms each. Many agents get more.
LEAST_WORK, WORK_PER_DECISION, MOST_WORK = 24.0, 1.5, 64.0
SEARCH_AT = 0.7  # of the probe. The rest comes in meanwhile, and serves the last polish.
ATTEMPTS, MORE_STEPS = 3, 700
SURE_ERROR = 0.15
ROUNDS, PATIENCE, REAL_GAIN = 8, 2, 0.05
GOOD, SKILLED, USEFUL, HOPELESS = 0.92, 0.8, 0.5, 0.1  # shares of the source's gain over random play
MOST_OWN_ROWS = 6000


@dataclass(frozen=True)
class _Trial:
    share: float
    beats_random: bool
    is_known: bool
    networks: dict[str, Any]


class Aligning(Method):
    summary = "after a moment of random play, a new encoder is fitted until the game moves as the source knew it"
    automatic = True
    fits = True
    loads = ("encoder", "action", "model", "policy", "value")

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.phase = PROBING
        self.share: float | None = None  # of the best fit, by its real score
        self._work: Iterator[float] = iter(())
        self._has_fit = False
        self._decisions = 0
        self._fitter: Fitter | None = None  # it and the agent's own play go once the fit is done
        self._own: Rollout | None = None
        self._best: _Trial | None = None
        self._in_old_units: frozenset[str] = frozenset()

    def begin(
        self,
        source: GraphSource,
        saved: SavedPlay,
        feeds: Sequence[Feed],
        actions: ActionChanges,
        loaded: frozenset[str],
        sequence_length: int,
    ) -> None:
        """Not called in a run that resumes after its fit. One that resumes before fits anew, on the probe it has."""
        blueprint, self._source_record = self.graph.blueprint, SourceScores.of(saved) if self.goes_by_score else None
        old = SourceModel(source, saved.probe, saved.recent)
        self._fitter = Fitter(old, blueprint.spec, feeds, actions, self.probe.experience)
        teacher = Teacher(source, (), actions, blueprint.sizes.feature_size)
        self._copyist = EncoderDistiller(
            self.graph, source.encoder, teacher, self.trainable, loaded, feeds, sequence_length
        )
        self._own = Rollout(blueprint.spec, blueprint.sizes.memory_size, 1)
        self._in_old_units = frozenset() if self._has_fit else loaded & self.trainable
        self.phase, self._work = PROBING, self._align(self._fitter)

    @property
    def is_fitting(self) -> bool:
        return self.phase != DONE

    @property
    def warms_up(self) -> bool:
        return self.is_fitting

    @property
    def is_skilled(self) -> bool:
        return self.goes_by_score and (self.share or 0) >= SKILLED

    @property
    def is_worth_saving(self) -> bool:
        return self._has_fit

    @property
    def wants_random_play(self) -> bool:
        return self.phase == PROBING

    def act(self, decisions: Decisions) -> None:
        self._decisions += len(decisions.agents)
        super().act(decisions)

    def observe(self, chunk: Chunk) -> None:
        super().observe(chunk)
        if self._own is not None:
            for stretch in chunk.played_by(Actor.POLICY):
                self._own.add(stretch)

    def update(self, final: bool = False) -> None:
        super().update(final)
        if final and self.is_fitting:
            logger.warning(
                f"{self.behavior}'s new encoder was still being fitted, so its export may lack the source's skill. "
                "To finish, use --resume, with max_steps high enough."
            )
        work = (
            0.0 if final or not self._decisions else np.clip(WORK_PER_DECISION * self._decisions, LEAST_WORK, MOST_WORK)
        )
        self._decisions = 0
        while work > 0:
            work -= next(self._work, WAIT)

    def may_train(self) -> frozenset[str]:
        parts = super().may_train()
        return {PROBING: frozenset(), TRYING: parts - ACTING_PARTS, DONE: parts}[self.phase]

    def _align(self, fitter: Fitter) -> Iterator[float]:
        """The whole method, as one piece of work that pauses whenever the game should go on."""
        yield from fitter.old.learn()
        error = self.curves["Align/Model Error"] = fitter.old.model_error()
        wanted = max(fitter.wanted_steps(), self.probe.least_steps, budgets.ALIGN_PROBE.steps(self.evaluator.agents))
        self._say(f"has learnt how the source's game moved (error {error:.2f}), and probes for about {wanted} steps.")
        for attempt in range(ATTEMPTS):
            self.phase = PROBING
            while self.probe.experience.steps < (wanted if attempt else SEARCH_AT * wanted):
                yield WAIT
            self._say(
                f"is fitting its encoder to {self.probe.experience.steps} random steps. The game runs slowly now."
            )
            fit = yield from fitter.search(trust_pairing=not attempt)
            yield from self._improve_in_play(fitter, fit)
            assert self._best is not None
            if self._best.share >= (SKILLED if fit.is_pairing else USEFUL):
                break
            wanted = self.probe.experience.steps + MORE_STEPS * (not fit.is_pairing)
        self._conclude()

    def _improve_in_play(self, fitter: Fitter, fit: Fit) -> Iterator[float]:
        """A mirror image explains random play as well as the truth. Only playing tells them apart for sure."""
        assert self._own is not None
        self._own.clear()
        best, best_fit, stalls = -math.inf, fit, 0
        for number in range(ROUNDS):
            self._own.keep_newest(MOST_OWN_ROWS)
            if number and not fit.is_pairing:  # a free map can only blur values that are there as they were
                fit = yield from fitter.improve(best_fit if stalls else fit, self._own)
            yield from self._copy(fitter, fit)
            share = yield from self._try(fitter)
            stalls = 0 if share >= best + REAL_GAIN else stalls + 1
            best, best_fit = (share, fit) if share > best else (best, best_fit)
            is_hopeless = best < HOPELESS and (fit.is_pairing or number > self._copyist.needs_practice)
            is_final = fit.is_pairing and not self._copyist.needs_practice
            if share >= GOOD or is_hopeless or is_final or stalls >= PATIENCE + self._copyist.needs_practice:
                return

    def _copy(self, fitter: Fitter, fit: Fit) -> Iterator[float]:
        plays = [play for play in (self.probe.experience, self._own) if play is not None and play.steps]
        lessons = [self._copyist.lesson(play, fitter.old_features(fit, play)) for play in plays]
        yield WAIT
        yield from self._copyist.copy(lessons)
        if self._in_old_units and fitter.reward_factor != 1:
            change_units(self.graph, fitter.reward_factor, self._in_old_units)
        self._in_old_units = frozenset()
        self.curves["Align/Misfit"] = fitter.misfit or 0.0
        self.phase, self._has_fit = TRYING, True

    def _try(self, fitter: Fitter) -> Generator[float, None, float]:
        """Lets the agent play until its score is plainly short of the source's, or surely near. Gives its share."""
        evaluator, since = self.evaluator, self.evaluator.steps[Actor.POLICY]
        wanted = budgets.ALIGN_ROUND.steps(evaluator.agents)
        while True:
            while evaluator.steps[Actor.POLICY] - since < wanted:
                yield WAIT
            own = evaluator.play(Actor.POLICY, since=since)
            both = compare(own, evaluator.play(Actor.PROBE))
            share, beats_random = self._share_of(both, fitter.reward_factor), both.answer() == Answer.BETTER
            has_mark = self._source_record is not None and self._source_record.had_skill
            has_scored = beats_random or compare(own).is_whole or not has_mark
            is_short = share.value + (1 if share.error < SURE_ERROR else 3) * share.error < GOOD
            if has_scored and (is_short or wanted >= budgets.ALIGN_SURE.steps(evaluator.agents)):
                break
            wanted += wanted // 4
        if self.goes_by_score:
            self.curves["Align/Share of Source's Gain"] = share.value
            self._say(f"has {share.value:.0%} of the source's gain over random play (misfit {fitter.misfit:.2f}).")
        if self._best is None or share.value > self._best.share:
            networks = {part: self.graph.parts[part].state_dict() for part in ("encoder", "policy")}
            self._best = _Trial(share.value, beats_random, not both.is_tie, copy.deepcopy(networks))
        return share.value

    def _share_of(self, both: Comparison, reward_factor: float) -> Estimate:
        """A source that never clearly beat random play sets no mark, so any fit is as good as it was."""
        baseline = self._source_record.baseline(both.basis) if self._source_record else None
        if baseline is None:
            return Estimate(1.0)
        # Random play's error is left out, since it is alike for all fits.
        return Estimate(both.lead.value, both.scores[0].error) / (reward_factor * baseline.gain)

    def _conclude(self) -> None:
        best = self._best
        assert best is not None
        for part, weights in best.networks.items():
            self.graph.parts[part].load_state_dict(weights)
        self.graph.copy_to_targets(best.networks)
        self.phase, self.share, self._fitter, self._own, self._best = DONE, best.share, None, None, None
        if not self.goes_by_score:
            self._say("keeps its first fit, which no score can judge in this run, and ordinary training goes on.")
        elif not best.is_known:
            self._say("keeps its first fit. Whether that helps is not known yet, since every reward so far was alike.")
        elif best.share >= USEFUL or (best.beats_random and best.share >= 2 * HOPELESS):
            self._say(f"keeps its best fit ({best.share:.0%}), and ordinary training goes on.")
        else:
            why = f"the best of {ATTEMPTS} fits has {max(best.share, 0):.0%} of the source's gain over random play"
            self.verdict = Verdict(Outcome.DROP, why)

    def _say(self, news: str) -> None:
        logger.info(f"{self.behavior}, step {self.steps}: it {news}")

    def state(self) -> dict[str, Any]:
        fitter = self._fitter
        source = fitter and {
            "blueprint": fitter.old.source.blueprint.to_json(),
            "feeds": [asdict(feed) for feed in fitter.feeds],
        }
        return {**super().state(), "source": source, "share": self.share, "has_fit": self._has_fit}

    def parts(self) -> dict[str, dict[str, Tensor]]:
        if self._fitter is None:
            return {}
        old = self._fitter.old
        probe, recent = (play.state() for play in old.plays)
        return {"source": old.source.state_dict(), "source_probe": probe, "source_recent": recent}

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self.phase, self.share, self._has_fit = DONE, state["share"], state["has_fit"]
