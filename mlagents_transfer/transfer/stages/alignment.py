"""Recovers what the old sensors would say from the game's dynamics, and tries each fit in play."""

import copy
import math
import sys
from collections.abc import Generator, Iterator, Sequence
from dataclasses import asdict
from typing import Any

import torch

from mlagents_transfer.experience.chunk import Actor, Chunk
from mlagents_transfer.experience.rollout import Rollout
from mlagents_transfer.networks.graph import Graph
from mlagents_transfer.scoring import budgets
from mlagents_transfer.scoring.estimate import Answer, Estimate
from mlagents_transfer.scoring.evaluator import Comparison
from mlagents_transfer.scoring.play_off import PlayOff
from mlagents_transfer.scoring.turns import Shares
from mlagents_transfer.storage.checkpoint import Checkpoint, Tensors
from mlagents_transfer.transfer.align.fit import Fit, StateFitter
from mlagents_transfer.transfer.align.source_model import SourceModel
from mlagents_transfer.transfer.distillation.teacher import GraphSource, Teacher
from mlagents_transfer.transfer.fitter import Lessons
from mlagents_transfer.transfer.guarding.source_scores import SourceScores
from mlagents_transfer.transfer.matching.feeds import Feed
from mlagents_transfer.transfer.saved_play import SavedPlay
from mlagents_transfer.transfer.stages.studying import WAIT, Studying

SEARCH_AT = 0.7  # The search starts with this share of the probe. The rest comes in meanwhile, for the last polish.
ATTEMPTS, MORE_STEPS = 3, 700
SURE_ERROR = 0.15
ROUNDS, PATIENCE, REAL_GAIN = 8, 2, 0.05
GOOD, ENOUGH, HOPELESS = 0.92, 0.8, 0.1  # shares of the source's gain over random play
MOST_OWN_ROWS = 6000


