"""Chooses the transfer method and which parts are loaded, frozen or new. Refuses if no method fits."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from mlagents_transfer.errors import Faults, Refusal
from mlagents_transfer.networks.blueprint import PARTS, TARGETS, Blueprint
from mlagents_transfer.networks.graph import Graph
from mlagents_transfer.spec import AgentSpec
from mlagents_transfer.transfer.matching.actions import ActionChanges, match_actions
from mlagents_transfer.transfer.matching.feeds import MISSING, Feed, feeds_for
from mlagents_transfer.transfer.matching.match import Match
from mlagents_transfer.transfer.matching.onnx_inputs import match_inputs
from mlagents_transfer.transfer.matching.sensors import SensorChanges, match_sensors
from mlagents_transfer.transfer.matching.teacher_sensors import GameSensors
from mlagents_transfer.transfer.method import Method
from mlagents_transfer.transfer.methods import METHODS
from mlagents_transfer.transfer.weights.action_graft import graft_actions
from mlagents_transfer.transfer.weights.graft import graft, graft_trunk


@dataclass(frozen=True)
class TransferRequest:
    """What the config asks for. `load` and `train` hold only the groups whose switch is set."""

    method: str = "auto"
    sensor_map: Mapping[str, Any] | None = None
    load: Mapping[str, bool] = field(default_factory=dict)
    train: Mapping[str, bool] = field(default_factory=dict)
    action_map: Mapping[str, Any] | None = None
    probe_steps: int | None = None

    @property
    def reads_sensors(self) -> bool:
        """Whether the source's encoder may end up reading the game's sensors, either loaded or as a teacher."""
        method = METHODS.get(self.method)
        return method is None or method.teaches or self.load.get("encoder", "encoder" in method.loads)

    @property
    def pinned_parts(self) -> frozenset[str]:
        """Those that the config loads or freezes by name, which stay even where the source is dropped."""
        groups = {group for group, loads in self.load.items() if loads}
        groups |= {group for group, trains in self.train.items() if not trains}
        return frozenset(name for name, part in PARTS.items() if part.group in groups)

    @property
    def leaves_networks_open(self) -> bool:
        """Whether the source may teach networks of another kind, since nothing in the config counts on its own."""
        return self.method in ("auto", "teacher") and not self.pinned_parts

    @property
    def key_that_keeps_policy(self) -> str | None:
        """The setting that dropping the source's policy would override, if there is one."""
        if self.method != "auto":
            return f"transfer_method: {self.method}"
        if self.load.get("policy"):
            return "load_policy: true"
        return "train_policy: false" if self.train.get("policy") is False else None


@dataclass(frozen=True)
class Plan:
    method: str | None  # None for a fresh start
    loaded: frozenset[str]
    trainable: frozenset[str]
    sensors: SensorChanges | None = None  # how the source's sensors map to those that the agent keeps
    unfit: Mapping[str, str] = field(default_factory=dict)  # by part: why it starts new, though it was to be loaded
    actions: ActionChanges | None = None
    sent: SensorChanges | None = None  # how the source's sensors map to all that the game sends, privileged or not
    feeds: Sequence[Feed] = ()  # how to rebuild each of the source's sensors, for distillation or alignment
    why: Sequence[str] = ()  # what made `auto` pass over the methods before this one
    for_critic: Sequence[Match] = ()  # as in `sent`, but with the new sensors in the order that the critic reads

    @property
    def method_class(self) -> type[Method]:
        return METHODS[self.method] if self.method else Method

    @property
    def starts_skilled(self) -> bool:
        return self.method_class.teaches or self.method_class.fits or {"encoder", "policy"} <= self.loaded

    @property
    def keeps_critic(self) -> bool:
        """Whether the critic is the source's own, on the same inputs, so that the policy can trust it at once."""
        is_grafted = not (self.method_class.teaches or self.method_class.fits) and "encoder" in self.loaded
        return {"value", "trunk"}.isdisjoint(self.trainable - self.loaded) and (is_grafted or "trunk" in self.loaded)

    @property
    def needs_check(self) -> bool:
        """Whether the source's weights will read the sensors, so that the match must be checked against real data."""
        if self.method_class.fits:
            return bool(self.sent and self.sent.matches)
        return self.method_class.teaches or "encoder" in self.loaded

    @property
    def gains_inputs(self) -> bool:
        changes = self.sensors
        return changes is not None and bool(
            changes.added or any(None in (each.columns or ()) for each in changes.matches)
        )

    @property
    def changes_nothing(self) -> bool:
        """Whether the agent has the source's sensors, actions and networks, as they were."""
        if self.sent is None or self.actions is None or self.why or self.unfit:
            return False
        is_as_before = self.sent.old == self.sent.new and not any(match.change for match in self.sent.matches)
        return is_as_before and self.actions.old == self.actions.new and not self.actions.words

    @property
    def attaches_model(self) -> bool:
        # A frozen world model cannot adapt to a drifting latent, so its losses must train the encoder instead.
        return self.method_class.attaches_model or "forward" not in self.trainable


