import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mlagents_transfer.transfer.matching.survey import alignment
from mlagents_transfer.transfer.matching.survey.alignment import SLACK, alignments, cost_of


def every_reading(old, new):
    for count in range(min(old, new) + 1):
        for olds, news in itertools.product(*(itertools.combinations(range(size), count) for size in (old, new))):
            yield [dict(zip(news, olds)).get(now) for now in range(new)]


@given(st.integers(1, 5), st.integers(1, 5), st.integers(0, 1000))
def test_it_finds_the_cheapest_readings_in_their_order(old, new, seed):
    costs = np.random.default_rng(seed).exponential(1.5, (old, new))
    every = sorted(cost_of(origins, costs) for origins in every_reading(old, new))
    found = [cost_of(origins, costs) for origins in alignments(costs, np.ones(old, bool))]
    assert found == pytest.approx([each for each in every if each <= every[0] + SLACK][: alignment.MOST_CANDIDATES])


def test_where_a_column_goes_that_never_varied_makes_no_other_reading():
    costs = np.array([[0, 9, 9], [9, 0, 0]])
    readings = (alignments(costs, np.array([True, matters])) for matters in (True, False))
    assert [sum(origins[0] == 0 and 1 in origins for origins in each) for each in readings] == [2, 1]


def test_a_replaced_column_keeps_its_place():
    assert alignments(np.where(np.eye(3), [0.1, 5, 1], 9), np.ones(3, bool))[0] == [0, 1, 2]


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
    whole = alignments(costs, np.ones(40, bool))[0]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(alignment, "LEAST_DRIFT", min(inserted, removed) + 1)
        patch.setattr(alignment, "DRIFT_TIMES_COLUMNS", 0)
        banded = alignments(costs, np.ones(40, bool))[0]
    assert cost_of(banded, costs) == pytest.approx(cost_of(whole, costs))


def test_twice_the_columns_take_twice_the_pairs():
    counts = []
    for olds in (2000, 4000):
        costs = Counted(origins := edited(olds, 0, 20, 0), olds)
        assert alignments(costs, np.ones(olds, bool))[0] == origins
        counts.append(costs.pairs)
    assert counts[1] <= 2 * counts[0] < 2000**2 / 2