class Alignment(Studying):
    name = "alignment"
    unfinished = "was still being fitted to its new sensors, so its export may lack the old model's skill. To finish,"
    is_on_trial = True

    _is_probing = True  # Every agent plays at random, until there is a fit to try.
    _best_share = -math.inf

    def begin(self) -> None:
        origin = self.run.origin
        assert origin is not None and origin.play is not None and isinstance(origin.model, Graph)
        self._prepare(GraphSource(origin.model), origin.play, self.run.plan.feeds)

    def _prepare(self, source: GraphSource, saved: SavedPlay, feeds: Sequence[Feed]) -> None:
        run, actions, blueprint = self.run, self.run.plan.actions, self.run.graph.blueprint
        assert actions is not None
        self._record = SourceScores.of(saved) if run.goes_by_score else None
        self._episodes_end = saved.episode_score is not None
        old = SourceModel(source, saved.probe, saved.recent)
        self._fitter = StateFitter(old, blueprint.spec, feeds, actions, run.probe.experience)
        self._teacher = Teacher(source, (), actions)
        self._teacher.share_latent_with(blueprint)
        self._own_play = Rollout(blueprint.spec, blueprint.sizes.memory_size, 1)
        run.probe.most_steps = sys.maxsize

    @property
    def is_worth_saving(self) -> bool:
        return self.student.has_studied

    def shares(self) -> Shares:
        return {Actor.PROBE: 1.0} if self._is_probing else {}

    def observe(self, chunk: Chunk) -> None:
        for stretch in chunk.played_by(Actor.POLICY):
            self._own_play.add(stretch)

    def work(self) -> Iterator[float]:
        run, fitter, probe = self.run, self._fitter, self.run.probe
        yield from fitter.old.learn()
        run.curves["align_model_error"] = fitter.old.model_error()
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
            if self._best_share >= ENOUGH:
                break
            wanted = probe.experience.steps + MORE_STEPS * (not fit.is_pairing)
        for part, weights in self._best_weights.items():
            run.graph.parts[part].load_state_dict(weights)
        run.graph.copy_to_targets(self._best_weights)
        run.teacher = Teacher.copy_of(run.graph, run.game_sensors)
        fit_kept = f"best fit ({self._best_share:.0%})" if self._is_judged else "first fit, which no score can judge"
        run.say(f"it keeps its {fit_kept}, and ordinary training goes on.")

    def _improve_in_play(self, fit: Fit) -> Iterator[float]:
        """A mirror image explains random play as well as the truth does. Only playing tells them apart for sure."""
        self._own_play.clear()
        needs_practice = not self.student.has_only_vectors  # It gets better with each round, and not just each fit.
        best, best_fit, stalls = -math.inf, fit, 0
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
        """The fit only supplies a teacher, so the export is an ordinary model with nothing of the fit inside it."""
        run, student, source = self.run, self.student, self._fitter.old.source
        plays = [play.snapshot() for play in (run.probe.experience, self._own_play) if play.steps]
        features = [torch.cat(list(self._fitter.old_features(fit, play))) for play in plays]
        labels = [self._teacher.label_play(source.latent(each), play) for each, play in zip(features, plays)]
        yield WAIT
        student.refresh()
        if student.fits_layers_of(source.blueprint) and (student.has_only_vectors or not student.has_studied):
            with torch.no_grad():
                inputs = [run.graph.encoder.features(frames) for play in plays for frames in play.all_observations()]
            student.start_near(source.encoder, torch.cat(inputs), torch.cat(features))
            yield 10.0
        length = run.optimizer.algorithm.sequence_length
        yield from student.study([Lessons.of(play, length, each) for play, each in zip(plays, labels)])
        run.curves["align_loss"] = self._fitter.loss or 0.0
        # Kickstarting will need labels on the play that a replay buffer gathers meanwhile.
        self._is_probing, run.teacher = False, Teacher.copy_of(run.graph, run.game_sensors)

    def _try(self) -> Generator[float, None, float]:
        """Lets the agent play until its score is plainly short of the source's, or surely near. Returns its share."""
        run, evaluator, before = self.run, self.run.evaluator, self.run.evaluator.steps[Actor.POLICY]
        # Random play may have left an agent where no skill helps, such as on its back.
        while self._episodes_end and not evaluator.is_endless:
            yield WAIT
            if evaluator.steps[Actor.POLICY] > before and evaluator.has_own_episode(Actor.POLICY):
                break
        play_off = PlayOff(evaluator, budgets.ALIGN_ROUND)
        while True:
            while not play_off.is_look_due():
                yield WAIT
            both = play_off.compare(Actor.PROBE)
            share = self._share_of(both)
            has_scored = both.answer() == Answer.BETTER or play_off.compare().is_whole or not self._is_judged
            is_short = share.value + (1 if share.error < SURE_ERROR else 3) * share.error < GOOD
            if has_scored and (is_short or play_off.played >= budgets.ALIGN_SURE.steps(run.evaluator.agents)):
                break
        run.curves["align_share"] = share.value
        if self._is_judged:
            gain = "a sure win's gain" if run.plays_itself else "the old model's gain"
            run.say(f"it has {share.value:.0%} of {gain} over random play.")
        if share.value > self._best_share:
            weights = {part: run.graph.parts[part].state_dict() for part in ("encoder", "policy")}
            self._best_share, self._best_weights = share.value, copy.deepcopy(weights)
        return share.value

    @property
    def _is_judged(self) -> bool:
        """A source that never clearly beat random play sets no baseline, so any fit is as good as it was."""
        return self.run.plays_itself or (self._record is not None and self._record.had_skill)

    def _share_of(self, both: Comparison) -> Estimate:
        if self.run.plays_itself:  # The source has lost its sensors, and so cannot be played against.
            return both.share_of_prize
        if self._record is None or (baseline := self._record.baseline(both.basis)) is None:
            return Estimate(1.0)
        # Random play's error is left out, since it is the same for all fits.
        return Estimate(both.lead.value, both.scores[0].error) / (self._fitter.reward_factor * baseline.gain)

    def state(self) -> dict[str, Any]:
        blueprint, feeds = self._fitter.old.source.blueprint, self._fitter.feeds
        return {
            "source": {"blueprint": blueprint.to_json(), "feeds": list(map(asdict, feeds))},
            "has_fit": self.student.has_studied,
        }

    def parts(self) -> dict[str, Tensors]:
        old = self._fitter.old
        probe, recent = (play.state() for play in old.plays)
        return {"source": old.source.state_dict(), "source_probe": probe, "source_recent": recent}

    def restore(self, state: dict[str, Any], checkpoint: Checkpoint) -> None:
        """A search that was under way is not saved, so it fits anew, on the probe that it has."""
        source = GraphSource.restore(state["source"]["blueprint"], checkpoint.read("source"))
        self.student.has_studied, feeds = state["has_fit"], list(map(Feed.from_json, state["source"]["feeds"]))
        self._prepare(source, SavedPlay(checkpoint, source.blueprint), feeds)