def trainable_parts(
    blueprint: Blueprint, method: str | None, loaded: frozenset[str], request: TransferRequest
) -> frozenset[str]:
    frozen_groups = METHODS[method].freezes if method else ()
    trainable = set()
    for part in blueprint.own_parts:
        group = PARTS[part].group
        helps_loaded_part = PARTS[part].is_helper and part not in loaded and group in loaded
        if helps_loaded_part or request.train.get(group, group not in frozen_groups or part not in loaded):
            trainable.add(part)
        elif part not in loaded:
            raise Refusal(
                f"`train_{group}: false` would freeze the part '{part}' with random weights, since nothing is loaded "
                f"into it. Remove train_{group}, or load that part from an old model."
            )
    if not trainable:
        raise Refusal("Every part is frozen, so nothing is left to train. Remove a train_* key, or use --inference.")
    return frozenset(trainable)


def plan_fresh(blueprint: Blueprint, request: TransferRequest) -> Plan:
    return Plan(None, frozenset(), trainable_parts(blueprint, None, frozenset(), request))


def plan_transfer(
    old: Blueprint,
    new: Blueprint,
    request: TransferRequest,
    game_sensors: GameSensors | None = None,
    left_over: Collection[int] = (),
    has_probe: bool = True,
) -> Plan:
    """`left_over` holds the indices of the privileged sensors that already fed a teacher in the source's own run."""
    faults, actions, game_sensors = Faults(), None, game_sensors or GameSensors(new.spec.sensors)
    with faults.gathered():
        actions = match_actions(old.spec.actions, new.spec.actions, request.action_map)
    with faults.gathered():
        plan = _plan_sensors(old, new, request, game_sensors, left_over, has_probe, actions)
    faults.refuse()
    return replace(plan, actions=actions)


