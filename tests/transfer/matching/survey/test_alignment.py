import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mlagents_transfer.transfer.matching.survey import alignment
from mlagents_transfer.transfer.matching.survey.alignment import SLACK, align, cost_of, unlike_columns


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


def test_a_replaced_column_keeps_its_place_and_is_named():
    costs = np.where(np.eye(3), [0.1, 5, 1], 9)
    found = align(costs, np.ones(3, bool))
    assert found.origins == [0, 1, 2] and unlike_columns(found.origins, costs) == [1]


class Counted:
    """Each old column is like one new column alone."""

    def __init__(self, origins, olds):
        self._origins, self.shape, self.pairs = (
            np.array([-1 if n is None else n for n in origins]),
            (olds, len(origins)),
            0,
        )

    def __getitem__(self, pairs):
        was, now = pairs
        self.pairs += np.broadcast(was, now).size
        return 9.0 * (self._origins[now] != was)


def edited(olds, seed, inserted, removed):
    rng = np.random.default_rng(seed)
    origins = np.delete(np.arange(olds), rng.choice(olds, removed, replace=False)).tolist()
    for _ in range(inserted):
        origins.insert(rng.integers(len(origins) + 1), None)
    return origins


@given(st.integers(0, 1000), st.integers(0, 12), st.integers(0, 12))
def test_a_narrow_band_finds_what_the_whole_table_does(seed, inserted, removed):
    costs = Counted(edited(40, seed, inserted, removed), 40)
    whole = align(costs, np.ones(40, bool))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(alignment, "LEAST_DRIFT", min(inserted, removed) + 1)
        patch.setattr(alignment, "DRIFT_TIMES_COLUMNS", 0)
        banded = align(costs, np.ones(40, bool))
    assert (banded.cost, banded.lead) == pytest.approx((whole.cost, whole.lead))
    assert banded.origins == whole.origins or whole.lead < 0.01


def test_twice_the_columns_take_twice_the_pairs():
    counts = []
    for olds in (2000, 4000):
        costs = Counted(origins := edited(olds, 0, 20, 0), olds)
        assert align(costs, np.ones(olds, bool)).origins == origins
        counts.append(costs.pairs)
    assert counts[1] <= 2 * counts[0] < 2000**2 / 2
