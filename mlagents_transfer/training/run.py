"""One behaviour's run, and what it saves."""

import uuid
from dataclasses import asdict, dataclass, field
from typing import Any

from mlagents_transfer.networks.graph import Graph
from mlagents_transfer.storage.checkpoint import Tensors
from mlagents_transfer.storage.manifest import Manifest
from mlagents_transfer.training.optimizer import TransferOptimizer
from mlagents_transfer.transfer.fine_tuning.renewal import Renewal
from mlagents_transfer.transfer.fine_tuning.retention import Retention
from mlagents_transfer.transfer.matching.teacher_sensors import GameSensors
from mlagents_transfer.transfer.method import Method
from mlagents_transfer.transfer.planning.plan import Plan


@dataclass
class Run:
    behavior: str
    game_sensors: GameSensors
    plan: Plan
    method: Method
    optimizer: TransferOptimizer
    run_uuid: str = field(default_factory=lambda: str(uuid.uuid4()))
    source: dict[str, Any] | None = None
    action_map: Any = None  # as it was when the run began
    retention: Retention | None = None  # once it has had an anchor
    renewal: Renewal | None = None  # in a run that starts from a policy

    @property
    def graph(self) -> Graph:
        return self.optimizer.graph

    def retain_skill(self) -> Retention:
        self.retention = Retention(self.optimizer, self.method.evaluator, self.method.goes_by_score)
        return self.retention

    def manifest(self, step: int, score: float | None, lesson: dict[str, int]) -> Manifest:
        transfer = {
            "method": self.plan.method,
            "loaded": sorted(self.plan.loaded),
            "state": self.method.state(),
            "wire": {key: asdict(self.game_sensors)[key] for key in ("sensors", "for_teacher")},
            "old_actions": self.plan.actions and asdict(self.plan.actions.old),
            "action_map": self.action_map,
            "retention": self.retention and self.retention.state(),
            "renewed": self.renewal is not None and self.renewal.is_done,
            "endless": self.method.evaluator.is_endless,
        }
        trainer_type, blueprint = self.optimizer.settings.trainer_type, self.graph.blueprint
        return Manifest(
            self.run_uuid,
            self.behavior,
            trainer_type,
            step,
            blueprint,
            lesson,
            score,
            self.source,
            transfer,
            model_error=self.method.foresight.error,
        )

    def parts(self) -> dict[str, Tensors]:
        networks = {name: part.state_dict() for name, part in self.graph.parts.items()}
        play = {"probe": self.method.probe.state(self.graph.encoder), "recent": self.method.recent.state()}
        return {**networks, **self.optimizer.state(), **self.method.parts(), **play}