def _plan_sensors(
    old: Blueprint,
    new: Blueprint,
    request: TransferRequest,
    game_sensors: GameSensors,
    left_over: Collection[int],
    has_probe: bool,
    actions: ActionChanges | None,
) -> Plan:
    sent = match_sensors(
        old.spec.sensors, game_sensors.sensors, request.sensor_map, game_sensors.for_teacher, left_over
    )
    sensors = sent.without(game_sensors.for_teacher, "is left to the teacher")
    rewired, unfittable = _rewired(actions, sensors) if actions else [], _unfittable(request, has_probe, old.spec)
    old = replace(old, spec=AgentSpec(old.spec.sensors, new.spec.actions))  # action changes never block loading

    def obstacles(method: type[Method], part: str) -> list[str]:
        if part not in old.parts:
            return ["the old model has none"]
        # A student's encoder may start from the weights of whichever sensors it shares with the teacher.
        needs_all = part == "encoder" and not (method.teaches and sensors.matches) and not method.fits
        lost = _lost(sensors) + _resized(sensors) if needs_all else []
        if part == "trunk":  # The critic also reads the privileged sensors, so it is kept whole where they teach.
            lost = _lost(sent) + _resized(sent) + ["its sensors are fitted anew"] * method.fits
        reads_rows = part == "policy" or (part == "value" and new.sizes.value_form == "action")
        return lost + rewired * reads_rows + new.changes_since(old, part)

    def hindrances(method: type[Method], insisted: Collection[str] = ()) -> list[str]:
        # load_model covers only the models that the source has, so one that was enabled since is no obstacle.
        parts = [part for part in new.own_parts if part in old.parts and (part in method.needs or part in insisted)]
        own = _lost(sent) if method.teaches else unfittable if method.fits else []
        return own + [why for part in parts for why in obstacles(method, part)]

    insisted = [name for name, part in PARTS.items() if request.load.get(part.group) and not part.is_helper]
    candidates = [name for name, method in METHODS.items() if method.automatic]
    reasons: list[str] = []
    for name in candidates if request.method == "auto" else [request.method]:
        method, passed_over = METHODS[name], reasons
        if method.automatic and (sent.lost or sent.removed or not new.privileged):  # Otherwise they are the critic's.
            _refuse_unused(game_sensors, old.spec, {match.new for match in sent.matches}.union(left_over))
        reasons = list(dict.fromkeys(hindrances(method, insisted)))
        if reasons and method.fits and request.method == "auto":
            reasons = list(dict.fromkeys([*passed_over, *reasons]))
        if not reasons:
            wanted = [
                part for part in new.own_parts if request.load.get(PARTS[part].group, PARTS[part].group in method.loads)
            ]
            unfit = {part: "; ".join(found) for part in wanted if (found := obstacles(method, part))}
            loaded = frozenset(wanted).difference(unfit)
            if method.fits and not _misses_something(sensors):
                # `align` was chosen although every sensor matches, so assume that their meaning has changed.
                sent = sent.distrusted()
                sensors = sent.without(game_sensors.for_teacher, "")
            if not (loaded or method.teaches or method.fits):
                raise Refusal("The load_* keys leave nothing to load. Remove one, or train without an old model.")
            feeds = feeds_for(sent) if method.teaches else feeds_for(sensors) if method.fits else []
            trainable = trainable_parts(new, name, loaded, request)
            order = [*game_sensors.kept, *game_sensors.for_teacher]
            for_critic = [replace(match, new=order.index(match.new)) for match in sent.matches]
            return Plan(name, loaded, trainable, sensors, unfit, None, sent, feeds, passed_over, for_critic)
    others = {name: method for name, method in METHODS.items() if name != request.method and not hindrances(method)}
    raise Refusal(_refusal(request, reasons, others, lost=bool(sent.lost)))


def plan_from_onnx(
    old: AgentSpec,
    new: Blueprint,
    request: TransferRequest,
    game_sensors: GameSensors,
    trained: AgentSpec | None = None,
) -> Plan:
    """An export of ours says what agent it was `trained` as. Its names go before the order of its inputs."""
    name = next(name for name, method in METHODS.items() if method.teaches)
    asked = [f"load_{group}: true" for group, loads in request.load.items() if loads]
    asked += [f"transfer_method: {request.method}"] if request.method not in ("auto", name) else []
    faults = Faults()
    for key in asked:
        faults.add(f"The old model is an ONNX file, which can teach but has no parts to load. Remove `{key}`.")
    with faults.gathered():
        sent = _named_inputs(trained, request, game_sensors)
        feeds = feeds_for(sent) if sent else match_inputs(old.sensors, game_sensors, request.sensor_map)
        used = {index for feed in feeds for index in feed.sensors}
        if not new.privileged or used.isdisjoint(game_sensors.for_teacher):
            _refuse_unused(game_sensors, old, used)
    with faults.gathered():
        actions = match_actions((trained or old).actions, new.spec.actions, request.action_map)
    with faults.gathered():
        trainable = trainable_parts(new, name, frozenset(), request)
    faults.refuse()
    return Plan(
        name, frozenset(), trainable, actions=actions, sent=sent, feeds=feeds, why=["the old model is an ONNX file"]
    )


def _named_inputs(trained: AgentSpec | None, request: TransferRequest, game: GameSensors) -> SensorChanges | None:
    if trained is None or request.sensor_map or not any(each.is_named for each in trained.sensors):
        return None
    sent = match_sensors(trained.sensors, game.sensors, None, game.for_teacher)
    return None if sent.lost or sent.rivals or any(each.guessed for each in sent.matches) else sent


