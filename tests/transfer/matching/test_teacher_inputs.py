"""Which sensors are a teacher's, and which of an ONNX file's inputs each one is."""

import re

import numpy as np
import pytest
import yaml

from mlagents_transfer import converters
from mlagents_transfer.errors import Refusal
from mlagents_transfer.spec import Sensor
from mlagents_transfer.transfer.matching.feeds import Feed
from mlagents_transfer.transfer.matching.onnx_inputs import match_inputs
from mlagents_transfer.transfer.matching.teacher_sensors import GameSensors, split_sensors


def sensors(*described):
    return [Sensor(name, tuple(map(int, shape.split("x")))) for name, shape in (each.split() for each in described)]


def match(inputs, agent, teacher_sensors=None, sensor_map=None):
    wire = split_sensors(sensors(*agent), teacher_sensors)
    return match_inputs(sensors(*inputs), wire, sensor_map and converters.sensor_map(sensor_map))


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        (None, (2, 3)),
        ("Rays", (1, 2, 3)),
        (["Eye", "StackingSensor_size3_Rays"], (0, 1, 2, 3)),
        (" Rays, Eye ", (1, 0, 2, 3)),
    ],
)
def test_teacher_sensors_as_people_name_them(typed, expected):
    agent = sensors(
        "Eye 3", "StackingSensor_size3_Rays 9", "StackingSensor_size2_Teacher/A 4", "Teacher/Z 1", "MyTeacher/B 2"
    )
    wire = split_sensors(agent, typed and converters.names(typed))
    assert wire.for_teacher == expected and 4 in wire.kept


@pytest.mark.parametrize(
    ("named", "message"),
    [
        (["Rais"], "Did you mean 'Rays#"),
        (["Rays"], "any of: Rays#1, Rays#2"),
        (["Rays#1", "Rays#2"], "none of its own"),
    ],
)
def test_teacher_sensors_that_are_wrong(named, message):
    with pytest.raises(Refusal, match=message):
        split_sensors(sensors("Rays 5", "Rays 5"), named)


@pytest.mark.parametrize(
    ("inputs", "agent", "named", "expected"),
    [
        (["obs_0 5", "obs_1 5"], ["A 5", "B 5"], None, [(0,), (1,)]),
        (["obs_0 5", "obs_1 3"], ["A 7", "B 5", "C 3x8x8", "D 3"], None, [(1,), (3,)]),
        (["obs_0 5", "obs_1 5"], ["A 5", "B 5", "C 5"], ["C", "A"], [(2,), (0,)]),
        (["obs_0 5", "obs_1 3"], ["A 5", "B 3", "Teacher/A 5"], None, [(2,), (1,)]),
        (["vector_observation 9", "visual_observation_0 3x8x8"], ["A 4", "B 3x8x8", "C 5"], None, [(0, 2), (1,)]),
        (["vector_observation 9"], ["A 4", "B 2", "C 5"], None, [(0, 2)]),
        (["vector_observation 9"], ["Camera 3x8x8", "Rays 5", "Teacher/Ball 4"], None, [(2, 1)]),
    ],
)
def test_inputs_are_found_by_shape(inputs, agent, named, expected):
    assert match(inputs, agent, named) == [Feed(each) for each in expected]


@pytest.mark.parametrize(
    ("inputs", "agent", "candidates", "expected"),
    [
        (["obs_0 5"], ["A: 5", "B 5"], "A:, B", [(0,)]),
        (["obs_0 5", "obs_1 5"], ["B 5", "Teacher/A 5"], "B, Teacher/A", [(0,), (1,)]),
        (["vector_observation 9"], ["A 4", "B 4", "C 5"], r"A \+ C, B \+ C", [(0, 2)]),
    ],
)
def test_where_that_is_not_unique_the_line_that_is_offered_settles_it(inputs, agent, candidates, expected):
    with pytest.raises(Refusal, match=f"could be any of: {candidates}") as refusal:
        match(inputs, agent)
    line = yaml.safe_load(re.search("`(.*?)`", str(refusal.value))[1])
    assert match(inputs, agent, **line) == [Feed(each) for each in expected]


def test_a_grown_vector_feeds_its_old_columns_in_each_frame():
    agent = ["StackingSensor_size2_VectorSensor_size3 6"]
    with pytest.raises(Refusal, match="If a vector only grew") as refusal:
        match(["obs_0 4"], agent)
    (feed,) = match(["obs_0 4"], agent, **yaml.safe_load(re.search("`(.*?)`", str(refusal.value))[1]))
    assert feed.read([np.arange(6.0)[None]]).tolist() == [[0, 1, 3, 4]]


@pytest.mark.parametrize(
    ("agent", "sensor_map", "message"),
    [
        (["A 3x8x8", "Teacher/B 4"], None, r"Teacher/B \[4\] has the wrong shape.*takes obs_0 \[5\]"),
        (["A 4"], {"A": {"from": "obs_0", "removed": 4}}, "needs all of its inputs"),
        (["A 3x8x8"], {"A": "obs_0"}, "does not fit"),
        (["A 2", "B 3"], {"A": "obs_0", "B": "obs_0"}, "do not make up"),
    ],
)
def test_an_input_that_nothing_fits(agent, sensor_map, message):
    with pytest.raises(Refusal, match=message):
        match(["obs_0 5"], agent, sensor_map=sensor_map)


@pytest.mark.parametrize(
    ("wanted", "sensor", "entry", "feed"),
    [
        ((3, 20, 20), Sensor("Eye", (1, 40, 40)), "obs_0", Feed((0,), (0, 0, 0), (3, 20, 20))),
        ((2,), Sensor("StackingSensor_size3_V", (6,)), "obs_0", Feed((0,), (4, 5))),
        (
            (2,),
            Sensor("Rays", (9,)),
            {"from": "obs_0", "rays": {"old": {"tags": 0}, "new": {"tags": 1}}},
            Feed((0,), (1, 2)),
        ),
    ],
)
def test_a_file_is_fed_from_a_sensor_that_was_edited(wanted, sensor, entry, feed):
    assert match_inputs(
        [Sensor("obs_0", wanted)], GameSensors((sensor,)), converters.sensor_map({sensor.name: entry})
    ) == [feed]
