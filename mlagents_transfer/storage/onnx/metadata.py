"""What an export says of itself. The file goes into players' hands, so this holds no path and no user's name."""

import json
import math
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any

import numpy as np
import onnx

from mlagents_transfer.layout import Actuator
from mlagents_transfer.networks.graph import Graph
from mlagents_transfer.networks.normaliser import Normaliser
from mlagents_transfer.spec import Actions, AgentSpec, EntityBranch, Sensor
from mlagents_transfer.storage.manifest import Manifest

KEY = "mlagents_transfer"  # among the file's metadata_props
DIGITS = 6


@dataclass(frozen=True)
class TrainedSensor:
    """Each list has a number for each of the sensor's columns, or None for one that training never saw."""

    name: str
    shape: list[int]
    low: list[float | None]
    high: list[float | None]
    mean: list[float | None]
    values: list[str] = field(default_factory=list)  # These two are from the game's layout.
    rays: dict[str, Any] | None = None

    @property
    def sensor(self) -> Sensor:
        return Sensor.from_json(vars(self))


@dataclass(frozen=True)
class Metadata:
    behavior: str
    run: str
    run_uuid: str
    trainer_type: str
    step: int
    sources: list[dict[str, Any]]  # the run and the step of each old model, the latest first
    maps: dict[str, Any]  # the sensor_map and action_map that lead from the latest of them to this one
    sensors: list[TrainedSensor]
    parameters: dict[str, Any]  # the environment parameters of its lesson, as a config gives them
    score: dict[str, Any] | None  # of the file's own play
    actuators: list[dict[str, Any]] = field(default_factory=list)  # from the game's layout
    entity_branches: list[list[int]] = field(default_factory=list)  # each a branch, its sensor and that one's rows

    @staticmethod
    def of(manifest: Manifest, graph: Graph) -> "Metadata":
        source = manifest.source or {}
        return Metadata(
            behavior=manifest.behavior,
            run=manifest.run_id,
            run_uuid=manifest.run_uuid,
            trainer_type=manifest.trainer_type,
            step=manifest.step,
            sources=source.get("line", []),
            maps={"sensor_map": source.get("sensor_map"), "action_map": manifest.transfer.get("action_map")},
            sensors=list(
                map(_trained, graph.blueprint.spec.sensors, (front.normaliser for front in graph.encoder.fronts))
            ),
            actuators=list(map(asdict, graph.blueprint.spec.actions.actuators)),
            entity_branches=list(map(list, graph.blueprint.spec.actions.entity_branches)),
            parameters=manifest.parameters,
            score=manifest.progress.get("measured"),
        )

    @staticmethod
    def read(model: onnx.ModelProto) -> "Metadata | None":
        """A file plays just as well without it, so metadata that cannot be read counts as none."""
        try:
            data = json.loads({each.key: each.value for each in model.metadata_props}[KEY])
            known = {
                each.name: data[each.name] for each in fields(Metadata) if each.name in data
            }  # A later release may add more.
            return Metadata(**{**known, "sensors": [TrainedSensor(**each) for each in data["sensors"]]})
        except (ValueError, LookupError, TypeError, AttributeError):
            return None

    def agent(self, actions: Actions) -> AgentSpec:
        """Returns the agent that it was trained as, given the file's `actions`."""
        actions = replace(actions, entity_branches=tuple(EntityBranch(*each) for each in self.entity_branches))
        named = replace(actions, actuators=tuple(map(Actuator.from_json, self.actuators)))
        return AgentSpec(tuple(each.sensor for each in self.sensors), named if named.fits_actuators else actions)

    def filled(self, frames: list[np.ndarray]) -> list[np.ndarray]:
        """Holds each value that is gone, and so NaN, at its mean."""
        means = [
            np.array(each.mean, np.float32).reshape(-1, *[1] * (len(each.shape) - 1)) if len(each.shape) != 2 else 0
            for each in self.sensors
        ]
        return [np.nan_to_num(np.where(np.isnan(each), mean, each)) for each, mean in zip(frames, means)]

    def write(self, model: onnx.ModelProto) -> None:
        others = {each.key: each.value for each in model.metadata_props}
        onnx.helper.set_model_props(model, {**others, KEY: json.dumps(asdict(self), separators=(",", ":"))})


def _trained(sensor: Sensor, normaliser: Normaliser) -> TrainedSensor:
    columns = normaliser.low.tolist(), normaliser.high.tolist(), normaliser.statistics.moments()[0].tolist()
    low, high, mean = (
        [float(f"{each:.{DIGITS}g}") if math.isfinite(each) else None for each in some] for some in columns
    )
    return TrainedSensor(
        sensor.name,
        list(sensor.shape),
        low,
        high,
        mean,
        list(sensor.values),
        asdict(sensor.rays) if sensor.rays else None,
    )
