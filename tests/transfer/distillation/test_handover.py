import json
from collections import Counter

import pytest

from mlagents_transfer.experience.chunk import Actor
from mlagents_transfer.scoring.evaluator import Evaluator
from mlagents_transfer.scoring.turns import LONGEST_TURN, SHOWING_SHARES, TRYING_SHARES, Turns
from mlagents_transfer.transfer.distillation.handover import DONE, SHOWING, TRYING, HandOver
from tests.streams import chunk


def play(error, student, teacher=1.0, steps=60_000, handover=None, finished=True):
    """`error` and `student`, the reward of a step, depend on the step. Gives the step at which each phase began."""
    handover, began, evaluator = handover or HandOver(episodes_end=True), {}, Evaluator()
    while handover.steps < steps and DONE not in began:
        began.setdefault(handover.phase, number := handover.steps)
        evaluator.observe(chunk(number, [teacher] * 20, ended=finished, actor=Actor.TEACHER))
        for more in (1, 2) if handover.phase != SHOWING else ():
            evaluator.observe(chunk(number + more, [student(handover.steps)] * 20, ended=finished))
        handover.advance(100, error(handover.steps), evaluator)
    return began, handover


@pytest.mark.parametrize("teacher", [1.0, -1.0])
def test_a_quick_student_is_let_go_soon_whatever_the_rewards_sign(teacher):
    began, handover = play(lambda step: 0.02, lambda step: teacher, teacher)
    assert began[TRYING] < 500 and began[DONE] < 3000 and handover.is_skilled


def test_a_slow_student_is_taught_for_as_long_as_it_gains():
    began, handover = play(lambda step: 0.9 * 0.5 ** (step / 1000), lambda step: min(step / 30_000, 1))
    assert began[TRYING] > 800 and 28_500 < began[DONE] < 40_000 and handover.is_skilled


@pytest.mark.parametrize("error", [0.01, 0.9])
@pytest.mark.parametrize(("student", "teacher"), [(0.5, 1.0), (-2.0, -1.0)])
def test_a_student_that_is_stuck_is_let_go(error, student, teacher):
    began, handover = play(lambda step: error, lambda step: student, teacher)
    assert 6000 < began[DONE] < 12_000 and not handover.is_skilled


def test_no_verdict_comes_before_the_lessons_hold_whole_episodes():
    assert DONE not in play(lambda step: 0.0, lambda step: 1.0, steps=15_000, finished=False)[0]


def test_a_round_in_which_neither_scores_is_no_pass():
    began, handover = play(lambda step: 0.2, lambda step: 0.0, teacher=0.0)
    assert DONE in began and handover.standing is None and not handover.has_passed


def test_a_hand_over_is_restored_whole():
    first, second = play(lambda step: 0.4 * 0.5 ** (step / 2000), lambda step: step / 9000, steps=5100)[1], HandOver()
    second.restore(json.loads(json.dumps(first.state())))
    assert first == second and first.phase == TRYING


@pytest.mark.parametrize(("agents", "episode"), [(1, 30), (1, None), (12, 100), (40, None)])
def test_each_player_gets_its_share_in_whole_turns(agents, episode):
    turns, names, played = Turns(), [str(each) for each in range(agents)], Counter()
    assert turns.choose(names, SHOWING_SHARES)[0] == Actor.TEACHER
    before = None
    for step in range(1, 20 * (episode or LONGEST_TURN)):
        if episode and step % episode == 0:
            for name in names:
                turns.end(name)
        now = turns.choose(names, TRYING_SHARES).tolist()
        assert now == before or step == 1 or step % (episode or LONGEST_TURN) == 0
        played.update(before := now)
    assert {actor: count / played.total() for actor, count in played.items()} == pytest.approx(TRYING_SHARES, abs=0.06)


def test_a_student_that_scores_well_in_a_way_of_its_own_does_not_count_as_a_copy():
    began, handover = play(lambda step: 0.6, lambda step: 1.0)
    assert DONE in began and not handover.is_skilled


def test_lucky_rounds_do_not_keep_a_student_that_cannot_see_at_school():
    began, _ = play(lambda step: 0.7 - step / 200_000, lambda step: step / 30_000)
    assert began[DONE] < 8000
