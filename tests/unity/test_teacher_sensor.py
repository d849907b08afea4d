import random
import string

import pytest

from mlagents_transfer.spec import Sensor, unity_order
from mlagents_transfer.transfer.matching.teacher_sensors import split_sensors, unmarked
from tests.unity.layouts import sensors_of

OWN = [Sensor("VectorSensor_size1", (1,))]


def test_the_trainer_takes_the_old_sensors_for_the_teachers(scenario):
    found = scenario("Presence", "a trainer")
    wire = split_sensors(sensors_of(found["sensors"]), None)
    assert list(wire.kept_sensors) == OWN and found["again"] == found["sensors"] and not found["errors"]
    assert [(unmarked(each).name, each.shape, each.frames) for each in wire.teacher_sensors] == [
        ("CameraSensor", (3, 84, 84), 1),
        ("Radar", (1,), 1),
        ("StackingSensor_size2_VectorSensor_size1", (2,), 2),
    ]


@pytest.mark.parametrize(
    "situation", ["no trainer", "the Inspector", "a prefab asset", "unticked", "HeuristicOnly", "InferenceOnly"]
)
def test_otherwise_the_agent_has_the_exports_sensors_alone(scenario, situation):
    found = scenario("Presence", situation)
    assert sensors_of(found["sensors"]) == OWN and not found["errors"]
    assert found["hasAcademy"] == (situation != "the Inspector")


@pytest.mark.parametrize(
    ("mistake", "fix"),
    [
        ("active", "Untick it"),
        ("no child", "is no child"),
        ("itself", "is no child"),
        ("empty", "has no sensor component"),
        ("no agent", "Move it to the GameObject that has the Agent"),
        ("no script", "implement ITeacherObservations"),
    ],
)
def test_a_mistake_gets_one_message(scenario, mistake, fix):
    found = scenario("Presence", mistake)
    assert [fix in error for error in found["errors"]] == [True]
    assert not split_sensors(sensors_of(found["sensors"]), None).for_teacher


def test_each_decision_fills_each_sensor_once_and_an_episodes_end_empties_the_stack(scenario):
    found = scenario("Decisions")
    # The stacked vector, the camera, the radar that a script fills, and the agent's own.
    assert found["seen"] == [
        [[0, 1], [], [10], [-1]],
        [[1, 2], [], [20], [-1]],
        [[1, 2], [], [20], [-1]],
        [[0, 3], [], [30], [-1]],
    ]
    assert (found["pictures"], found["disposals"]) == ([3], 1)


def test_the_trainer_sorts_names_as_mono_does(scenario):
    rng, marks = random.Random(0), "aAbBzZ019_-:./ ()#" + string.punctuation
    lists = [["".join(rng.choices(marks[:size], k=rng.randint(1, 5))) for _ in range(30)] for size in range(4, 50)]
    for by_mono in scenario("Sorted", lists):
        bare = [name.lower().replace("-", "").replace("'", "") for name in by_mono]
        clear = [name for name, each in zip(by_mono, bare) if len(name) == len(each) or bare.count(each) == 1]
        assert len(clear) > 20 and sorted(reversed(clear), key=unity_order) == clear


def test_the_teachers_sensors_keep_their_old_order_whatever_their_names(scenario):
    old, on_wire = scenario(
        "Sorted", [["Ray_2", "Ray1", "Ray-3", "ray1b"], ["Teacher/Ray_2", "Ray1", "Teacher/Ray-3", "Teacher/ray1b"]]
    )
    wire = split_sensors([Sensor(name, (1,)) for name in on_wire], None)
    assert [unmarked(wire.sensors[index]).name for index in wire.in_old_order(range(4))] == old
