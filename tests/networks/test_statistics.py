"""The one mechanism behind every normalisation."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mlagents_transfer.networks.statistics import RunningStatistics


def noise(rows, seed=0):
    return np.random.default_rng(seed).normal(size=(rows, 1)).astype(np.float32)


def moments_after(rows, at_once=16):
    statistics = RunningStatistics(rows.shape[1])
    for first in range(0, len(rows), at_once):
        statistics.record(rows[first : first + at_once])
    return np.concatenate(statistics.moments())


@given(at_once=st.integers(1, 300), mean=st.floats(-1e4, 1e4), spread=st.floats(0.1, 1e6))
def test_it_finds_the_mean_and_the_spread_however_rows_arrive(at_once, mean, spread):
    assert moments_after(mean + spread * noise(3000), at_once) == pytest.approx([mean, spread], abs=0.1 * spread)


@given(place=st.integers(0, 999), size=st.floats(-1e15, 1e15), spread=st.sampled_from([1e-4, 1, 1e4]))
def test_no_single_value_moves_it_far(place, size, spread):
    clean = spread * noise(1000)
    spoilt = np.where(np.arange(1000)[:, None] == place, np.float32(size), clean)
    assert moments_after(spoilt) == pytest.approx(moments_after(clean), abs=0.4 * spread)


@pytest.mark.parametrize("every", [20, 500])
def test_an_outlier_that_comes_again_and_again_stays_out(every):
    rows = noise(20_000)
    rows[::every] = 1e6
    assert moments_after(rows) == pytest.approx([0, 1], abs=0.05)


@pytest.mark.parametrize(("start", "later"), [(0, 1e6), (1e6, 0)])
def test_a_wrong_start_is_wholly_forgotten(start, later):
    rows = 5 * noise(2000) + np.float32(later)
    rows[:500] = start
    assert moments_after(rows) == pytest.approx([later, 5], abs=0.5)


def test_the_variety_that_an_unskilled_agent_saw_is_remembered():
    rows = noise(8000) * np.where(np.arange(8000) < 2000, 10, 1)[:, None]
    assert moments_after(rows)[1] == pytest.approx(rows.std(), rel=0.02)


def test_a_game_that_has_changed_is_followed_in_a_long_run():
    assert moments_after(noise(4_000_000) + (np.arange(4_000_000) > 1e6)[:, None], 2048)[0] > 0.95


def test_a_flag_that_is_seldom_raised_counts():
    rows = (np.arange(20_000)[:, None] % 100 == 0).astype(np.float32)
    assert moments_after(rows) == pytest.approx([0.01, 0.1], rel=0.15)


def test_what_has_counted_goes_on_counting_when_it_becomes_rare():
    jumps = np.concatenate([np.arange(2000) % 3 == 0, np.arange(30_000) % 25 == 0])[:, None]
    assert moments_after(1e-6 * noise(len(jumps)) + jumps) == pytest.approx([jumps.mean(), jumps.std()], rel=0.05)


@given(st.floats(-1e9, 1e9, width=32))
def test_a_constant_has_no_spread_at_all(value):
    assert moments_after(np.full((300, 1), value, np.float32)).tolist() == [value, 0]


def test_each_column_is_judged_alone():
    calm, wild = noise(2000), 1e6 * noise(2000, 1) ** 9
    assert moments_after(np.hstack([calm, wild]))[::2] == pytest.approx(moments_after(calm))
