"""The gate of `evaluate --baseline`, on simulated scores."""

from collections import Counter

import numpy as np
import pytest

from mlagents_transfer.cli.evaluate.evaluation import MOST_ROUNDS
from mlagents_transfer.scoring.estimate import Answer
from mlagents_transfer.scoring.gate import gate

GAMES = {  # Each gives the scores of a model that has this share of the baseline's.
    "steady": lambda rng, share, count: rng.normal(share, 0.05, count),
    "varying by half": lambda rng, share, count: rng.normal(share, 0.5, count),
    "won or lost": lambda rng, share, count: 1.0 * (rng.random(count) < 0.8 * share),
    "solved but for rare failures": lambda rng, share, count: 100.0 * (rng.random(count) < share),
    "costs": lambda rng, share, count: -rng.gamma(4, 50 * (2 - share), count),
}


def answer_for(game, share, rng):
    scores, baseline = [], []
    for _ in range(MOST_ROUNDS):
        scores += GAMES[game](rng, share, 50).tolist()
        baseline += GAMES[game](rng, 1.0, 50).tolist()
        if (answer := gate(scores, baseline, 0.1 * abs(np.mean(baseline)))) != Answer.UNKNOWN:
            break
    return answer


@pytest.mark.parametrize("game", GAMES)
@pytest.mark.parametrize(("share", "right"), [(1.0, Answer.BETTER), (0.9, Answer.WORSE)])
def test_it_passes_an_equal_model_and_fails_one_that_is_a_tenth_worse_19_times_in_20(game, share, right):
    rng = np.random.default_rng(0)
    assert Counter(answer_for(game, share, rng) for _ in range(200))[right] >= 190


def test_a_wide_gap_is_told_even_without_a_tolerance():
    low, high = np.random.default_rng(0).normal([[0], [3]], 1, (2, 50))
    assert (gate(high, low, 0), gate(low, high, 0), gate(low, low, 0)) == (Answer.BETTER, Answer.WORSE, Answer.UNKNOWN)


def test_scores_that_never_vary_need_two_episodes():
    assert (gate([1], [1], 0.1), gate([1, 1], [1, 1], 0.1)) == (Answer.UNKNOWN, Answer.BETTER)
