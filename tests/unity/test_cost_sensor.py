import math

import pytest

from mlagents_transfer.experience.outliers import NEVER_SANE
from mlagents_transfer.transfer.matching.teacher_sensors import split_sensors
from tests.unity.layouts import sensors_of


def test_each_decision_reports_the_sound_costs_since_the_last_and_a_bad_one_gets_one_message(scenario):
    found = scenario("Costs", "a trainer")
    sent = split_sensors(sensors_of(found["sensors"]), None)
    assert sent.cost_names == ["Cost/Wall hits"] and [each.name for each in sent.sensors] == ["VectorSensor_size1"]
    seen = [each for (each,) in found["seen"]]
    assert seen[:3] + seen[5:] == [0, 1.5, 2, 0] and all(NEVER_SANE < each < math.inf for each in seen[3:5])
    assert ["was given -1" in each and "0 or more" in each for each in found["errors"]] == [True]


@pytest.mark.parametrize("situation", ["no trainer", "unticked", "HeuristicOnly", "InferenceOnly"])
def test_otherwise_the_agent_has_the_exports_sensors_alone(scenario, situation):
    assert [each["name"] for each in scenario("Costs", situation)["sensors"]] == ["VectorSensor_size1"]
