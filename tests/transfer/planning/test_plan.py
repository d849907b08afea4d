import pytest

from mlagents_transfer.errors import Refusal
from mlagents_transfer.networks.blueprint import PARTS
from mlagents_transfer.spec import Actions, Sensor
from mlagents_transfer.transfer.matching.feeds import Feed
from mlagents_transfer.transfer.matching.teacher_sensors import GameSensors, split_sensors
from mlagents_transfer.transfer.planning.plan import (
    TransferRequest,
    load_parts,
    plan_fresh,
    plan_from_onnx,
    plan_transfer,
)
from tests.builders import CAMERA, EVERY_SWITCH, MEMORY, VECTOR, changed, graph_for, same, scramble, snapshot
from tests.host import TRAINERS

GROUPS = ["encoder", "action", "model", "policy", "value"]


def plan(asked=None, has_probe=True, **change):
    old = graph_for().blueprint
    return plan_transfer(
        old, graph_for(earlier=old, **change).blueprint, asked or TransferRequest(), has_probe=has_probe
    )


@pytest.mark.parametrize("trainer", TRAINERS)
@pytest.mark.parametrize("group", GROUPS)
@pytest.mark.parametrize(("method", "loads"), [("surgery", False), ("model", True), ("model", False)])
def test_a_load_key_wins_over_the_method(trainer, group, method, loads):
    source, graph = scramble(graph_for(trainer, **EVERY_SWITCH)), graph_for(trainer, **EVERY_SWITCH)
    groups = set(GROUPS if method == "surgery" else ["action", "model"])
    groups = groups | {group} if loads else groups - {group}
    before = snapshot(graph)
    load_parts(
        plan_transfer(source.blueprint, graph.blueprint, TransferRequest(method, load={group: loads})), source, graph
    )
    assert changed(before, graph) == {part for part in graph.parts if PARTS[part].group in groups}
    for part in graph.blueprint.own_parts:
        assert same(graph.parts[part].state_dict(), source.parts[part].state_dict()) == (PARTS[part].group in groups)
    target = source.target_encoder if "encoder" in groups else graph.encoder
    assert same(graph.target_encoder.state_dict(), target.state_dict())


def test_auto_picks_surgery_and_trains_everything():
    decided = plan(sensors=(CAMERA, VECTOR))
    assert decided.method == "surgery" and decided.starts_skilled and not decided.attaches_model
    assert (
        decided.loaded
        == decided.trainable
        == {"encoder", "forward", "reward", "policy", "trunk", "value", "latent_value"}
    )


@pytest.mark.parametrize("trainer", TRAINERS)
def test_model_freezes_the_world_model_across_sensors_and_trainers(trainer):
    decided = plan(TransferRequest("model"), trainer=trainer, sensors=(CAMERA,), use_inverse_model=True)
    assert decided.loaded == {"forward", "reward"} and decided.attaches_model and not decided.starts_skilled
    assert decided.trainable - {"entropy", "latent_value"} == {"encoder", "inverse", "policy", "trunk", "value"}
    assert "forward" in plan(TransferRequest("model", train={"model": True})).trainable


def test_a_part_that_the_method_can_do_without_starts_anew_with_a_reason():
    decided = plan(value_layers=3, use_inverse_model=True)
    assert decided.unfit == {"value": "value_layers changed from 2 to 3", "inverse": "the old model has none"}


@pytest.mark.parametrize(
    ("change", "why", "loaded"),
    [
        ({"trainer": "sac_transfer"}, "trainer_type changed", {"encoder", "forward", "reward", "trunk"}),
        ({"network": {"hidden_units": 32}}, "hidden_units changed from 16 to 32", set()),
        (
            {"network": {"normalize": False}},
            "normalize changed from true to false",
            {"forward", "reward", "policy", "value", "latent_value"},
        ),
        (
            {"network": MEMORY},
            "memory_size changed from 0 to 8",
            {"encoder", "forward", "reward", "trunk", "latent_value"},
        ),
    ],
)
def test_auto_lets_the_source_teach_a_network_that_it_does_not_fit(change, why, loaded):
    decided = plan(**change)
    assert (decided.method, decided.why, decided.loaded) == ("teacher", [why], loaded)


@pytest.mark.parametrize("method", ["surgery", "teacher", "model"])
def test_every_method_takes_changed_actions(method):
    assert "forward" in plan(TransferRequest(method), actions=Actions(3, (4, 2, 2))).loaded


