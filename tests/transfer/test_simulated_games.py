"""The guard and kickstarting, on simulated play whose skill is known. benchmarks/learning counts their errors."""

import pytest

from mlagents_transfer.scoring import budgets
from mlagents_transfer.scoring.evaluator import Evaluator
from mlagents_transfer.transfer.guarding.guard import Guard, Outcome
from mlagents_transfer.transfer.kickstart import Kickstart
from tests.streams import CORNERS, GOOD, USELESS, Game, played


def guarded(game, skill, record, seed):
    guard = Guard(evaluator := Evaluator(), None, record)
    for _ in played(game, skill, seed, evaluator, lambda: guard.play_off.shares):
        if (verdict := guard.verdict()) and verdict.outcome != Outcome.WAIT:
            return verdict.outcome


def kickstarted(game, skill, seed, holds=False, watch=lambda kickstart, evaluator: None):
    (kickstart := Kickstart(holds)).begin(evaluator := Evaluator(), goes_by_score=True)
    for steps in played(game, skill, seed, evaluator, lambda: kickstart.play_off.shares):
        kickstart.note_steps(steps)
        kickstart.compare_scores()
        watch(kickstart, evaluator)
        if kickstart.is_over:
            return kickstart


@pytest.mark.parametrize("game", CORNERS, ids=str)
def test_in_the_hardest_games_a_good_source_is_kept(game):
    assert guarded(game, GOOD, game.record(), CORNERS.index(game)) == Outcome.SKILLED


def test_a_useless_source_is_dropped():
    game = Game(12, 100, "dense")
    assert guarded(game, USELESS, game.record(), 0) == Outcome.LOST


@pytest.mark.parametrize("game", [Game(12, 100, "dense"), Game(64, 500, "end"), Game(1, 50, "sparse")], ids=str)
def test_a_good_student_is_let_go_soon_and_a_useless_one_at_the_deadline(game):
    good, useless = (kickstarted(game, skill, 0) for skill in (GOOD, USELESS))
    assert not good.weight and useless.weight > 0.3
    assert good.steps < useless.steps >= 5 * budgets.KICKSTART.steps(game.agents)
