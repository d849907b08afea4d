import logging

import numpy as np
import pytest

from mlagents_transfer.spec import Sensor
from mlagents_transfer.transfer.matching.column_check import ColumnCheck
from mlagents_transfer.transfer.matching.sensors import match_sensors
from tests.builders import graph_for

OLD = Sensor("Old", (3,))


def rows(count, spread=1.0):
    """A number, a flag and a constant."""
    rng = np.random.default_rng(count)
    return np.column_stack([rng.normal(0, spread, count), rng.integers(2, size=count), np.ones(count)])


def conclude(name, observed, caplog, in_source=2000):
    caplog.set_level(logging.INFO)
    source = graph_for(sensors=[OLD]).encoder
    source.record([rows(in_source)])
    check = ColumnCheck(source, match_sensors([OLD], [Sensor(name, (3,))]))
    check.recording.observe([observed])
    check.conclude()
    return caplog.text


def test_narrower_play_fits(caplog):
    assert "fit the old model's" in conclude("Renamed", rows(500, spread=0.01), caplog)


def test_a_counter_that_runs_a_little_further_than_it_ever_did_fits(caplog):
    beyond = rows(500, spread=0.01) + [1.2 * rows(2000)[:, 0].max(), 0, 0]
    assert "fit the old model's" in conclude("Renamed", beyond, caplog)


@pytest.mark.parametrize(("observed", "column"), [(rows(500, spread=50), 0), (rows(500) * [1, 0.5, 1], 1)])
def test_a_value_beyond_its_old_range_gets_a_warning(caplog, observed, column):
    assert f"the columns {column} are far from the old range" in conclude("Old", observed, caplog)


def test_a_constant_that_comes_alive_is_new_and_no_mismatch(caplog):
    printed = conclude("Renamed", rows(500) * [1, 1, 9], caplog)
    assert "values 2 never varied" in printed and "fit the old model's" in printed


def test_a_source_too_short_to_check_against_says_so(caplog):
    assert "too few observations" in conclude("Renamed", rows(500, spread=50), caplog, in_source=20)
