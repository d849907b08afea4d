import pytest

from mlagents_transfer.errors import Refusal
from mlagents_transfer.networks.blueprint import PARTS
from mlagents_transfer.spec import Actions, Sensor
from mlagents_transfer.transfer.plan import Wishes, load_parts, plan_fresh, plan_transfer
from tests.builders import CAMERA, EVERY_SWITCH, MEMORY, VECTOR, changed, graph_for, same, scramble, snapshot
from tests.host import TRAINERS

GROUPS = ["encoder", "action", "model", "policy", "value"]


def plan(wishes=None, **change):
    return plan_transfer(graph_for().blueprint, graph_for(feature_size=16, **change).blueprint, wishes or Wishes())


@pytest.mark.parametrize("trainer", TRAINERS)
@pytest.mark.parametrize("group", GROUPS)
@pytest.mark.parametrize(("method", "loads"), [("surgery", False), ("model", True), ("model", False)])
def test_a_load_key_wins_over_the_method(trainer, group, method, loads):
    source, graph = scramble(graph_for(trainer, **EVERY_SWITCH)), graph_for(trainer, **EVERY_SWITCH)
    groups = set(GROUPS if method == "surgery" else ["action", "model"])
    groups = groups | {group} if loads else groups - {group}
    before = snapshot(graph)
    load_parts(plan_transfer(source.blueprint, graph.blueprint, Wishes(method, load={group: loads})), source, graph)
    assert changed(before, graph) == {part for part in graph.parts if PARTS[part].group in groups}
    for part in graph.blueprint.own_parts:
        assert same(graph.parts[part].state_dict(), source.parts[part].state_dict()) == (PARTS[part].group in groups)
    assert same(graph.target_encoder.state_dict(), graph.encoder.state_dict())


def test_auto_picks_surgery_and_trains_everything():
    decided = plan(sensors=(CAMERA, VECTOR))
    assert decided.method == "surgery" and decided.starts_skilled and not decided.attaches_model
    assert decided.loaded == decided.trainable == {"encoder", "forward", "reward", "policy", "value"}


@pytest.mark.parametrize("trainer", TRAINERS)
def test_model_freezes_the_world_model_across_sensors_and_trainers(trainer):
    decided = plan(Wishes("model"), trainer=trainer, sensors=(CAMERA,), use_inverse_model=True)
    assert decided.loaded == {"forward", "reward"} and decided.attaches_model and not decided.starts_skilled
    assert decided.trainable - {"entropy"} == {"encoder", "inverse", "policy", "value"}
    assert "forward" in plan(Wishes("model", train={"model": True})).trainable


def test_a_part_that_the_method_can_do_without_starts_anew_with_a_reason():
    decided = plan(value_layers=3, use_inverse_model=True)
    assert decided.unfit == {"value": "value_layers changed from 2 to 3", "inverse": "the source has none"}


def test_a_camera_may_be_added_with_any_encoder_type():
    assert plan(sensors=(CAMERA, VECTOR), network={"vis_encode_type": "resnet"}).starts_skilled


@pytest.mark.parametrize(
    ("wishes", "change", "message"),
    [
        (Wishes(), {"sensors": (CAMERA,)}, r"(?s)VectorSensor_size5 \[5\] is gone.*transfer_method: model"),
        (Wishes(), {"sensors": (Sensor("VectorSensor_size4", (4,)),)}, "values were removed"),
        (Wishes(), {"actions": Actions(3, (3, 2))}, "actions changed from 2 continuous"),
        (Wishes(), {"trainer": "sac_transfer"}, "trainer_type changed"),
        (Wishes(), {"network": {"hidden_units": 32}}, "hidden_units changed from 16 to 32"),
        (Wishes(), {"network": {"normalize": False}}, "normalize changed from true to false"),
        (Wishes(), {"network": MEMORY}, "memory_size changed from 0 to 8"),
        (Wishes("model"), {"actions": Actions(1)}, "`transfer_method: model` cannot"),
        (Wishes("model", load={"encoder": True}), {"sensors": (CAMERA,)}, "remove the load_"),
        (Wishes(load={"value": True}), {"value_layers": 3}, "value_layers changed"),
        (Wishes(load=dict.fromkeys(GROUPS, False)), {}, "nothing to load"),
        (Wishes(train=dict.fromkeys(GROUPS, False)), {}, "nothing is left to train"),
        (Wishes("model", train={"policy": False}), {}, "train_policy: false"),
    ],
)
def test_refusals(wishes, change, message):
    with pytest.raises(Refusal, match=message):
        plan(wishes, **change)


def test_a_fresh_run_cannot_freeze_random_weights():
    with pytest.raises(Refusal, match="train_encoder: false"):
        plan_fresh(graph_for().blueprint, Wishes(train={"encoder": False}))
