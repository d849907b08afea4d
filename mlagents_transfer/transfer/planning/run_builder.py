"""Builds a run: plans it, makes its networks, and loads the source's weights into them."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from mlagents_envs.logging_util import get_logger

from mlagents_transfer.experience.recent import RecentPlay
from mlagents_transfer.networks.blueprint import Blueprint
from mlagents_transfer.networks.graph import Graph
from mlagents_transfer.objectives.mode import UNKNOWN_AGE
from mlagents_transfer.scoring.evaluator import Evaluator
from mlagents_transfer.scoring.model_error import ModelErrorTracker
from mlagents_transfer.spec import Actions, AgentSpec, labels
from mlagents_transfer.storage.checkpoint import Checkpoint
from mlagents_transfer.storage.host_logs import source_elo
from mlagents_transfer.storage.lineage import line_through
from mlagents_transfer.storage.locate import Source
from mlagents_transfer.storage.onnx.source import OnnxSource
from mlagents_transfer.transfer.align.source_model import FEWEST_OLD_STEPS
from mlagents_transfer.transfer.distillation.teacher import GraphSource, Teacher
from mlagents_transfer.transfer.guarding.guard import Guard, SelfPlayGuard
from mlagents_transfer.transfer.guarding.model_check import ModelCheck
from mlagents_transfer.transfer.guarding.source_scores import SourceScores
from mlagents_transfer.transfer.learner import Learner
from mlagents_transfer.transfer.matching.column_check import ColumnCheck, reference_of
from mlagents_transfer.transfer.matching.feeds import Feed, feeds_for
from mlagents_transfer.transfer.matching.map_lines import entry_for
from mlagents_transfer.transfer.matching.survey.matcher import Matcher
from mlagents_transfer.transfer.matching.survey.recording import Recording
from mlagents_transfer.transfer.matching.teacher_sensors import GameSensors
from mlagents_transfer.transfer.method import Method
from mlagents_transfer.transfer.methods import Surveying
from mlagents_transfer.transfer.planning import plan as plans
from mlagents_transfer.transfer.planning.plan import Plan, TransferRequest
from mlagents_transfer.transfer.planning.report import announce_fresh_start, announce_transfer
from mlagents_transfer.transfer.probe import Probe
from mlagents_transfer.transfer.run import Origin, Run
from mlagents_transfer.transfer.saved_play import SavedPlay
from mlagents_transfer.transfer.weights.action_graft import graft_critic
from mlagents_transfer.transfer.weights.moments import graft_moments
from mlagents_transfer.transfer.weights.refit import WORTH_ALIGNING, Refit, refit_for
from mlagents_transfer.transfer.weights.replay_graft import OldReplay

logger = get_logger(__name__)

Lines = Mapping[str, Sequence[str]]  # lines of the printed plan, by section title
_PRICE = "this may cost some score, which is not held against the old model"


@dataclass(frozen=True)
class RunBuilder:
    behavior: str
    trainer_type: str
    game_sensors: GameSensors
    actions: Actions
    request: TransferRequest
    max_steps: int
    seed: int
    trains: bool  # False under --inference
    goes_by_score: bool
    plays_itself: bool
    is_endless: bool  # whether the config says that episodes never end
    lesson_lines: Sequence[str]
    shaping: Mapping[str, Any]  # the keys that shape the agent's play, where the config sets them
    shaping_lines: Sequence[str]
    make_blueprint: Callable[..., Blueprint]  # takes the source's blueprint if there is one, and `renews`
    make_optimizer: Callable[[Graph, Plan], Learner]

    def recording(self, under_way: Collection[str] = ()) -> Recording:
        return Recording(AgentSpec(self.game_sensors.sensors, self.actions), under_way)

    def fresh(self, notes: Sequence[str] = ()) -> Run:
        graph = Graph(self.make_blueprint(None))
        plan = plans.plan_fresh(graph.blueprint, self.request)
        announce_fresh_start(self.behavior, graph.blueprint, self.request, self.game_sensors, notes)
        for line in self.shaping_lines:
            logger.info(f"{self.behavior} is shaped by {line}.")
        return self.assemble(graph, plan)

    def stand_in(self, source: Checkpoint | None, method_class: type[Method] = Surveying) -> Run:
        """Builds the run that plays until there is a plan."""
        graph = Graph(self.make_blueprint(None if source is None else source.manifest.blueprint))
        run = self.assemble(graph, Plan(None, frozenset(), frozenset()), method_class=method_class)
        run.recording = self.recording()
        return run

    def matcher(self, source: Checkpoint) -> Matcher | None:
        """Returns None if the source's encoder will not read any sensor, since then there is nothing to match."""
        if not self.request.reads_sensors:
            return None
        old = reference_of(source), source.manifest.blueprint.spec, SavedPlay(source)
        return Matcher(*old, self.game_sensors, self.actions, self.request, self._left_over(source))

    def transfer(
        self,
        source: Source,
        request: TransferRequest | None = None,
        surveyed: Recording | None = None,
        lines: Lines | None = None,
    ) -> Run:
        """`request` is the config's request plus what the survey found, and `surveyed` is the survey's recording."""
        request = request or self.request
        changes: Lines = {}
        if isinstance(source, OnnxSource):
            run = self._from_onnx(source)
        else:
            run, changes = self._from_checkpoint(source, request, surveyed or self.recording())
        assert run.plan.actions is not None
        run.action_map = run.plan.actions.as_map if run.plan.actions.words else request.action_map
        more = {**(lines or {}), **changes, "lesson": self.lesson_lines}
        more["shaping"] = [*self.shaping_lines, *[_PRICE] * run.trades_score]
        facts = self.behavior, run.plan, self.request, source, run.graph.blueprint, self.game_sensors, more
        run.announce = partial(announce_transfer, *facts)
        assert run.source is not None
        run.source.update(line=line_through(source), sensor_map=request.sensor_map)
        return run

    def realigned(self, source: Checkpoint, action_map: Mapping[str, object] | None) -> Run:
        """Builds a run with the `align` method that treats every sensor as new."""
        unmatched = {label: entry_for(None) for label in labels(self.game_sensors.sensors)}
        request = replace(self.request, method="align", sensor_map=unmatched, action_map=action_map)
        run, _ = self._from_checkpoint(source, request, self.recording())
        run.action_map = action_map
        assert run.source is not None
        run.source["line"] = line_through(source)
        return run

    def without_source(self, earlier: Run) -> Run:
        """Builds a run that starts afresh, except for the parts that the config pins."""
        kept = earlier.plan.loaded & self.request.pinned_parts
        graph = Graph(replace(earlier.graph.blueprint, option_generations=()))
        for part in kept:
            graph.parts[part].load_state_dict(earlier.graph.parts[part].state_dict())
        if "encoder" not in kept:
            for frames in earlier.probe.experience.all_observations():
                graph.encoder.record([each.cpu().numpy() for each in frames])
        graph.copy_to_targets()
        run = self.assemble(graph, Plan(None, kept, plans.trainable_parts(graph.blueprint, None, kept, self.request)))
        run.source, run.probe.trickles = {**(earlier.source or {}), "dropped_at": earlier.steps}, True
        return run

    def assemble(
        self, graph: Graph, plan: Plan, check: ColumnCheck | None = None, method_class: type[Method] | None = None
    ) -> Run:
        blueprint, evaluator = graph.blueprint, Evaluator()
        if self.is_endless:
            evaluator.assume_endless()
        return Run(
            evaluator=evaluator,
            behavior=self.behavior,
            game_sensors=self.game_sensors,
            plan=plan,
            graph=graph,
            method=method_class or plan.method_class,
            probe=Probe(graph, self.request.probe_steps, self.max_steps, plan.starts_skilled),
            rng=np.random.default_rng([self.seed, 2]),
            optimizer=self.make_optimizer(graph, plan),
            goes_by_score=self.goes_by_score,
            plays_itself=self.plays_itself,
            shaping=self.shaping,
            recent=RecentPlay(blueprint.spec, blueprint.sizes.memory_size),
            model_error=ModelErrorTracker(graph),
            check=check,
            recording=None if check is None else check.recording,
        )

    def onnx_plan(self, source: OnnxSource) -> Plan:
        trained = source.metadata.agent(source.spec.actions) if source.metadata else None
        return plans.plan_from_onnx(source.spec, self.make_blueprint(None), self.request, self.game_sensors, trained)

    def student(self, plan: Plan, source: Source) -> Run:
        """Builds a run with new networks, which gets nothing from its source but what that teaches."""
        run = self.assemble(Graph(self.make_blueprint(None)), plan)
        run.source = {"path": source.path.as_posix(), "run_uuid": None, "step": None, "score": None}
        run.inherited_steps = UNKNOWN_AGE
        run.note_shaping_of({})
        return run

    def _from_onnx(self, source: OnnxSource) -> Run:
        run = self.student(self.onnx_plan(source), source)
        run.origin, run.guard = Origin(source), self._guard(run, None, None)
        self._enlist(run, source, source, run.plan.feeds)
        return run

    def _from_checkpoint(self, source: Checkpoint, request: TransferRequest, recording: Recording) -> tuple[Run, Lines]:
        old, saved = source.manifest, SavedPlay(source)
        blueprint = self.make_blueprint(old.blueprint, renews=self.trains and request.leaves_networks_open)
        plan, old_graph, refitted = self._plan(source, saved, blueprint, request)
        assert plan.actions is not None and plan.sent is not None
        lines = {"sensors": [str(refitted)] if refitted else []}
        if "policy" in plan.loaded:
            generations = plan.actions.generations(old.blueprint.option_generations)
            blueprint = replace(blueprint, option_generations=generations)
        graph = Graph(blueprint)
        plans.load_parts(plan, old_graph, graph)

        run = self.assemble(
            graph, plan, ColumnCheck(reference_of(source), plan.sent, recording, saved) if plan.needs_check else None
        )
        run.origin = Origin(old_graph, saved)
        if plan.changes_nothing and self.request.probe_steps != 0:
            run.probe.inherited = saved.probe
        if plan.starts_skilled:
            run.inherited_steps = old.transfer["inherited_steps"] + old.step
        run.source = {"path": source.path.as_posix(), "run_uuid": old.run_uuid, "step": old.step, "score": old.score}
        run.source.update({"endless": True} if old.transfer.get("endless") else {})
        self._enlist(run, source, GraphSource(old_graph), feeds_for(plan.sent))
        _inherit_learning(run, source, old_graph)
        if self.trains and run.optimizer.algorithm.replayed is not None:
            run.old_replay = OldReplay.of(source, plan, blueprint)
        run.note_shaping_of(old.transfer)
        if plan.starts_skilled:
            # A student's latent does not match the loaded world model yet, so the model's error would mean nothing.
            has_model = "forward" in plan.loaded and not (run.method.teaches or run.method.fits)
            run.guard = self._guard(
                run, SourceScores.of(saved), ModelCheck(old_graph, saved, graph) if has_model else None
            )
        return run, lines

    def _enlist(self, run: Run, source: Source, model: GraphSource | OnnxSource, feeds: Sequence[Feed]) -> None:
        """Under self-play, a source that passes on its skill passes on its rating too, and becomes an opponent."""
        if self.plays_itself and run.plan.starts_skilled:
            assert run.source is not None and run.plan.actions is not None
            run.source["elo"] = source_elo(source, self.behavior)
            run.rival = None if run.method.fits else Teacher(model, feeds, run.plan.actions)

    def _plan(
        self, source: Checkpoint, saved: SavedPlay, blueprint: Blueprint, request: TransferRequest
    ) -> tuple[Plan, Graph, Refit | None]:
        """Returns the plan, the source's networks (refitted if inputs were removed), and the result of that refit."""
        old, graph, has_probe = source.manifest.blueprint, source.graph(), saved.probe.steps >= FEWEST_OLD_STEPS
        game = self.game_sensors, self._left_over(source)
        plan = plans.plan_transfer(old, blueprint, request, *game, has_probe)
        refitted = refit_for(self.behavior, plan, graph, saved, self.seed)
        may_align = request.method == "auto" and has_probe and plan.gains_inputs
        if refitted and refitted.after < WORTH_ALIGNING and may_align:
            aligned = plans.plan_transfer(old, blueprint, replace(request, method="align"), *game)
            why = f"what is left gives only {refitted.after:.0%} of the old model's decisions, and there are new inputs"
            return replace(aligned, why=[why]), source.graph(), None
        if refitted and not refitted.keeps_skill:
            logger.warning(
                f"Most of {self.behavior}'s skill hung on what is gone, so it has much to learn again. If a new sensor "
                "takes over the old one's job, stop, put the old one back as it was, and name it in teacher_sensors."
            )
        return plan, graph, refitted

    def _guard(self, run: Run, scores: SourceScores | None, model_check: ModelCheck | None) -> Guard | None:
        if self.request.probe_steps == 0:  # A guard needs random play.
            return None
        if self.plays_itself:
            return SelfPlayGuard(run.evaluator, run.probe.experience, None, model_check)
        return Guard(run.evaluator, run.probe.experience, scores, model_check) if self.goes_by_score else None

    def _left_over(self, source: Checkpoint) -> list[int]:
        """Returns the indices of the privileged sensors that already fed a teacher in the source's own run."""
        earlier, now = GameSensors.of_saved(source.manifest).teacher_sensors, self.game_sensors
        return [index for index in now.for_teacher if now.sensors[index] in earlier]


def _inherit_learning(run: Run, source: Checkpoint, old: Graph) -> None:
    """Grafts what the optimizer holds: Adam's moments, and the critics of the other reward signals."""
    plan, graph = run.plan, run.graph
    assert plan.actions is not None
    graft = partial(plans.load_parts, plan, holds_removed=False)
    keeps_critic = {"value", "encoder" if graph.trunk is None else "trunk"} <= plan.loaded
    move_critic = partial(graft_critic, changes=plan.actions) if keeps_critic else None
    run.optimizer.inherit(source, partial(graft_moments, source=old, graph=graph, graft=graft), move_critic)
