"""Scores that can be worked out by hand."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mlagents_transfer.experience.chunk import Actor
from mlagents_transfer.experience.rollout import Rollout
from mlagents_transfer.scoring.estimate import Answer
from mlagents_transfer.scoring.evaluator import Evaluator, compare
from mlagents_transfer.scoring.play import Play
from mlagents_transfer.scoring.score import Basis, Score
from tests.builders import chunk_for, graph_for
from tests.streams import chunk


def evaluated(*chunks):
    evaluator = Evaluator()
    for each in chunks:
        evaluator.observe(each)
    return evaluator


@given(st.lists(st.lists(st.integers(-5, 5), min_size=1, max_size=6), min_size=4, max_size=12))
def test_whole_episodes_score_their_mean_with_its_standard_error(episodes):
    table = evaluated(*(chunk(*each) for each in enumerate(episodes))).play(Actor.POLICY).life_table
    scores = np.array([sum(each) for each in episodes])
    wanted = scores.mean(), scores.std(ddof=1) / len(scores) ** 0.5, len(scores), 0
    assert (table.score, table.error, table.episodes, table.unfinished) == pytest.approx(wanted, abs=1e-6)


def test_the_episodes_that_end_first_do_not_pass_for_the_score():
    failures = [chunk(number, [-1]) for number in range(10)]
    going_on = [chunk(number, [0] * 5, ended=False) for number in range(10, 40)]
    evaluator = evaluated(*failures, *going_on)
    assert not evaluator.current(Actor.POLICY).is_whole
    for number in range(10, 15):  # five of the thirty go on to win, and stand for the rest
        evaluator.observe(chunk(number, [0, 1], start=5))
    score = evaluator.current(Actor.POLICY)
    assert score.basis == Basis.EPISODES and score.value == pytest.approx(0.75 - 0.25)


def test_long_episodes_that_are_still_running_give_the_current_score():
    """The short episodes of the untrained agent are the only ones that have ended."""
    falls = [chunk(number, [0.1] * 9 + [-1]) for number in range(300)]
    balancing = [chunk(300 + agent, [0.1] * 10, age, ended=False) for age in range(0, 600, 10) for agent in range(12)]
    (evaluator := evaluated(*falls, *balancing)).note_agents(12)
    score = evaluator.current(Actor.POLICY)
    assert (score.is_whole, score.value, score.rate) == (False, pytest.approx(60), pytest.approx(100))
    for agent in range(12):
        evaluator.observe(chunk(300 + agent, [0.1] * 10, start=600))
    assert str(evaluator.current(Actor.POLICY)) == "61"


def test_a_collapse_is_not_hidden_by_the_long_episodes_before_it():
    good = [chunk(number, [0.1] * 10, age, ended=age == 990) for age in range(0, 1000, 10) for number in range(12)]
    (evaluator := evaluated(*good, *(chunk(number, [0.1] * 10) for number in range(12, 250)))).note_agents(12)
    assert evaluator.current(Actor.POLICY).value == pytest.approx(1)


@given(st.lists(st.lists(st.integers(-5, 5), min_size=1, max_size=6), min_size=4, max_size=12))
def test_the_current_score_of_whole_episodes_is_their_mean(episodes):
    score = evaluated(*(chunk(*each) for each in enumerate(episodes))).current(Actor.POLICY)
    assert score.is_whole and score.value == pytest.approx(np.mean([sum(each) for each in episodes]), abs=1e-6)
    assert Score.from_json(json.loads(json.dumps(score.to_json(), allow_nan=False))) == score


def test_an_episode_that_another_player_began_is_not_ones_own():
    set_up = [chunk(number, [0] * 9, ended=False, actor=Actor.TEACHER) for number in range(8)]
    evaluator = evaluated(*set_up, *(chunk(number, [1], start=9) for number in range(8)))
    assert not evaluator.play(Actor.POLICY).has_whole_episodes
    assert evaluator.play(Actor.POLICY, Actor.TEACHER).life_table.score == pytest.approx(1)


def test_unfinished_episodes_are_compared_over_the_same_stretch():
    rising = np.arange(400) / 400
    longer = evaluated(*(chunk(number, rising, ended=False) for number in range(8))).play(Actor.POLICY)
    shorter = evaluated(*(chunk(number, rising[:100], ended=False) for number in range(8))).play(Actor.POLICY)
    both = compare(longer, shorter)
    assert (both.basis, both.answer(), both.lead.value) == (Basis.STRETCH, Answer.UNKNOWN, pytest.approx(0))


def test_an_endless_game_is_scored_by_the_reward_of_a_thousand_decisions():
    steps = (chunk(0, [0.1] * 10, ended=False, start=start) for start in range(0, 5010, 10))
    score = evaluated(*steps).current(Actor.POLICY)
    assert (score.basis, score.value) == (Basis.RATE, pytest.approx(100))


def test_a_rare_fall_shows_in_the_rate_though_it_hardly_moves_the_reward_of_a_step():
    falls = evaluated(*(chunk(number, [0.1] * 999 + [-1]) for number in range(3))).play(Actor.POLICY)
    assert falls.by_rate(0).value == pytest.approx(49.45)


def test_nothing_against_nothing_is_not_known():
    play = evaluated(*(chunk(number, [0] * 10) for number in range(50))).play(Actor.POLICY)
    both = compare(play, play)
    assert both.is_tie and both.answer() == both.answer(0.5) == Answer.UNKNOWN


def test_saved_play_scores_as_it_did_live():
    spec, live, recalled = graph_for().blueprint.spec, Evaluator(), Evaluator()
    saved = Rollout(spec, 0, 1)
    for number in range(5):
        each = chunk_for(spec, 4, np.random.default_rng(number), episode=number, ended=True, terminal=np.arange(4) == 3)
        live.observe(each)
        saved.add(each)
    recalled.recall(Actor.POLICY, Play.of_saved(saved))
    assert recalled.current(Actor.POLICY) == live.current(Actor.POLICY)


def test_a_long_run_keeps_only_its_newest_play():
    evaluator = evaluated(*(chunk(number, [0] * 100) for number in range(2000)))
    assert evaluator.steps[Actor.POLICY] == 200_000 and len(evaluator.play(Actor.POLICY)) == 50_000
