import pytest
import yaml

from mlagents_transfer import converters
from mlagents_transfer.errors import Refusal
from mlagents_transfer.spec import Sensor
from mlagents_transfer.transfer.matching.map_lines import map_example
from mlagents_transfer.transfer.matching.sensors import match_sensors


def sensors(text):
    """'A:3 B:3x20x20'"""
    named = (word.rpartition(":") for word in text.split())
    return [Sensor(name, tuple(map(int, shape.split("x")))) for name, _, shape in named]


def match(old, new, sensor_map="{}"):
    return match_sensors(sensors(old), sensors(new), converters.sensor_map(yaml.safe_load(sensor_map)))


@pytest.mark.parametrize(
    ("old", "new", "sensor_map", "pairs"),
    [
        ("B:2", "A:2 B:2 C:2", "{}", [(0, 1, False)]),
        ("A:2 B:2", "B:2 A:2", "{}", [(1, 0, False), (0, 1, False)]),
        ("VectorSensor_size2:2", "A:2 VectorSensor_size3:3", "{}", [(0, 1, True)]),
        ("A:2 Z:3x20x20", "Eye:3x20x20 Feel:2", "{}", [(1, 0, True), (0, 1, True)]),
        (":2 :2 :3", ":2 :2 :3 :4", "{}", [(0, 0, False), (1, 1, False), (2, 2, False)]),
        ("A:2 B:2", "C:2 D:2", "{C: B}", [(1, 0, False), (0, 1, True)]),
        ("A:2", "A:2 A:2", "{'A#2': A}", [(0, 1, False)]),
        (
            "ObservableAttribute:A.x:2 ObservableAttribute:B.y:2",
            "ObservableAttribute:C.y:2 ObservableAttribute:D.x:2",
            "{}",
            [(1, 0, True), (0, 1, True)],
        ),
        ("A:2", "A:2 B:2", "{A: null}", [(0, 1, True)]),
    ],
)
def test_pairs_and_whether_they_are_guesses(old, new, sensor_map, pairs):
    changes = match(old, new, sensor_map)
    assert [(each.old, each.new, each.guessed) for each in changes.matches] == pairs and not changes.lost


@pytest.mark.parametrize(
    ("old", "new", "sensor_map", "columns"),
    [
        ("V:2", "V:4", "{}", (0, 1, None, None)),
        (
            "StackingSensor_size2_VectorSensor_size2:4",
            "StackingSensor_size2_VectorSensor_size3:6",
            "{}",
            (0, 1, None, 2, 3, None),
        ),
        ("V:8", "W:7", '{W: {from: V, inserted: [0, 1], removed: ["4-6"]}}', (None, None, 0, 1, 2, 3, 7)),
        ("V:2", "StackingSensor_size2_V:4", "{}", (None, None, 0, 1)),
        ("StackingSensor_size3_V:6", "StackingSensor_size2_V:6", "{}", (2, 3, None, 4, 5, None)),
        ("G-OneHot:1x20x20", "G-OneHot:3x20x20", "{}", (0, None, None)),
        ("Eye:1x20x20", "Eye:3x20x20", "{}", (0, 0, 0)),
        ("Eye:3x20x20", "StackingSensor_size2_Eye:2x20x20", "{}", (None, 0)),
        ("List:4x2", "List:6x3", "{List: {inserted: 1}}", (0, None, 1)),
        ("V:3", "V:3", "{V: {inserted: 2, removed: 0}}", (1, 2, None)),
        (
            "StackingSensor_size2_V:4",
            "StackingSensor_size2_V:6",
            "{StackingSensor_size2_V: {inserted: 0}}",
            (None, 0, 1, None, 2, 3),
        ),
    ],
)
def test_columns(old, new, sensor_map, columns):
    assert match(old, new, sensor_map).matches[0].columns == columns


@pytest.mark.parametrize(
    ("old", "new", "why"),
    [
        ("A:2", "B:3", "is gone"),
        ("A:2", "B:2 C:2", "one of 2 of its shape"),
        ("A:2", "A:2 A:2", "A#1"),
        ("V:4", "V:3", "values were removed"),
        ("StackingSensor_size2_V:6", "StackingSensor_size3_V:6", "values were removed"),
        ("RayPerceptionSensor:12", "RayPerceptionSensor:20", "does not grow at its end"),
        ("G-OneHot:2x20x20", "G-OneHot:2x30x30", "number of cells"),
        ("G-OneHot:3x20x20", "G-OneHot:1x20x20", "channels were removed"),
    ],
)
def test_what_cannot_be_matched_is_never_guessed(old, new, why):
    changes = match(old, new)
    assert not changes.matches and why in changes.lost[0]


@pytest.mark.parametrize(
    ("sensor_map", "message"),
    [
        ("{Vecter: Old}", "Did you mean 'Vector'"),
        ("{Vector: old}", "Did you mean 'Old'"),
        ("{Vector: Old, Other: Old}", "two sensors from 'Old'"),
        ("{Vector: {from: Old, inserted: [0]}}", "does not add up"),
        ("{Vector: {from: Old, inserted: [0, 5]}}", "only 0 to 4"),
    ],
)
def test_a_wrong_sensor_map_is_refused(sensor_map, message):
    with pytest.raises(Refusal, match=message):
        match("Old:3", "Other:3 Vector:5", sensor_map)


@pytest.mark.parametrize("size", [2, 3, 6])
def test_the_offered_line_can_be_pasted_whatever_the_names(size):
    old, new = [Sensor("Observable: a, #b", (3,))], [Sensor('Café "{x}"', (size,))]
    pasted = yaml.safe_load(map_example(old, new, 0, 0).strip("`"))["sensor_map"]
    (found,) = match_sensors(old, new, converters.sensor_map(pasted)).matches
    assert not found.guessed and found.columns[:2] == (0, 1)


def test_a_sensor_that_is_gone_is_removed_only_while_another_is_left():
    changes = match("A:2 B:3", "A:2 C:4")
    assert (changes.removed, changes.lost, changes.rivals) == ([1], {}, [(1, 1)])
    assert not match("B:3", "C:4").removed
