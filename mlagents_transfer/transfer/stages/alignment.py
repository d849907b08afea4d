"""Recovers what the old sensors would say from the game's dynamics, and tries each fit in play."""

import copy
import math
from collections.abc import Generator, Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from mlagents_envs.logging_util import get_logger

from mlagents_transfer.experience.chunk import Actor, Chunk
from mlagents_transfer.experience.rollout import Rollout
from mlagents_transfer.networks.graph import Graph
from mlagents_transfer.objectives.mode import TrainingMode
from mlagents_transfer.scoring import budgets
from mlagents_transfer.scoring.estimate import Answer, Estimate
from mlagents_transfer.scoring.evaluator import Comparison, compare
from mlagents_transfer.storage.checkpoint import Checkpoint, Tensors
from mlagents_transfer.transfer.align.encoder_distiller import EncoderDistiller
from mlagents_transfer.transfer.align.fit import Fit, StateFitter
from mlagents_transfer.transfer.align.source_model import SourceModel
from mlagents_transfer.transfer.distillation.teacher import GraphSource, Teacher
from mlagents_transfer.transfer.guarding.guard import Outcome, Verdict, share_of_a_win
from mlagents_transfer.transfer.guarding.reward_units import change_units
from mlagents_transfer.transfer.guarding.source_scores import SourceScores
from mlagents_transfer.transfer.matching.feeds import Feed
from mlagents_transfer.transfer.method import Decisions
from mlagents_transfer.transfer.saved_play import SavedPlay
from mlagents_transfer.transfer.stages.stage import Stage

logger = get_logger(__name__)

# The work is a generator, which yields the cost of each piece. A cost of 1 takes about 5 ms.
WAIT = math.inf  # a cost that ends the work until the game has stepped
LEAST_WORK, WORK_PER_DECISION, MOST_WORK = 24.0, 1.5, 64.0  # for each of the game's steps
SEARCH_AT = 0.7  # The search starts with this share of the probe. The rest comes in meanwhile, for the last polish.
ATTEMPTS, MORE_STEPS = 3, 700
SURE_ERROR = 0.15
ROUNDS, PATIENCE, REAL_GAIN = 8, 2, 0.05
GOOD, SKILLED, USEFUL, HOPELESS = 0.92, 0.8, 0.5, 0.1  # shares of the source's gain over random play
MOST_OWN_ROWS = 6000


@dataclass(frozen=True)
class _Trial:
    share: float
    score: float
    beats_random: bool
    is_known: bool
    networks: dict[str, Any]


