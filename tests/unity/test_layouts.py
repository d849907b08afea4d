"""What the package sends over its side channel is read and matched by the trainer's own code."""

from mlagents_transfer.layout import CHANNEL
from mlagents_transfer.spec import Actions
from mlagents_transfer.transfer.matching.actions import match_actions
from mlagents_transfer.transfer.matching.sensors import match_sensors
from tests.unity.layouts import received


def test_an_edit_is_followed_by_its_names(scenario):
    found = scenario("Layouts", str(CHANNEL))
    first, second, spawned, last = found["steps"]
    assert len(first) == 9 and not (second or last or found["errors"])  # Of three agents, one names its values, once.
    old = received(first, "Old", found["old"], Actions(2, (3,)))
    new = received(spawned, "New", found["now"], Actions(3, (2, 2)))
    changes = match_sensors(old.sensors, new.sensors)
    assert not (changes.lost or changes.removed or changes.added or any(each.guessed for each in changes.matches))
    assert {new.sensors[each.new].name: each.change.split("; ") for each in changes.matches if each.change} == {
        "GridSensor-OneHot": ["`Mine` is new", "`Food` is gone"],
        "StackingSensor_size2_Eyes": ["was StackingSensor_size2_Rays [56]", "the tag Mine is new"],
        "StackingSensor_size2_VectorSensor_size17": [
            "was StackingSensor_size2_VectorSensor_size16 [32]",
            "`wind` and `health` are new",
            "`speed` has moved",
            "`time` and `luck` are gone",
        ],
    }
    assert changes.matches[-1].columns[:17] == (13, *range(13), None, None, None)
    assert [each.values for each in old.sensors[1:4]] == [("Ammo",), ("Home[0]", "Home[1]", "Home[2]"), ()]
    assert (old.sensors[4].rays.tags, old.sensors[4].rays.degrees) == (("Wall", "Größe"), 92.5)

    actions = match_actions(old.actions, new.actions)
    assert actions.continuous == (None, 1, 0)
    assert [(each.old, each.options) for each in actions.branches] == [(None, (None, None)), (0, (2, 0))]


def test_a_trainer_that_does_not_ask_gets_the_same_values_and_nothing_else(scenario):
    asked, unasked = scenario("Layouts", str(CHANNEL)), scenario("Layouts", "")
    assert unasked["steps"] == [[]] * 4 and unasked["objects"] == asked["objects"] - 1
    assert unasked["seen"] == asked["seen"] == [0] * 16 + [2, 3, 4, 5, 0, 0, 0, 1, 1, 6, 7, 0, 1, 1, 11, 12]


def test_a_teachers_sensors_are_described_apart_from_the_agents_of_the_same_name(scenario):
    found = scenario("TeachersLayout", str(CHANNEL))
    sensors = {each.name: each for each in received(found["sent"], "My Behavior", found["sensors"], Actions()).sensors}
    assert sensors["Teacher/RayPerceptionSensor"].rays.tags == ("Old",)
    assert sensors["RayPerceptionSensor"].rays.tags == ("New", "Newer")
    assert sensors["StackingSensor_size2_Teacher/VectorSensor_size1"].values == ("calls",)
    assert sensors["VectorSensor_size1"].values == ()


def test_miscounted_names_get_one_message_and_the_others_are_sent(scenario):
    found = scenario("MiscountedActions", str(CHANNEL))
    actions = received(found["sent"], "Old", found["sensors"], Actions(3, (3,))).actions
    assert actions.continuous_names == ("", "", "") and actions.branch_names[0] == ("gear",)
    assert ["names 2 continuous actions, but there are 3" in each for each in found["errors"]] == [True]
