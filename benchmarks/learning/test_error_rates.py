"""How often the guard and the hand-over err, on simulated play whose skill is known."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings

from mlagents_transfer.transfer.guarding.guard import Outcome
from tests.builders import graph_for
from tests.scoring.test_evaluator import CORNERS, guarded, taught
from tests.streams import GOOD, USELESS, Game
from tests.transfer.matching.test_random_edits import ANY_EDIT, check_edit

GAMES = [*CORNERS, *(Game.drawn(np.random.default_rng(seed)) for seed in range(92))]


@pytest.mark.parametrize("factor", [1, 1.8, None], ids=["as recorded", "a harder game", "no record"])
def test_a_good_source_is_dropped_in_at_most_one_stream_of_a_hundred(factor):
    graph = graph_for()
    remedies = [guarded(graph, game, GOOD, factor and game.record(factor), seed) for seed, game in enumerate(GAMES)]
    assert set(remedies[: len(CORNERS)]) == {Outcome.KEEP}
    assert remedies.count(Outcome.LOST) <= len(GAMES) / 100


def test_a_useless_source_is_dropped_in_nine_streams_of_ten():
    graph = graph_for()
    remedies = Counter(guarded(graph, game, USELESS, game.record(), seed) for seed, game in enumerate(GAMES))
    assert remedies[Outcome.LOST] >= 0.9 * len(GAMES)


@pytest.mark.parametrize("knows_of_endings", [True, False])
def test_a_useless_student_passes_in_at_most_one_stream_of_a_hundred(knows_of_endings):
    ends = [knows_of_endings and game.length is not None for game in GAMES]
    passed = [taught(game, USELESS, seed, ends[seed])[0].has_passed for seed, game in enumerate(GAMES)]
    assert sum(passed) <= len(GAMES) / 100


@settings(max_examples=120)
@given(*ANY_EDIT)
def test_no_edit_is_ever_a_silent_mismatch(edit, order, trainer, seed):
    check_edit(edit, order, trainer, seed)
