from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mlagents_transfer.experience.chunk import Actor
from mlagents_transfer.scoring.budgets import MOST_RIVAL_AGENTS, Budget, Limit
from mlagents_transfer.scoring.estimate import Answer, Estimate
from mlagents_transfer.scoring.evaluator import Evaluator
from mlagents_transfer.scoring.play_off import PlayOff
from mlagents_transfer.scoring.turns import ENDLESS_TURN, Turns
from tests.streams import GOOD, USELESS, Game, played

POLICY, TEACHER, PROBE = Actor.POLICY, Actor.TEACHER, Actor.PROBE


def names(agents):
    return [str(agent) for agent in range(agents)]


@pytest.mark.parametrize(("agents", "episode"), [(1, 30), (1, None), (12, 100), (40, None)])
@pytest.mark.parametrize("shares", [{TEACHER: 0.25, PROBE: 0.5}, {PROBE: 0.05}])
def test_each_player_gets_its_share_in_whole_turns(agents, episode, shares):
    turns, steps, before = Turns(), Counter(), None
    for step in range(200 * episode if episode else 10 * ENDLESS_TURN):
        if episode and step % episode == 0:
            for name in names(agents):
                turns.end(name)
        now = turns.choose(names(agents), shares, is_endless=not episode).tolist()
        assert now == before or step % (episode or ENDLESS_TURN) == 0
        steps.update(before := now)
    assert {each: steps[each] / steps.total() for each in shares} == pytest.approx(
        shares, abs=0.1 if not episode else 0.04
    )


def test_a_new_rival_waits_for_an_episodes_start_and_one_that_leaves_does_so_at_once():
    turns = Turns()
    turns.choose(names(4), {})
    assert set(turns.choose(names(4), {PROBE: 0.5})) == {POLICY}
    turns.end("2")
    assert turns.choose(names(4), {PROBE: 0.5}).tolist() == [POLICY, POLICY, PROBE, POLICY]
    assert set(turns.choose(names(4), {})) == {POLICY}


def test_players_that_leave_the_policy_nothing_take_over_at_once():
    turns = Turns()
    turns.choose(names(4), {})
    assert Counter(turns.choose(names(4), {TEACHER: 0.5, PROBE: 0.5}).tolist()) == {TEACHER: 2, PROBE: 2}


def test_team_mates_take_their_turn_as_one():
    a, b, also_a, also_b = Turns().choose(["a", "b", "a", "b"], {PROBE: 0.5})
    assert a == also_a != b == also_b


@pytest.mark.parametrize("game", [Game(200, 300, "dense"), Game(1, 40, "end"), Game(8, None, "dense")], ids=str)
def test_several_rivals_play_until_their_limits_and_are_told_apart(game):
    play_off = PlayOff(evaluator := Evaluator(), Budget(16, 100))
    for rival in (TEACHER, PROBE):
        play_off.invite(rival, 0.3, Limit(100, 10**6))
    for _ in played(game, (GOOD + USELESS) / 2, 0, evaluator, lambda: play_off.shares):
        assert all(share * game.agents <= MOST_RIVAL_AGENTS for share in play_off.shares.values())
        if play_off.is_look_due() and not play_off.shares:
            break
    assert [play_off.compare(rival).answer() for rival in (TEACHER, PROBE)] == [Answer.WORSE, Answer.BETTER]


@given(st.floats(-5, 5), st.floats(0.01, 2), st.floats(0, 2))
def test_a_tolerance_only_ever_turns_not_known_into_the_side_that_the_estimate_is_on(value, error, tolerance):
    estimate = Estimate(value, error)
    assert estimate.side_of(0, 0) == estimate.against(0)
    side = Answer.BETTER if value >= 0 else Answer.WORSE
    assert estimate.side_of(0, tolerance) in {side, estimate.against(0)}
    assert estimate.side_of(0, 3 * error) == side
