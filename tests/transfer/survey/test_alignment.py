import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mlagents_transfer.transfer.survey.alignment import SLACK, align, cost_of


def every_reading(old, new):
    for count in range(min(old, new) + 1):
        for olds, news in itertools.product(*(itertools.combinations(range(size), count) for size in (old, new))):
            yield [dict(zip(news, olds)).get(now) for now in range(new)]


@given(st.integers(1, 5), st.integers(1, 5), st.integers(0, 1000))
def test_it_finds_the_cheapest_reading_and_its_lead(old, new, seed):
    costs = np.random.default_rng(seed).exponential(1.5, (old, new))
    best, second = sorted(cost_of(origins, costs) for origins in every_reading(old, new))[:2]
    found = align(costs, np.ones(old, bool))
    assert found.cost == pytest.approx(best) == cost_of(found.origins, costs)
    assert found.lead == pytest.approx(min(second - best, SLACK))


def test_where_a_column_goes_that_never_varied_leaves_no_doubt():
    costs = np.array([[0, 9, 9], [9, 0, 0]])
    assert align(costs, np.array([True, True])).lead == 0 and align(costs, np.array([True, False])).lead == SLACK


def test_the_whole_decides_between_equal_pairs():
    found = align(np.zeros((1, 3)), np.ones(1, bool), lambda origins: float(origins[1] is None))
    assert found.origins == [None, 0, None] and found.lead == 1
