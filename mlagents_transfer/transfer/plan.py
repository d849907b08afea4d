"""Decides the method, and which parts are loaded, frozen or new. Or refuses."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from mlagents_transfer.errors import Refusal
from mlagents_transfer.networks.blueprint import PARTS, Blueprint
from mlagents_transfer.networks.graph import Graph
from mlagents_transfer.transfer.graft import graft
from mlagents_transfer.transfer.matching import SensorChanges, match_sensors
from mlagents_transfer.transfer.method import Method
from mlagents_transfer.transfer.methods import METHODS


@dataclass(frozen=True)
class Wishes:
    """What the config asks for. `load` and `train` hold only the groups whose switch is set."""

    method: str = "auto"
    sensor_map: Mapping[str, Any] | None = None
    load: Mapping[str, bool] = field(default_factory=dict)
    train: Mapping[str, bool] = field(default_factory=dict)


@dataclass(frozen=True)
class Plan:
    method: str | None  # None for a fresh start
    loaded: frozenset[str]
    trainable: frozenset[str]
    sensors: SensorChanges | None = None
    unfit: Mapping[str, str] = field(default_factory=dict)  # why a part that the method would load is new

    @property
    def method_class(self) -> type[Method]:
        return METHODS[self.method] if self.method else Method

    @property
    def starts_skilled(self) -> bool:
        return {"encoder", "policy"} <= self.loaded

    @property
    def attaches_model(self) -> bool:
        # A frozen model cannot follow the encoder, so the encoder must keep to the model.
        return self.method_class.attaches_model or "forward" not in self.trainable


def trainable_parts(blueprint: Blueprint, method: str | None, loaded: frozenset[str], wishes: Wishes) -> frozenset[str]:
    frozen_groups = METHODS[method].freezes if method else ()
    trainable = set()
    for part in blueprint.own_parts:
        group = PARTS[part].group
        if wishes.train.get(group, group not in frozen_groups or part not in loaded):
            trainable.add(part)
        elif part not in loaded:
            raise Refusal(
                f"`train_{group}: false` would freeze the part '{part}' with random weights, since nothing is loaded "
                f"into it. Remove train_{group}, or load that part from a source."
            )
    if not trainable:
        raise Refusal("Every part is frozen, so nothing is left to train. Remove a train_* key, or use --inference.")
    return frozenset(trainable)


def plan_fresh(blueprint: Blueprint, wishes: Wishes) -> Plan:
    return Plan(None, frozenset(), trainable_parts(blueprint, None, frozenset(), wishes))


def plan_transfer(old: Blueprint, new: Blueprint, wishes: Wishes) -> Plan:
    sensors = match_sensors(old.spec.sensors, new.spec.sensors, wishes.sensor_map)
    obstacles = {part: _obstacles(part, old, new, sensors) for part in new.own_parts}
    candidates = [name for name, method in METHODS.items() if method.automatic]
    reasons: list[str] = []
    for name in candidates if wishes.method == "auto" else [wishes.method]:
        method = METHODS[name]
        wanted = [part for part in obstacles if wishes.load.get(PARTS[part].group, PARTS[part].group in method.loads)]
        insisted = [part for part in wanted if part in method.needs or wishes.load.get(PARTS[part].group)]
        # load_model asks for the models that the source has, not for one that was switched on since.
        reasons = [reason for part in insisted if part in old.parts for reason in obstacles[part]]
        if not reasons:
            loaded = frozenset(part for part in wanted if not obstacles[part])
            if not loaded:
                raise Refusal("The load_* keys leave nothing to load. Remove one, or train without a source.")
            unfit = {part: "; ".join(obstacles[part]) for part in wanted if obstacles[part]}
            return Plan(name, loaded, trainable_parts(new, name, loaded, wishes), sensors, unfit)
    raise Refusal(_refusal(wishes, reasons, obstacles))


def _obstacles(part: str, old: Blueprint, new: Blueprint, sensors: SensorChanges) -> list[str]:
    if part not in old.parts:
        return ["the source has none"]
    lost = [f"the sensor {sensors.old[index]} {why}" for index, why in sensors.lost.items()]
    return (lost if part == "encoder" else []) + new.changes_since(old, part)


def _refusal(wishes: Wishes, reasons: list[str], obstacles: Mapping[str, list[str]]) -> str:
    who = "No transfer method covers" if wishes.method == "auto" else f"`transfer_method: {wishes.method}` cannot cover"
    ways = ["undo the change", "train afresh, without a source"]
    for name, method in METHODS.items():
        if name != wishes.method and not any(obstacles[part] for part in method.needs):
            ways.append(f"set `transfer_method: {name}` ({method.summary})")
    if any(wishes.load.values()):
        ways.append("remove the load_* key that asks for a part which no longer fits")
    listed = "".join(f"\n  - {reason}" for reason in dict.fromkeys(reasons))
    return f"{who} this change yet:{listed}\nYou can {', or '.join(ways)}."


def load_parts(plan: Plan, source: Graph, graph: Graph) -> None:
    for part in plan.loaded - {"encoder"}:
        graph.parts[part].load_state_dict(source.parts[part].state_dict())
    if "encoder" in plan.loaded and plan.sensors is not None:
        graft(source.encoder, graph.encoder, plan.sensors.matches)
    graph.copy_to_targets()
