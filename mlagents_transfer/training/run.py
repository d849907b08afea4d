"""One behaviour's run: how it starts (afresh, from a source, or where it stopped), and what it saves."""

import uuid
from dataclasses import dataclass
from typing import Any

from mlagents.trainers.settings import TrainerSettings
from mlagents_envs.logging_util import get_logger

from mlagents_transfer.errors import Refusal
from mlagents_transfer.networks.blueprint import PARTS
from mlagents_transfer.networks.graph import Graph
from mlagents_transfer.spec import AgentSpec
from mlagents_transfer.storage.checkpoint import Checkpoint, Tensors
from mlagents_transfer.storage.manifest import Manifest
from mlagents_transfer.training.configuration import make_blueprint, wishes_of
from mlagents_transfer.training.optimizer import TransferOptimizer
from mlagents_transfer.transfer.column_check import ColumnCheck
from mlagents_transfer.transfer.method import Method
from mlagents_transfer.transfer.plan import Plan, load_parts, plan_fresh, plan_transfer, trainable_parts
from mlagents_transfer.transfer.probe import Probe, default_probe_steps
from mlagents_transfer.transfer.report import describe_transfer

logger = get_logger(__name__)


@dataclass
class Run:
    behavior: str
    plan: Plan
    method: Method
    optimizer: TransferOptimizer
    run_uuid: str
    source: dict[str, Any] | None = None

    @property
    def graph(self) -> Graph:
        return self.optimizer.graph

    def manifest(self, step: int, score: float | None, lesson: dict[str, int]) -> Manifest:
        transfer = {"method": self.plan.method, "loaded": sorted(self.plan.loaded), "state": self.method.state()}
        trainer_type, blueprint = self.optimizer.settings.trainer_type, self.graph.blueprint
        return Manifest(
            self.run_uuid, self.behavior, trainer_type, step, blueprint, lesson, score, self.source, transfer
        )

    def parts(self) -> dict[str, Tensors]:
        networks = {name: part.state_dict() for name, part in self.graph.parts.items()}
        return {**networks, **self.optimizer.state(), "probe": self.method.probe.state(self.graph.encoder)}


@dataclass(frozen=True)
class RunStarter:
    behavior: str
    spec: AgentSpec
    settings: TrainerSettings
    algorithm: type[TransferOptimizer]
    seed: int

    def fresh(self) -> Run:
        graph, wishes = Graph(make_blueprint(self.spec, self.settings, self.algorithm)), wishes_of(self.settings)
        plan = plan_fresh(graph.blueprint, wishes)
        idle = wishes.method != "auto" or wishes.sensor_map or wishes.load
        logger.info(
            f"{self.behavior} starts afresh. Sensors: {', '.join(map(str, self.spec.sensors))}. "
            f"Actions: {self.spec.actions}."
            + (" With no source, transfer_method, sensor_map and load_* have no effect." if idle else "")
        )
        return self._assemble(graph, plan)

    def transfer(self, source: Checkpoint) -> Run:
        old, wishes = source.manifest, wishes_of(self.settings)
        blueprint = make_blueprint(self.spec, self.settings, self.algorithm, old.blueprint)
        plan = plan_transfer(old.blueprint, blueprint, wishes)
        graph, old_graph = Graph(blueprint), source.graph()
        load_parts(plan, old_graph, graph)
        logger.info(describe_transfer(self.behavior, plan, wishes, source, blueprint))
        check = ColumnCheck(old_graph.encoder, plan.sensors) if plan.sensors and "encoder" in plan.loaded else None
        run = self._assemble(graph, plan, check)
        run.source = {"path": source.path.as_posix(), "run_uuid": old.run_uuid, "step": old.step, "score": old.score}
        return run

    def resume(self, checkpoint: Checkpoint) -> Run:
        saved = checkpoint.manifest
        self._refuse_changes(checkpoint)
        method, loaded = saved.transfer["method"], frozenset(saved.transfer["loaded"])
        wishes = wishes_of(self.settings)
        # By now every part has been trained or loaded, so the config may freeze any of them.
        ready = loaded.union(part for part in saved.blueprint.parts if wishes.train.get(PARTS[part].group) is False)
        plan = Plan(method, loaded, trainable_parts(saved.blueprint, method, ready, wishes))
        run = self._assemble(checkpoint.graph(), plan, resumed=True)
        run.run_uuid, run.source = saved.run_uuid, saved.source
        run.optimizer.restore(checkpoint)
        run.method.restore(saved.transfer["state"])
        run.method.probe.restore(checkpoint.read("probe"))
        logger.info(f"{self.behavior} resumes from {checkpoint.path}, at step {saved.step}.")
        return run

    def _refuse_changes(self, checkpoint: Checkpoint) -> None:
        old = checkpoint.manifest.blueprint
        changes = make_blueprint(self.spec, self.settings, self.algorithm, old).changes_since(old)
        if old.spec.sensors != self.spec.sensors:
            was, now = (", ".join(map(str, spec.sensors)) for spec in (old.spec, self.spec))
            changes.insert(0, f"sensors changed from {was} to {now}")
        if changes:
            run_id = checkpoint.path.parents[1].name
            raise Refusal(
                f"The run {run_id} cannot be resumed, and is left as it was:"
                + "".join(f"\n  - {change}" for change in changes)
                + f"\nUndo the change, or transfer: use a new --run-id, and --initialize-from={run_id} for --resume."
            )

    def _assemble(self, graph: Graph, plan: Plan, check: ColumnCheck | None = None, resumed: bool = False) -> Run:
        probe_steps = self.settings.hyperparameters.probe_steps
        if probe_steps is None:
            probe_steps = default_probe_steps(self.settings.max_steps)
        probe = Probe(graph, probe_steps, trickle=plan.starts_skilled)
        method = plan.method_class(graph, plan.trainable, probe, check, self.seed)
        optimizer = self.algorithm(graph, self.settings, plan.attaches_model, self.seed)
        if not resumed:
            optimizer.start_parts(plan.trainable - plan.loaded)
        return Run(self.behavior, plan, method, optimizer, str(uuid.uuid4()))
