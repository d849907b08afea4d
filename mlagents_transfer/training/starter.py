"""How a run starts: afresh, or from a source."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from mlagents.trainers.settings import RewardSignalType, TrainerSettings
from mlagents_envs.logging_util import get_logger

from mlagents_transfer.networks.blueprint import Blueprint, default_feature_size
from mlagents_transfer.networks.graph import Graph
from mlagents_transfer.spec import Actions, AgentSpec, labels
from mlagents_transfer.storage.checkpoint import Checkpoint
from mlagents_transfer.storage.locate import Source
from mlagents_transfer.storage.manifest import Manifest
from mlagents_transfer.storage.onnx_source import OnnxSource
from mlagents_transfer.training.configuration import make_blueprint, request_of
from mlagents_transfer.training.host.lessons import lesson_lines
from mlagents_transfer.training.optimizer import TransferOptimizer
from mlagents_transfer.training.run import Run
from mlagents_transfer.transfer.align.aligning import Aligning
from mlagents_transfer.transfer.align.source_model import FEWEST_OLD_STEPS
from mlagents_transfer.transfer.distillation.teacher import GraphSource, Teacher
from mlagents_transfer.transfer.evaluation.model_check import ModelCheck
from mlagents_transfer.transfer.evaluation.reward_units import RewardScaleEstimator
from mlagents_transfer.transfer.evaluation.source_scores import SourceScores
from mlagents_transfer.transfer.fine_tuning.renewal import Renewal
from mlagents_transfer.transfer.guard import Guard, ModelGuard
from mlagents_transfer.transfer.matching.column_check import ColumnCheck
from mlagents_transfer.transfer.matching.map_lines import entry_for
from mlagents_transfer.transfer.matching.survey.analysis import SurveyAnalysis
from mlagents_transfer.transfer.matching.survey.random_play import Survey
from mlagents_transfer.transfer.matching.survey.recording import Recording
from mlagents_transfer.transfer.matching.teacher_sensors import GameSensors
from mlagents_transfer.transfer.planning.plan import (
    Plan,
    TransferRequest,
    load_parts,
    plan_fresh,
    plan_from_onnx,
    plan_transfer,
    trainable_parts,
)
from mlagents_transfer.transfer.planning.report import describe_transfer
from mlagents_transfer.transfer.probe import Probe, probe_steps
from mlagents_transfer.transfer.saved_play import SavedPlay
from mlagents_transfer.transfer.surgery import Surgery
from mlagents_transfer.transfer.teaching import Teaching
from mlagents_transfer.transfer.weights.refit import WORTH_ALIGNING, Refit, refit_for
from mlagents_transfer.transfer.weights.widening import widened, with_width

logger = get_logger(__name__)

Lines = dict[str, list[str]]  # of the plan, by their title


@dataclass(frozen=True)
class RunStarter:
    behavior: str
    game_sensors: GameSensors
    actions: Actions
    settings: TrainerSettings
    algorithm: type[TransferOptimizer]
    seed: int
    trains: bool = True  # False under --inference

    @property
    def spec(self) -> AgentSpec:
        return AgentSpec(self.game_sensors.kept_sensors, self.actions)

    @property
    def request(self) -> TransferRequest:
        return request_of(self.settings)

    @property
    def goes_by_score(self) -> bool:
        """A score against itself says nothing of an agent's skill. Nor does one that it is not paid by."""
        extrinsic = self.settings.reward_signals.get(RewardSignalType.EXTRINSIC)
        return self.settings.self_play is None and extrinsic is not None and extrinsic.strength > 0

    def recording(self) -> Recording:
        return Recording(AgentSpec(self.game_sensors.sensors, self.actions))

    def fresh(self, notes: Sequence[str] = ()) -> Run:
        graph, request = Graph(self.blueprint()), self.request
        plan = plan_fresh(graph.blueprint, request)
        idle = request.method != "auto" or request.sensor_map or request.action_map or request.load
        unused = ", ".join(map(str, self.game_sensors.teacher_sensors))
        logger.info(
            " ".join([f"{self.behavior} starts afresh.", *notes])
            + f" Sensors: {', '.join(map(str, self.spec.sensors))}. Actions: {self.spec.actions}."
            + (" With no source, transfer_method, sensor_map, action_map and load_* have no effect." if idle else "")
            + (f" With no source there is no teacher, so nothing reads {unused}." if unused else "")
        )
        return self._begin(self.assemble(graph, plan))

    def survey(self, source: Checkpoint | None) -> Run:
        graph = Graph(self.blueprint(None if source is None else source.manifest.blueprint))
        run = self.assemble(graph, Plan(None, frozenset(), frozenset()))
        run.method = survey = Survey(graph, frozenset(), run.method.probe, None, self.seed)
        survey.begin(self.recording())
        return run

    def inquiry(self, source: Checkpoint) -> SurveyAnalysis | None:
        """None if no weight of the source will read a sensor."""
        if not self.request.reads_sensors:
            return None
        spec, left_over = source.manifest.blueprint.spec, self._left_over(source)
        return SurveyAnalysis(
            source.graph().encoder, spec, SavedPlay(source), self.game_sensors, self.actions, self.request, left_over
        )

    def transfer(
        self,
        source: Source,
        request: TransferRequest | None = None,
        surveyed: Recording | None = None,
        lines: Mapping[str, Sequence[str]] | None = None,
    ) -> Run:
        """`request` are the config's, with what the play that was `surveyed` has added. `lines` are for the plan."""
        request = request or self.request
        changes: Lines = {}
        if isinstance(source, OnnxSource):
            run = self._from_onnx(source)
        else:
            run, changes = self._from_checkpoint(source, request, surveyed or self.recording())
        plan, blueprint = run.plan, run.graph.blueprint
        reordered = ["their order was found from what each does"] * (request.action_map != self.request.action_map)
        more = {**(lines or {}), **changes, "actions": reordered, "lesson": lesson_lines()}
        logger.info(describe_transfer(self.behavior, plan, self.request, source, blueprint, self.game_sensors, more))
        run.action_map = request.action_map
        return self._begin(run)

    def realigned(self, source: Checkpoint, request: TransferRequest, why: str) -> Run:
        """By `align`, with no sensor taken to mean what it did."""
        unmatched = {label: entry_for(None) for label in labels(self.game_sensors.sensors)}
        run, _ = self._from_checkpoint(source, replace(request, method="align", sensor_map=unmatched), self.recording())
        logger.warning(why)
        run.action_map = request.action_map
        return self._begin(run)

    def without_source(self, earlier: Run, kept: frozenset[str]) -> Run:
        """A fresh start, but for the parts that are `kept`."""
        graph = Graph(replace(earlier.graph.blueprint, option_generations=()))
        for part in kept:
            graph.parts[part].load_state_dict(earlier.graph.parts[part].state_dict())
        if "encoder" not in kept:
            for frames in earlier.method.probe.experience.all_observations():
                graph.encoder.record([each.cpu().numpy() for each in frames])
        graph.copy_to_targets()
        run = self.assemble(graph, Plan(None, kept, trainable_parts(graph.blueprint, None, kept, self.request)))
        run.source = {**(earlier.source or {}), "dropped_at": earlier.method.steps}
        return self._begin(run)

    def _from_onnx(self, source: OnnxSource) -> Run:
        blueprint = self.blueprint()
        run = self.assemble(Graph(blueprint), plan_from_onnx(source.spec, blueprint, self.request, self.game_sensors))
        run.source = {"path": source.path.as_posix(), "run_uuid": None, "step": None, "score": None}
        self._teach(run, source)
        self._post_guard(run, None, None)
        return run

    def _from_checkpoint(self, source: Checkpoint, request: TransferRequest, recording: Recording) -> tuple[Run, Lines]:
        """With more lines for the plan."""
        old, saved = source.manifest, SavedPlay(source)
        blueprint = self.blueprint(old.blueprint)
        plan, old_graph, refitted = self._plan(source, saved, blueprint, request)
        assert plan.actions is not None and plan.sent is not None
        lines = {"sensors": [str(refitted)] if refitted else []}
        if (width := self._outgrown_width(plan, old.blueprint, blueprint)) is not None:
            lines["parts"] = [f"the latent grows from {blueprint.sizes.feature_size} to {width} values with the agent"]
            old_graph, blueprint = widened(old_graph, width), with_width(blueprint, width)
        if "policy" in plan.loaded:
            generations = plan.actions.generations(old.blueprint.option_generations)
            blueprint = replace(blueprint, option_generations=generations)
        graph = Graph(blueprint)
        load_parts(plan, old_graph, graph)
        check = ColumnCheck(old_graph.encoder, plan.sent, recording) if plan.is_checked else None
        run = self.assemble(graph, plan, check)
        for signal in run.optimizer.signals if old.blueprint.spec == self.spec else ():
            if source.has(signal.part):
                signal.restore(source.read(signal.part), networks_alone=True)
        if isinstance(run.method, Surgery):
            skilled = plan.starts_skilled and (refitted is None or refitted.keeps_skill)
            gauge = RewardScaleEstimator(old_graph, saved, graph) if skilled and "reward" in plan.loaded else None
            run.method.begin(gauge, plan.loaded, skilled)
            if run.renewal is not None:
                run.renewal.watch_new_inputs()
        elif isinstance(run.method, Aligning):
            length = run.optimizer.sequence_length
            run.method.begin(GraphSource(old_graph), saved, plan.feeds, plan.actions, plan.loaded, length)
        elif isinstance(run.method, Teaching):
            self._teach(run, GraphSource(old_graph))
            run.method.handover.episodes_end = saved.episode_score is not None
        if plan.starts_skilled and not run.method.fits:
            has_model = isinstance(run.method, Surgery) and "forward" in plan.loaded
            self._post_guard(run, SourceScores.of(saved), ModelCheck(old_graph, saved, graph) if has_model else None)
        run.source = {"path": source.path.as_posix(), "run_uuid": old.run_uuid, "step": old.step, "score": old.score}
        run.source.update({"endless": True} if old.transfer.get("endless") else {})
        return run, lines

    def _outgrown_width(self, plan: Plan, old: Blueprint, new: Blueprint) -> int | None:
        """The latent that a fresh start would get, where the edit has made that wider than the source's."""
        width, is_free = default_feature_size(new.spec), self.settings.hyperparameters.feature_size is None
        can_grow = plan.method_class is Surgery and plan.trainable.issuperset(new.own_parts)
        has_grown = width > max(default_feature_size(old.spec), old.sizes.feature_size)
        return width if is_free and can_grow and has_grown and old.sizes.goal_conditioning_type == "none" else None

    def _plan(
        self, source: Checkpoint, saved: SavedPlay, blueprint: Blueprint, request: TransferRequest
    ) -> tuple[Plan, Graph, Refit | None]:
        """With the source's networks, refitted where the plan needs that."""
        old, graph, has_probe = source.manifest.blueprint, source.graph(), saved.probe.steps >= FEWEST_OLD_STEPS
        plan = plan_transfer(old, blueprint, request, self.game_sensors, self._left_over(source), has_probe)
        refitted = refit_for(self.behavior, plan, graph, saved, self.seed)
        if (
            refitted
            and refitted.after < WORTH_ALIGNING
            and request.method == "auto"
            and has_probe
            and plan.gains_inputs
        ):
            aligned = plan_transfer(
                old, blueprint, replace(request, method="align"), self.game_sensors, self._left_over(source)
            )
            why = f"what is left gives only {refitted.after:.0%} of the source's decisions, and there are new inputs"
            return replace(aligned, why=[why]), source.graph(), None
        if refitted and not refitted.keeps_skill:
            logger.warning(
                f"Most of {self.behavior}'s skill hung on what is gone, so it has much to learn again. If a new sensor "
                "takes over the old one's job, stop, put the old one back as it was, and name it in teacher_sensors."
            )
        return plan, graph, refitted

    def _post_guard(self, run: Run, record: SourceScores | None, model_check: ModelCheck | None) -> None:
        if self.settings.hyperparameters.probe_steps != 0 and (
            self.goes_by_score or model_check
        ):  # it needs random play
            kind = Guard if self.goes_by_score else ModelGuard
            run.method.guard = kind(run.graph, run.method.probe.experience, record, model_check)

    def _left_over(self, source: Checkpoint) -> list[int]:
        """The sensors that fed a teacher in the source's run already."""
        earlier = wire_of(source.manifest).teacher_sensors
        return [index for index in self.game_sensors.for_teacher if self.game_sensors.sensors[index] in earlier]

    def blueprint(self, earlier: Blueprint | None = None) -> Blueprint:
        return make_blueprint(self.spec, self.settings, self.algorithm, earlier)

    def assemble(self, graph: Graph, plan: Plan, check: ColumnCheck | None = None) -> Run:
        asked = self.settings.hyperparameters.probe_steps
        steps = probe_steps(asked, self.settings.max_steps)
        probe = Probe(graph, steps, plan.starts_skilled, is_set=asked is not None)
        method = plan.method_class(graph, plan.trainable, probe, check, self.seed)
        optimizer = self.algorithm(graph, self.settings, plan.attaches_model, self.seed)
        method.behavior, optimizer.added_actions, optimizer.holds_steady = self.behavior, plan.actions, method.fits
        method.goes_by_score, optimizer.starts_skilled = self.goes_by_score, plan.starts_skilled
        if self.trains and plan.trainable:
            optimizer.add_signals(self.game_sensors)
        renewal = Renewal(optimizer, method) if plan.starts_skilled else None
        return Run(self.behavior, self.game_sensors, plan, method, optimizer, renewal=renewal)

    def _teach(self, run: Run, source: GraphSource | OnnxSource) -> None:
        assert isinstance(run.method, Teaching) and run.plan.actions is not None
        teacher = Teacher(source, run.plan.feeds, run.plan.actions, run.graph.blueprint.sizes.feature_size)
        run.method.begin(teacher, run.optimizer.sequence_length)

    def _begin(self, run: Run) -> Run:
        if run.method.warms_up:
            run.optimizer.begin_warm_up()
        run.optimizer.start_parts(run.plan.trainable - run.plan.loaded)
        return run


def wire_of(manifest: Manifest) -> GameSensors:
    saved = manifest.transfer.get("wire")
    return GameSensors.from_json(saved) if saved else GameSensors(manifest.blueprint.spec.sensors)
