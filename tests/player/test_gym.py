import subprocess
import sys

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

from mlagents_transfer.errors import Refusal
from mlagents_transfer.player.games.gym_actions import GymActions
from mlagents_transfer.player.games.perception import shrink
from mlagents_transfer.player.sensors import SENSOR_SETS
from mlagents_transfer.player.world import Rules, World
from mlagents_transfer.spec import Actions
from tests.host import tiny, train


def step(world, value=0):
    agents, actions = world.game.agents, world.spec.actions
    given = np.full((agents, actions.continuous), value, float), np.full((agents, len(actions.branches)), value)
    return world.step(world.everyone, *given)


@pytest.mark.parametrize(("name", "action"), [("Pendulum-v1", np.array([2.0], np.float32)), ("CartPole-v1", 1)])
def test_it_is_the_environment_itself(name, action):
    world, own = World(f"gym:{name}", agents=1, seed=5), gymnasium.make(name)
    own.reset(seed=int(np.random.default_rng(5).integers(2**31)))
    own.reset(), own.reset()
    while True:
        (reward,), (over,), (timed_out,) = step(world, 1)
        state, *outcome, _ = own.step(action)
        np.testing.assert_array_equal(world.observations[0][0], state)
        assert [reward, over and not timed_out, timed_out] == outcome
        if over:
            break


@pytest.mark.parametrize("name", ["Hopper-v5", "Pendulum-v1", "FrozenLake-v1"])
def test_every_sensor_serves_every_game(name):
    world = World(f"GYM:{name}", ",".join(SENSOR_SETS.keys() - {"screen"}), agents=2, rules=Rules(max_step=1))
    assert step(world)[1].all() and all(np.isfinite(each).all() for each in world.observations)


def test_the_papers_hopper_and_cartpole():
    old, new = (World("gym:Hopper-v5", sensors).observations[0] for sensors in ("state", "more_state"))
    assert new.shape == (8, 91) and np.array_equal(new[:, :11], old) and new[:, 11:].any()
    world = World("gym:CartPole-v1", "screen:side=20:grey=true:band=40-80:stack=2", agents=1)
    for _ in range(5):
        step(world)
    before, now = world.observations[0][0]
    assert now.shape == (20, 75) and now.max() == 1 and 0 < np.abs(now - before).mean() < 0.02


def test_a_screens_change_is_the_difference_of_two_frames_of_one_episode():
    screen = "screen:side=20:grey=true:band=40-80:follow=60"
    world = World("gym:CartPole-v1", f"{screen}:name=A:change=true,{screen}:name=B:stack=2", agents=2)
    change, frames = world.observations
    for _ in range(5):
        step(world)
    assert change.shape == (2, 2, 20, 45) and change.min() == 0 and change.any(axis=(2, 3)).all()
    assert np.array_equal(change[:, 0] - change[:, 1], frames[:, 1] - frames[:, 0])
    world.reset(np.array([1]))
    assert change[0].any() and not change[1].any()


def test_a_screen_follows_what_is_drawn_until_an_edge():
    def seen_at(column):
        screen = np.full((20, 200, 3), 255, np.uint8)
        screen[16] = 0  # a track, all the way across
        screen[8:16, column - 5 : column + 5] = 90
        return np.flatnonzero(shrink([screen], side=20, grey=True, follow=30)[0, 0, 10] < 1).mean() + 0.5

    assert [seen_at(column) for column in (10, 30, 77, 170, 190)] == [10, 30, 30, 30, 50]
    assert shrink([np.zeros((20, 200, 3), np.uint8)], side=1, follow=1).shape == (1, 3, 1, 1)


def test_any_space_of_actions():
    box = spaces.Box(np.array([0, -np.inf, 0], np.float32), np.array([10, np.inf, np.inf], np.float32))
    rest = spaces.Tuple([spaces.Discrete(3, start=-1), spaces.MultiDiscrete([[2, 4]]), spaces.MultiBinary(1)])
    actions = GymActions(space := spaces.Dict(move=box, rest=rest), "Game")
    action = actions.read(np.array([0.5, -0.5, -0.5]), np.array([0, 1, 3, 1]))
    assert actions.actions == Actions(3, (3, 2, 4, 2)) and action in space
    assert [each.tolist() for each in (action["move"], *action["rest"])] == [[7.5, -0.5, 0], -1, [[1, 3]], [1]]
    with pytest.raises(Refusal, match="cannot express"):
        GymActions(spaces.Text(3), "Game")


@pytest.mark.parametrize(
    ("game", "sensors", "message"),
    [
        ("gym:CartPol-v1", None, "Did you mean"),
        ("CartPole-v1", None, "gym:<id>"),
        ("grid", "screen", "Use the sensor `camera`"),
        ("gym:CartPole-v1", "screen:band=40-180", "two percentages"),
        ("gym:CartPole-v1", "screen:follow=160", "a percentage of the width"),
    ],
)
def test_a_mistake(game, sensors, message):
    with pytest.raises(Refusal, match=message):
        World(game, sensors)


def test_it_is_an_extra():
    code = "import sys; sys.modules['gymnasium'] = None; from mlagents_transfer.player.world import World; "
    code += "World('pole'); World('gym:A')"
    assert 'pip install ".[gym]"' in subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr


def test_a_hopper_is_widened_by_surgery(tmp_path):
    train(tmp_path, "v1", tiny("ppo_transfer", 1000), "gym:Hopper-v5", "state")
    widened = train(tmp_path, "v2", tiny("ppo_transfer"), "gym:Hopper-v5", "more_state", initialize_from="v1")
    assert widened.trainer.run.plan.method == "surgery" and widened.folder.export.name == "Hopper.onnx"
