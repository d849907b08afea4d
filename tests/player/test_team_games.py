import numpy as np
import pytest
from mlagents_envs.base_env import ActionTuple

from mlagents_transfer.errors import Refusal
from mlagents_transfer.player.players import player_for
from mlagents_transfer.player.world import Rules, World
from tests.host import connect

STAY, RIGHT = 0, 4


@pytest.mark.parametrize(("second", "moved"), [((0, 0.2), 0.2), ((0, 0.9), 0)])
def test_only_two_can_push_the_block(second, moved):
    world = World("push", agents=2)
    world.game.places[0], world.game.things[0] = [(-0.2, 0), second], [(0, 0), (0.75, 0)]
    reward, _, _ = world.step(world.everyone, np.array([[1.0, 0], [1, 0]]), np.zeros((2, 0), int))
    assert world.game.things[0, 0].tolist() == [moved, 0]
    np.testing.assert_allclose(reward - world.game.own_reward, moved / 2, atol=1e-9)


def test_one_must_die_for_the_others_to_escape_and_is_not_paid_on_the_wire():
    world = World("escape", agents=3)
    game, team = connect(player_for([world], 0)), "Escape?team=0"
    game.reset()
    world.game.places[0], world.game.things[0] = [(0.8, 0), (0, -0.8), (-0.9, 0)], [(-0.1, 0), (0.8, 0)]
    ends = []
    while len(ends) < 3:
        asking, ended = game.get_steps(team)
        ends += [(*each, world.game.age[0]) for each in zip(ended.agent_id, ended.group_id, ended.group_reward)]
        if len(asking):
            game.set_actions(team, ActionTuple(discrete=np.where(asking.agent_id == 2, RIGHT, STAY)[:, None]))
        game.step()
    assert [each[:3] for each in ends] == [(2, 1, 0), (0, 1, 1), (1, 1, 1)] and ends[0][3] == 2


def test_both_football_teams_see_and_play_the_same_game():
    world = World("football", "state,extra_after,camera", 4, is_duel=True)
    world.game.places[0, 2:], world.game.things[0, 0] = -world.game.places[0, :2], 0
    for _ in range(2):
        world.step(world.everyone, np.zeros((4, 0)), np.array([[1, 2], [2, 0]] * 2))
    for seen in world.observations:
        np.testing.assert_allclose(seen[:2], seen[2:], atol=1e-6)
    world.game.things[0, 0], world.game.velocity[0], world.game.places[0] = (0.94, 0), (0.1, 0), 0
    reward, over, _ = world.step(world.everyone, np.zeros((4, 0)), np.zeros((4, 2), int))
    assert np.rint(reward).tolist() == [1, 1, -1, -1] and over.all()


@pytest.mark.parametrize("game", ["push", "escape", "football"])
def test_the_team_size_changes_the_groups_and_not_the_sensors(game):
    small, large = (World(game, agents=9, team_size=size) for size in (2, 4))
    (connection := connect(player_for([large], 0))).reset()
    asking, _ = connection.get_steps(f"{large.game.behavior}?team=0")
    assert small.spec == large.spec and list(asking.group_id) == [1] * 4 + [2] * 4 + [3] * 4


@pytest.mark.parametrize(
    ("game", "options", "message"),
    [
        ("escape", {"team_size": 1}, "Give 2 to 100"),
        ("grid", {"team_size": 2}, "has no teams"),
        ("push", {"is_duel": True}, "has no opponent"),
        ("push", {"rules": Rules(endless=True)}, "takes none of"),
    ],
)
def test_what_a_game_cannot_do_is_refused(game, options, message):
    with pytest.raises(Refusal, match=message):
        player_for([World(game, **options)], 0)