class Alignment(Stage):
    name = "alignment"
    trains_policy_itself = is_on_trial = True

    _has_fit = _is_done = False
    _is_probing = True  # Every agent plays at random, until there is a fit to try.
    _decisions = 0  # since the last `advance`
    _best: _Trial | None = None

    def begin(self) -> None:
        origin = self.run.origin
        assert origin is not None and origin.play is not None and isinstance(origin.model, Graph)
        self._prepare(GraphSource(origin.model), origin.play, self.run.plan.feeds)

    def _prepare(self, source: GraphSource, saved: SavedPlay, feeds: Sequence[Feed]) -> None:
        run, plan, blueprint = self.run, self.run.plan, self.run.graph.blueprint
        assert plan.actions is not None
        self._source_scores = SourceScores.of(saved) if run.goes_by_score else None
        old = SourceModel(source, saved.probe, saved.recent)
        self._fitter = StateFitter(old, blueprint.spec, feeds, plan.actions, run.probe.experience)
        teacher, length = (
            Teacher(source, (), plan.actions, blueprint.sizes.feature_size),
            run.optimizer.algorithm.sequence_length,
        )
        self._distiller = EncoderDistiller(
            run.graph, source.encoder, teacher, plan.trainable, plan.loaded, feeds, length
        )
        self._own_play = Rollout(blueprint.spec, blueprint.sizes.memory_size, 1)
        self._work = self._align()

    def mode(self) -> TrainingMode:
        return self.critic_mode(critic_learns=not self._is_probing)

    @property
    def is_worth_saving(self) -> bool:
        return self._has_fit

    def act(self, decisions: Decisions) -> None:
        run = self.run
        self._decisions += len(decisions.agents)
        if self._is_probing:
            decisions.play_at_random(run.probe.choose_all(decisions.agents), Actor.PROBE, run.graph, run.rng)
        else:
            super().act(decisions)

    def observe(self, chunk: Chunk) -> None:
        for stretch in chunk.played_by(Actor.POLICY):
            self._own_play.add(stretch)

    def advance(self, final: bool) -> bool:
        if final:
            logger.warning(
                f"{self.run.behavior} was still being fitted to its new sensors, so its export may lack the old "
                "model's skill. To finish, use --resume, with max_steps high enough."
            )
            return False
        work = np.clip(WORK_PER_DECISION * self._decisions, LEAST_WORK, MOST_WORK) if self._decisions else 0.0
        self._decisions = 0
        while work > 0:
            work -= next(self._work, WAIT)
        return self._is_done

    def _align(self) -> Iterator[float]:
        """The whole stage, as one piece of work that pauses whenever the game should go on."""
        run, fitter, probe = self.run, self._fitter, self.run.probe
        yield from fitter.old.learn()
        run.report("align_model_error", fitter.old.model_error())
        wanted = max(fitter.wanted_steps(), probe.least_steps, budgets.ALIGN_PROBE.steps(run.evaluator.agents))
        run.say(f"it has learnt how the old game moved, and plays at random until it has about {wanted} steps.")
        for attempt in range(ATTEMPTS):
            self._is_probing = True
            while probe.experience.steps < (wanted if attempt else SEARCH_AT * wanted):
                yield WAIT
            run.say(
                f"it is being fitted to its new sensors, on {probe.experience.steps} steps. The game runs slowly now."
            )
            fit = yield from fitter.search(trust_pairing=not attempt)
            yield from self._improve_in_play(fit)
            assert self._best is not None
            if self._best.share >= (SKILLED if fit.is_pairing else USEFUL):
                break
            wanted = probe.experience.steps + MORE_STEPS * (not fit.is_pairing)
        self._conclude()

    def _improve_in_play(self, fit: Fit) -> Iterator[float]:
        """A mirror image explains random play as well as the truth does. Only playing tells them apart for sure."""
        self._own_play.clear()
        best, best_fit, stalls, needs_practice = -math.inf, fit, 0, self._distiller.needs_practice
        for number in range(ROUNDS):
            self._own_play.keep_newest(MOST_OWN_ROWS)
            if number and not fit.is_pairing:  # A free map could only blur values that are there as they were.
                fit = yield from self._fitter.improve(best_fit if stalls else fit, self._own_play)
            yield from self._distil(fit)
            share = yield from self._try()
            stalls = 0 if share >= best + REAL_GAIN else stalls + 1
            best, best_fit = (share, fit) if share > best else (best, best_fit)
            is_hopeless = best < HOPELESS and (fit.is_pairing or number > needs_practice)
            is_final = fit.is_pairing and not needs_practice
            if share >= GOOD or is_hopeless or is_final or stalls >= PATIENCE + needs_practice:
                return

    def _distil(self, fit: Fit) -> Iterator[float]:
        run, fitter = self.run, self._fitter
        plays = [play for play in (run.probe.experience, self._own_play) if play.steps]
        labelled = [self._distiller.label(play, fitter.old_features(fit, play)) for play in plays]
        yield WAIT
        yield from self._distiller.distil(labelled)
        if not self._has_fit and fitter.reward_factor != 1:
            change_units(run.graph, fitter.reward_factor, run.plan.loaded & run.plan.trainable)
        run.report("align_loss", fitter.loss or 0.0)
        self._is_probing, self._has_fit = False, True

    def _try(self) -> Generator[float, None, float]:
        """Lets the agent play until its score is plainly short of the source's, or surely near. Returns its share."""
        run, evaluator = self.run, self.run.evaluator
        since, wanted = evaluator.steps[Actor.POLICY], budgets.ALIGN_ROUND.steps(evaluator.agents)
        while True:
            while evaluator.steps[Actor.POLICY] - since < wanted:
                yield WAIT
            own = evaluator.play(Actor.POLICY, since=since)
            both = compare(own, random := evaluator.play(Actor.PROBE))
            share = share_of_a_win(both, own, random) if run.plays_itself else self._share_of(both)
            beats_random = both.answer() == Answer.BETTER
            has_baseline = run.plays_itself or (self._source_scores is not None and self._source_scores.had_skill)
            has_scored = beats_random or compare(own).is_whole or not has_baseline
            is_short = share.value + (1 if share.error < SURE_ERROR else 3) * share.error < GOOD
            if has_scored and (is_short or wanted >= budgets.ALIGN_SURE.steps(evaluator.agents)):
                break
            wanted += wanted // 4
        if self._is_judged:
            run.report("align_share", share.value)
            run.say(f"it has {share.value:.0%} of {self._full_gain} over random play.")
        if self._best is None or share.value > self._best.share:
            networks = {part: run.graph.parts[part].state_dict() for part in ("encoder", "policy")}
            self._best = _Trial(
                share.value, both.scores[0].value, beats_random, not both.is_tie, copy.deepcopy(networks)
            )
        return share.value

    @property
    def _is_judged(self) -> bool:
        return self.run.goes_by_score or self.run.plays_itself

    @property
    def _full_gain(self) -> str:
        """Under self-play the source, which has lost its sensors, cannot be played against. Random play stands in."""
        return "a sure win's gain" if self.run.plays_itself else "the old model's gain"

    def _share_of(self, both: Comparison) -> Estimate:
        """A source that never clearly beat random play sets no baseline, so any fit is as good as it was."""
        baseline = self._source_scores.baseline(both.basis) if self._source_scores else None
        if baseline is None:
            return Estimate(1.0)
        # Random play's error is left out, since it is the same for all fits.
        return Estimate(both.lead.value, both.scores[0].error) / (self._fitter.reward_factor * baseline.gain)

    def _conclude(self) -> None:
        run, best = self.run, self._best
        assert best is not None
        for part, weights in best.networks.items():
            run.graph.parts[part].load_state_dict(weights)
        run.graph.copy_to_targets(best.networks)
        run.optimizer.algorithm.forget_policy()
        self._is_done = True
        if self._is_judged and best.share < SKILLED:
            run.inherited_steps = 0
        if not self._is_judged:
            run.say("it keeps its first fit, which no score can judge in this run, and ordinary training goes on.")
        elif not best.is_known:
            run.say("it keeps its first fit. Whether that helps is not known yet, since every reward so far was alike.")
        elif best.share >= USEFUL or (best.beats_random and run.plays_itself):
            run.say(f"it keeps its best fit ({best.share:.0%}), and ordinary training goes on.")
        else:
            why = f"the best of {ATTEMPTS} fits has {max(best.share, 0):.0%} of {self._full_gain} over random play"
            run.method.verdict = Verdict(Outcome.LOST, why, score_left=best.score if best.beats_random else None)

    def state(self) -> dict[str, Any]:
        blueprint, feeds = self._fitter.old.source.blueprint, self._fitter.feeds
        return {
            "source": {"blueprint": blueprint.to_json(), "feeds": list(map(asdict, feeds))},
            "has_fit": self._has_fit,
        }

    def parts(self) -> dict[str, Tensors]:
        old = self._fitter.old
        probe, recent = (play.state() for play in old.plays)
        return {"source": old.source.state_dict(), "source_probe": probe, "source_recent": recent}

    def restore(self, state: dict[str, Any], checkpoint: Checkpoint) -> None:
        """A search that was under way is not saved, so it fits anew, on the probe that it has."""
        source = GraphSource.restore(state["source"]["blueprint"], checkpoint.read("source"))
        self._has_fit, feeds = state["has_fit"], list(map(Feed.from_json, state["source"]["feeds"]))
        self._prepare(source, SavedPlay(checkpoint, source.blueprint), feeds)