def plan_with_teacher(*sensors, old=(VECTOR,), left_over=(), named=None):
    wire = split_sensors(sensors, named)
    new = graph_for(sensors=wire.kept_sensors, feature_size=16).blueprint
    return plan_transfer(graph_for(sensors=old, feature_size=16).blueprint, new, TransferRequest(), wire, left_over)


@pytest.mark.parametrize("name", ["Teacher/VectorSensor_size5", "Teacher/Old"])
def test_a_teacher_sensor_wins_over_a_new_one_with_the_old_name(name):
    decided = plan_with_teacher(VECTOR, Sensor(name, (5,)))
    assert decided.method == "teacher" and decided.feeds == [Feed((1,))] and "encoder" not in decided.loaded


def test_a_sensor_that_both_have_feeds_the_teacher_and_keeps_its_weights():
    decided = plan_with_teacher(CAMERA, VECTOR, old=(VECTOR, CAMERA), named=[VECTOR.name])
    assert decided.feeds == [Feed((1,)), Feed((0,))] and "encoder" in decided.loaded
    assert [(match.old, match.new) for match in decided.sensors.matches] == [(1, 0)]


def test_a_teacher_sensor_that_is_left_from_the_last_transfer_is_passed_over():
    assert plan_with_teacher(Sensor(f"Teacher/{VECTOR.name}", (5,)), VECTOR, left_over=[0]).method == "surgery"


@pytest.mark.parametrize("others", [(CAMERA,), (VECTOR,)])
def test_a_teacher_sensor_of_the_wrong_shape_is_refused(others):
    with pytest.raises(Refusal, match=r"Teacher/VectorSensor_size6 \[6\] has the wrong shape.*VectorSensor_size5"):
        plan_with_teacher(*others, Sensor("Teacher/VectorSensor_size6", (6,)))


@pytest.mark.parametrize("asked", [TransferRequest("surgery"), TransferRequest(load={"policy": True})])
def test_an_onnx_file_has_no_parts_to_load(asked):
    blueprint = graph_for().blueprint
    with pytest.raises(Refusal, match="no parts to load. Remove `(transfer_method|load_policy)"):
        plan_from_onnx(blueprint.spec, blueprint, asked, GameSensors(blueprint.spec.sensors))


def test_auto_picks_align_when_no_old_sensor_is_left():
    decided = plan(sensors=(CAMERA,))
    assert decided.method == "align" and decided.starts_skilled and not decided.needs_check


def test_a_camera_may_be_added_with_any_encoder_type():
    assert plan(sensors=(CAMERA, VECTOR), network={"vis_encode_type": "resnet"}).starts_skilled


@pytest.mark.parametrize(
    ("asked", "change", "message"),
    [
        (
            TransferRequest(),
            {"sensors": (CAMERA,), "has_probe": False},
            r"(?s)\[5\] is gone.*probe_steps.*method: model",
        ),
        (
            TransferRequest(),
            {"sensors": (Sensor("VectorSensor_size4", (4,)),), "has_probe": False},
            "values were removed",
        ),
        (TransferRequest("teacher"), {"sensors": (CAMERA,)}, "(?s)is gone.*name it in teacher_sensors"),
        (TransferRequest("surgery"), {"trainer": "sac_transfer"}, "(?s)trainer_type changed.*transfer_method: teacher"),
        (TransferRequest("model"), {"network": {"hidden_units": 32}}, "`transfer_method: model` cannot"),
        (TransferRequest("model", load={"encoder": True}), {"sensors": (CAMERA,)}, "remove the load_"),
        (TransferRequest(load={"value": True}), {"value_layers": 3}, "value_layers changed"),
        (TransferRequest(load=dict.fromkeys(GROUPS, False)), {}, "nothing to load"),
        (TransferRequest(train=dict.fromkeys(GROUPS, False)), {}, "nothing is left to train"),
        (TransferRequest("model", train={"policy": False}), {}, "train_policy: false"),
    ],
)
def test_refusals(asked, change, message):
    with pytest.raises(Refusal, match=message):
        plan(asked, **change)


def test_a_fresh_run_cannot_freeze_random_weights():
    with pytest.raises(Refusal, match="train_encoder: false"):
        plan_fresh(graph_for().blueprint, TransferRequest(train={"encoder": False}))
