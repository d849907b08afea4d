"""The games that nobody here wrote, and the rules that make any game endless or pay late."""

import numpy as np
import pytest

from mlagents_transfer.errors import Refusal
from mlagents_transfer.player.games.doom import SCENARIOS
from mlagents_transfer.player.world import Rules, World
from mlagents_transfer.spec import Actions
from tests.player.test_gym import step


def outcomes(game, rules, steps=300):
    """One agent's rewards, and whether each step ended its episode."""
    world, found = World(game, agents=1, rules=rules), []
    for _ in range(steps):
        (reward,), (over,), _ = step(world)
        found.append((reward, over))
        world.reset(world.everyone[[over]])
    rewards, ends = np.array(found).T
    return rewards, ends.astype(bool)


@pytest.mark.parametrize(
    ("name", "actions"),
    [("Ant-v5", Actions(8, ())), ("LunarLander-v3", Actions(0, (4,))), ("BipedalWalker-v3", Actions(4, ()))],
)
def test_mujoco_and_box2d_play(name, actions):
    world = World(f"gym:{name}", "state,poses", agents=2)
    assert world.spec.actions == actions and step(world, 1)[0].all()


@pytest.mark.parametrize("game", ["pole", "gym:LunarLander-v3"])
def test_an_endless_game_pays_as_usual_and_never_ends(game):
    (usual, ends), (rewards, endless) = outcomes(game, Rules()), outcomes(game, Rules(endless=True))
    assert ends.any() and not endless.any() and np.array_equal(rewards, usual)


@pytest.mark.parametrize("game", ["pole", "gym:LunarLander-v3"])
def test_a_game_that_pays_at_the_end_pays_the_same_in_all(game):
    (usual, ends), (rewards, _) = outcomes(game, Rules()), outcomes(game, Rules(pays_at_end=True))
    assert ends.any() and not rewards[~ends].any()
    np.testing.assert_allclose(rewards.cumsum()[ends], usual.cumsum()[ends])


def test_max_step_zero_means_no_limit():
    assert outcomes("collector", Rules(), 1000)[1].any() and not outcomes("collector", Rules(max_step=0), 1000)[1].any()


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_doom_has_variables_and_a_camera_and_leaves_no_file(scenario, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    world = World(f"doom:{scenario}", "state,screen:side=30", agents=1)
    before = [each.copy() for each in world.observations]
    for _ in range(5):
        step(world)
    assert {sensor.shape for sensor in world.spec.sensors} == {(11,), (3, 30, 40)}
    assert not np.array_equal(before[0], world.observations[0]) and not list(tmp_path.iterdir())


def test_an_unknown_scenario_is_refused_with_the_nearest():
    with pytest.raises(Refusal, match="basic"):
        World("doom:basics")
