"""What the menu item prints is pasted into a config, and read by the trainer."""

import random

import pytest
import yaml

from mlagents_transfer.cli.learn import shipped_config
from mlagents_transfer.errors import Refusal
from mlagents_transfer.transfer.matching.actions import match_actions
from mlagents_transfer.transfer.matching.rays import Rays, ray_origins
from mlagents_transfer.transfer.matching.sensors import match_sensors
from mlagents_transfer.transfer.matching.teacher_sensors import split_sensors
from tests.host import parse
from tests.unity.layouts import actions_of, sensors_of

ODD_NAMES = ["null", "a: b", "#1", 'say "hi"', "back\\slash", "Größe", "目", "😀", "<b>", "two\nlines", "1e3", "{x}"]


def followed(printed, before, now):
    """By the name of each new sensor, the old one's and its columns; and the actions."""
    config = shipped_config("ppo_transfer")
    config["default_settings"]["hyperparameters"] |= yaml.safe_load(printed)
    stated = parse(config).behaviors["Any"].hyperparameters
    old, new = sensors_of(before["sensors"]), sensors_of(now["sensors"])
    changes = match_sensors(old, new, stated.sensor_map, split_sensors(new, None).for_teacher)
    assert printed.isascii() and "<" not in printed and not changes.lost
    matches = {new[each.new].name: (old[each.old].name, each.columns) for each in changes.matches}
    return matches, match_actions(actions_of(before), actions_of(now), stated.action_map)


def layout(*sensors, actuators=None):
    return {"sensors": list(sensors) or [vector("Speed")], "actuators": actuators or [actuator("Legs", 1)]}


def vector(name, size=2):
    return {"name": name, "shape": [size]}


def rays(name, tags, per_direction=1, degrees=70, alternating=True):
    given = {"tags": tags, "raysPerDirection": per_direction, "degrees": degrees, "alternating": alternating}
    return vector(name, Rays(tags, per_direction).width) | given | {"hasRays": True}


def actuator(name, continuous=0, branches=()):
    return {"name": name, "continuous": continuous, "branches": list(branches)}


@pytest.fixture
def follow(scenario):
    return lambda before, now: followed(*scenario("Maps", [[before, now]]), before, now)


def test_remember_edit_and_print(scenario):
    found = scenario("Menu")
    before, now = found["before"], found["now"]
    assert ["No agent is selected" in found["errors"][0], "Leave Play mode" in found["errors"][1]] == [True, True]
    assert {*sensors_of(now["sensors"])} - {*sensors_of(found["sent"])} == {
        *sensors_of([vector("ObservableAttribute:Walker.Speed", 1)])  # which the stand-in does not send
    }

    matches, actions = followed(found["unchanged"], before, before)
    assert len(matches) == len(before["sensors"]) == 6 and all(new == old for new, (old, _) in matches.items())
    assert '{tags: ["wall", "food"], per_direction: 3, degrees: 70, alternating: true}' in found["unchanged"]
    assert not actions.words

    matches, actions = followed(found["edited"], before, now)
    columns = ray_origins(Rays(("wall", "food"), 3), Rays(("wall", "enemy", "food"), 4, 92.5, False))
    assert matches["Eyes"] == ("RayPerceptionSensor", tuple(columns)) and "degrees: 92.5" in found["edited"]
    assert matches["GridSensor-OneHot"] == ("GridSensor-OneHot", (None, 0))
    assert matches["Teacher/Radar"][0] == "Radar"
    assert "VectorSensor_size3" not in yaml.safe_load(found["edited"])["sensor_map"]  # the survey is to find it
    assert actions.continuous == (None, 0, 1) and [each.old for each in actions.branches] == [None, 0]


def test_any_names_and_ray_layouts_come_through(scenario):
    rng = random.Random(0)

    def any_rays():
        return (
            tuple(rng.sample(ODD_NAMES, rng.randint(0, 4))),
            rng.randint(0, 5),
            rng.randint(1, 360) / 2,
            rng.random() < 0.5,
        )

    cases = [(name, any_rays(), any_rays()) for name in ODD_NAMES * 3]
    edits = [[layout(rays(name, *each)) | {"behavior": name} for each in sides] for name, *sides in cases]
    for (name, old, new), printed, edit in zip(cases, scenario("Maps", edits), edits):
        assert followed(printed, *edit)[0] == {name: (name, tuple(ray_origins(Rays(*old), Rays(*new))))}


def test_twins_and_tags_that_stand_twice(follow):
    twins = layout(rays("Eye", ["a", "a"]), rays("Eye", ["b"], 2))
    assert follow(twins, twins)[0] == {"Eye": ("Eye", tuple(range(15)))}


def test_the_teachers_rays_are_the_old_ones_though_the_new_have_their_name(follow, scenario):
    before, now = layout(rays("Eye", ["a"])), layout(rays("Eye", ["b"], 2), rays("Teacher/Eye", ["a"]))
    assert list(follow(before, now)[0]) == ["Teacher/Eye"]
    assert list(followed(*scenario("Maps", [[None, now]]), before, now)[0]) == ["Teacher/Eye"]
    (next_transfer,) = scenario("Maps", [[now, now]])
    assert list(yaml.safe_load(next_transfer)["sensor_map"]) == ["Eye"]


def test_actuators_are_followed_through_a_rename_a_removal_and_growth(follow):
    old = [actuator("Arm", 2, [2]), actuator("Gun", 1, [4]), actuator("Legs", 1, [3, 3]), actuator("Tail", 1)]
    new = [actuator("Legs", 2, [3, 5]), actuator("Wing", 2, [2]), actuator("Zap", 0, [2])]
    actions = follow(layout(actuators=old), layout(actuators=new))[1]
    assert actions.continuous == (3, None, 0, 1) and [each.old for each in actions.branches] == [2, 3, 0, None]


@pytest.mark.parametrize("fewer", [actuator("Legs", 1, [3, 3]), actuator("Legs", 2, [3]), actuator("Legs", 2, [3, 2])])
def test_what_was_removed_within_an_actuator_is_never_guessed(follow, fewer):
    with pytest.raises(Refusal, match="'\\?' is no old position"):
        follow(layout(actuators=[actuator("Legs", 2, [3, 3])]), layout(actuators=[fewer]))


def test_an_input_actuator_gets_no_device_and_its_order_is_never_guessed(scenario):
    found = scenario("InputActuator")
    assert found["devices"] == 0
    assert yaml.safe_load(found["moved"])["action_map"]["branches"] == ["new", 0]
    assert yaml.safe_load(found["grown"])["action_map"]["branches"] == ["new", "?", "?"]


def test_an_input_actuator_that_was_remembered_one_by_one_is_still_itself(follow):
    old = [actuator("InputActionActuator-Jump", 0, [2]), actuator("InputActionActuator-Move", 2), actuator("Legs", 1)]
    new = [actuator("Arm", 1, [5]), actuator("InputActionActuator", 2, [2]), actuator("Legs", 1)]
    actions = follow(layout(actuators=old), layout(actuators=new))[1]
    assert actions.continuous == (None, 0, 1, 2) and [each.old for each in actions.branches] == [None, 0]
