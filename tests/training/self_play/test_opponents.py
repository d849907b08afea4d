from collections import Counter

import numpy as np
import pytest

from mlagents_transfer.training.self_play import opponents
from mlagents_transfer.training.self_play.opponents import Opponent, Pool


def pool_of(is_prioritized, *wins_in_98):
    pool = Pool(3, is_prioritized, np.random.default_rng(0))
    pool.snapshots.extend(Opponent(None, 1200, 98, wins) for wins in wins_in_98)
    return pool


@pytest.mark.parametrize(("is_prioritized", "shares"), [(True, [1 / 21, 4 / 21, 16 / 21]), (False, [1 / 3] * 3)])
def test_an_opponent_that_wins_twice_as_often_is_drawn_four_times_as_often(monkeypatch, is_prioritized, shares):
    monkeypatch.setattr(opponents, "RESULT_MEMORY", 1.0)
    pool = pool_of(is_prioritized, 19, 39, 79)
    drawn = Counter(pool.draw() for _ in range(3000))
    assert [drawn[each] / 3000 for each in pool.snapshots] == pytest.approx(shares, abs=0.03)


def test_an_easy_opponent_is_in_time_given_another_chance():
    easy, _ = (pool := pool_of(True, 0, 49)).snapshots
    assert easy.hardness < 0.001 and easy in [pool.draw() for _ in range(80)]


def test_the_source_outlasts_the_window():
    pool = pool_of(False, 1, 2, 3, 4)
    pool.source = Opponent(None, 1500)
    assert {pool.draw() for _ in range(100)} == {pool.source, *pool.snapshots} and len(pool.snapshots) == 3
