"""How often the guard and kickstarting err, on simulated play whose skill is known."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings

from mlagents_transfer.transfer.guarding.guard import Outcome
from mlagents_transfer.transfer.kickstart import CAUGHT_UP
from tests.streams import CORNERS, GOOD, USELESS, Game
from tests.transfer.matching.test_random_edits import ANY_EDIT, check_edit
from tests.transfer.test_simulated_games import guarded, kickstarted

GAMES = [*CORNERS, *(Game.drawn(np.random.default_rng(seed)) for seed in range(92))]


@pytest.mark.parametrize("factor", [1, 1.8, None], ids=["as recorded", "a harder game", "no record"])
def test_a_good_source_is_dropped_in_at_most_one_stream_of_a_hundred(factor):
    remedies = [guarded(game, GOOD, factor and game.record(factor), seed) for seed, game in enumerate(GAMES)]
    assert Outcome.LOST not in remedies[: len(CORNERS)]
    assert remedies.count(Outcome.LOST) <= len(GAMES) / 100


def test_a_useless_source_is_dropped_in_nine_streams_of_ten():
    remedies = Counter(guarded(game, USELESS, game.record(), seed) for seed, game in enumerate(GAMES))
    assert remedies[Outcome.LOST] >= 0.9 * len(GAMES)


def test_a_useless_student_passes_for_its_teacher_in_at_most_one_stream_of_twenty():
    passed = [(kickstarted(game, USELESS, seed).share or 0) >= CAUGHT_UP for seed, game in enumerate(GAMES)]
    assert sum(passed) <= len(GAMES) / 20


@settings(max_examples=120)
@given(*ANY_EDIT)
def test_no_edit_is_ever_a_silent_mismatch(edit, order, trainer, seed):
    check_edit(edit, order, trainer, seed)
