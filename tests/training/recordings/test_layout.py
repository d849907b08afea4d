"""Uncompressed pictures are read as the agent saw them, whichever package recorded them."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mlagents_transfer.errors import Refusal
from mlagents_transfer.player.messages import RecordWriter
from mlagents_transfer.player.world import World
from mlagents_transfer.spec import Actions, Sensor
from mlagents_transfer.storage.demo_file import DemoFolder
from mlagents_transfer.training.recordings.frames import as_floats
from mlagents_transfer.training.recordings.layout import has_channels_last
from mlagents_transfer.training.recordings.take import read_takes
from mlagents_transfer.transfer.matching.teacher_sensors import GameSensors
from tests.takes import as_unity_does


def as_declared(pictures, channels_last):
    return pictures.transpose(0, 2, 3, 1).reshape(pictures.shape) if channels_last else pictures


def seen_in(game, sensors, count=40):
    world, rng, frames = World(game, sensors, agents=1), np.random.default_rng(0), []
    for _ in range(count):
        actions = world.spec.actions
        allowed = world.allowed()
        choices = actions.random_choices(np.ones((1, actions.options), bool) if allowed is None else allowed, rng)
        _, over, _ = world.step(world.everyone, rng.uniform(-1, 1, (1, actions.continuous)), choices)
        frames.append(world.observations[0][0].copy())
        world.reset(world.everyone[over])
    world.game.close()
    return np.array(frames)


@pytest.mark.parametrize("channels_last", [True, False])
@pytest.mark.parametrize(
    ("game", "sensors"),
    [
        ("collector", "camera"),
        ("collector", "cells"),
        ("collector", "cells:stack=2"),
        ("3dball", "painted_camera:side=84"),
        ("3dball", "painted_camera:grey=true:stack=4"),
        ("grid", "busy_camera"),
        ("gym:CartPole-v1", "screen:side=40"),
        ("doom:basic", "screen:side=30"),
        ("doom:basic", "screen:side=84"),
        ("doom:basic", "screen:side=84:grey=true:stack=3"),
    ],
)
def test_a_scene_shows_its_layout(game, sensors, channels_last):
    assert has_channels_last([as_declared(seen_in(game, sensors), channels_last)]) is channels_last


@given(st.integers(2, 6), st.integers(4, 20), st.sampled_from([0.02, 0.5]), st.booleans(), st.integers(0, 99))
def test_scattered_cells_never_show_the_wrong_one(channels, side, density, channels_last, seed):
    cells = np.random.default_rng(seed).random((64, channels, side, side)) < density
    assert has_channels_last([as_declared(cells.astype(np.float32), channels_last)]) in (None, channels_last)


def read_back(file, pictures, channels_last, stated=None, games=None):
    sensors = (Sensor("Camera", pictures.shape[1:]),)
    steps = []
    for frame in as_declared(pictures, channels_last):
        record = RecordWriter(sensors, [0]).record(0, [frame], 0, None)
        record.observations[0].float_data.data[:] = frame.ravel().tolist()
        steps.append((record, np.ones(1), np.zeros(0, int)))
    as_unity_does(file, Actions(1), steps)
    (take,) = read_takes(DemoFolder([file], "it"), GameSensors(sensors).with_layout(stated, games), Actions(1))
    return as_floats(take.frames[0])


@pytest.mark.parametrize("channels_last", [True, False])
def test_the_pixels_win_over_the_games_version_and_the_config_over_them(tmp_path, channels_last):
    pictures, file = seen_in("collector", "camera", 10), tmp_path / "a.demo"
    for games in (None, not channels_last):
        np.testing.assert_allclose(read_back(file, pictures, channels_last, games=games), pictures, atol=1e-6)
    assert not np.allclose(read_back(file, pictures, channels_last, stated=not channels_last), pictures, atol=1e-6)


@pytest.mark.parametrize("channels_last", [True, False])
def test_pictures_that_do_not_show_it_are_refused_until_it_is_stated(tmp_path, channels_last):
    noise, file = np.random.default_rng(0).normal(size=(10, 3, 8, 8)).astype(np.float32), tmp_path / "a.demo"
    with pytest.raises(Refusal, match="`channels_last: true` if"):
        read_back(file, noise, channels_last)
    for known in ({"stated": channels_last}, {"games": channels_last}):
        np.testing.assert_array_equal(read_back(file, noise, channels_last, **known), noise)
