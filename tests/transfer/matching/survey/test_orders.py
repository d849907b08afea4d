import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mlagents_transfer.transfer.matching.survey import orders
from mlagents_transfer.transfer.matching.survey.orders import EDIT, REPLACED, aligned, nearby_orders


def cheapest(table):
    return aligned(lambda was, now: table[was, now], *map(np.arange, table.shape))


def saving(pairs, table):
    return sum(2 * EDIT - table[was, now] for now, was in pairs.items())


@given(st.integers(1, 5), st.integers(1, 5), st.integers(0, 1000))
def test_no_other_insertions_and_removals_are_cheaper(old, new, seed):
    table = np.random.default_rng(seed).exponential(1.5, (old, new)).clip(max=REPLACED)
    every = [
        saving(dict(zip(news, olds)), table)
        for count in range(min(old, new) + 1)
        for olds, news in itertools.product(*(itertools.combinations(range(size), count) for size in (old, new)))
    ]
    pairs = cheapest(table)
    assert saving(pairs, table) == pytest.approx(max(every))
    assert [pairs[now] for now in sorted(pairs)] == sorted(set(pairs.values()))


def test_a_replaced_column_keeps_its_place():
    assert cheapest(np.where(np.eye(3), [0.1, REPLACED, 1], REPLACED)) == {0: 0, 1: 1, 2: 2}


def pairs_looked_at(olds, seed, inserted, removed):
    """Also checks that every true pair is found."""
    rng, looks = np.random.default_rng(seed), []
    origins = np.delete(np.arange(olds), rng.choice(olds, removed, replace=False))
    origins = np.insert(origins, rng.integers(len(origins) + 1, size=inserted), -1)

    def costs(was, now):
        looks.append(len(now))
        return REPLACED * (origins[now] != was)

    found = aligned(costs, np.arange(olds), np.arange(len(origins)))
    assert found.items() >= {(now, was) for now, was in enumerate(origins.tolist()) if was >= 0}
    return sum(looks)


@given(st.integers(0, 1000), st.integers(0, 12), st.integers(0, 12))
def test_a_narrow_band_finds_every_true_pair(seed, inserted, removed):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(orders, "DRIFT", min(inserted, removed) + 1)
        pairs_looked_at(40, seed, inserted, removed)


def test_twice_the_columns_take_about_twice_the_pairs():
    assert pairs_looked_at(4000, 0, 20, 0) < 2.1 * pairs_looked_at(2000, 0, 20, 0) < 2000**2 / 2


@given(st.permutations([0, 1, 3, 4, None, None]))
def test_no_nearby_order_takes_an_old_one_twice(origins):
    for order in nearby_orders(tuple(origins), range(5)):
        kept = [was for was in order if was is not None]
        assert len(order) == len(origins) and len(set(kept)) == len(kept)