def _lost(sensors: SensorChanges) -> list[str]:
    return [f"the sensor {sensors.old[index]} {why}" for index, why in sensors.lost.items()]


def _rewired(actions: ActionChanges, sensors: SensorChanges) -> list[str]:
    """Names each old branch that has come to choose among a sensor's rows, or no longer chooses among the same."""
    moved = {match.old: match.new for match in sensors.matches}
    was = {each.branch: moved.get(each.sensor, MISSING) for each in actions.old.entity_branches}
    now = {each.branch: each.sensor for each in actions.new.entity_branches}
    return [
        f"branch {index} "
        + (f"now chooses among the rows of {sensors.new[now[index]]}" if index in now else "has left entity_branches")
        for index, branch in enumerate(actions.branches)
        if branch.old is not None and was.get(branch.old) != now.get(index)
    ]


def _unfittable(request: TransferRequest, has_probe: bool, old: AgentSpec) -> list[str]:
    frozen = ["`train_encoder: false` leaves `align` nothing to fit"] * (request.train.get("encoder") is False)
    blind = ["`align` cannot recover the rows that the old model's entity_branches read"] * bool(
        old.actions.entity_branches
    )
    return frozen + blind + ["the old model saved too little random play for `align` (probe_steps)"] * (not has_probe)


def _misses_something(sensors: SensorChanges) -> bool:
    kept = sum(len({was for was, _ in match.links(sensors.old[match.old])}) for match in sensors.matches)
    return kept < sum(sensor.columns for sensor in sensors.old)


def _resized(sensors: SensorChanges) -> list[str]:
    changed = [match for match in sensors.matches if match.resized]
    return [f"the camera {sensors.old[match.old]} became {sensors.new[match.new]}" for match in changed]


def _refuse_unused(game_sensors: GameSensors, source: AgentSpec, used: Collection[int]) -> None:
    for index in game_sensors.for_teacher:
        if index not in used:
            sensor = game_sensors.sensors[index]
            fits = any(each.shape == sensor.shape for each in source.sensors)
            fault = "is not clearly one of the old model's" if fits else "has the wrong shape"
            raise Refusal(
                f"The teacher sensor {sensor} {fault}: the old model takes {', '.join(map(str, source.sensors))}. Make "
                "it the old sensor as it was, or say in sensor_map which one it is. If it is not needed, remove it."
            )


def _refusal(request: TransferRequest, reasons: list[str], others: Mapping[str, type[Method]], lost: bool) -> str:
    who = (
        "No transfer method covers" if request.method == "auto" else f"`transfer_method: {request.method}` cannot cover"
    )
    ways = ["put the old sensor back as it was, and name it in teacher_sensors"] if lost else ["undo the change"]
    ways += ["train afresh, without an old model"]
    ways += [f"set `transfer_method: {name}` ({method.summary})" for name, method in others.items()]
    if any(request.load.values()):
        ways.append("remove the load_* key that asks for a part which no longer fits")
    listed = "".join(f"\n  - {reason}" for reason in reasons)
    return f"{who} this change yet:{listed}\nYou can {', or '.join(ways)}."


def load_parts(plan: Plan, source: Graph, graph: Graph, holds_removed: bool = True) -> None:
    """A target network keeps its lag, unless the part that it follows is new or frozen."""
    assert plan.actions is not None and plan.sensors is not None
    going_on = plan.loaded & plan.trainable
    for part in plan.loaded.union(target for target in graph.targets if TARGETS[target] in going_on):
        if part == "trunk":
            graft_trunk(source, graph, plan.for_critic, holds_removed=holds_removed)
        elif TARGETS.get(part, part) == "encoder":
            graft(getattr(source, part), getattr(graph, part), plan.sensors.matches, holds_removed)
        else:
            graft_actions(part, source, graph, plan.actions, plan.sensors.matches)
    graph.copy_to_targets(graph.parts.keys() - going_on)
