"""The trainer sees the picture that Unity gives to the model in the game, however it was sent."""

import logging
from contextlib import closing

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mlagents_envs.exception import UnityEnvironmentException, UnityObservationException
from mlagents_envs.rpc_utils import PNG_HEADER, steps_from_proto

from mlagents_transfer.player import messages
from mlagents_transfer.player.academy import Academy
from mlagents_transfer.player.world import World
from mlagents_transfer.spec import Actions, AgentSpec, Sensor
from mlagents_transfer.training.host import pictures
from tests.builders import same
from tests.host import connect, tiny, train


def received(sensors, **given):
    """What the trainer gets, and what the game saw."""
    world = World("collector", sensors, agents=3)
    with closing(connect(Academy(world, 0), **given)) as game:
        game.reset()
        return game.get_steps("Collector?team=0")[0].obs[0], world.observations[0]


@pytest.mark.parametrize("compressed", ["true", "false"])
@pytest.mark.parametrize("stack", [1, 3])
@pytest.mark.parametrize("sensor", ["camera", "painted_camera:grey=true", "cells", "cells:tags=0", "cells:tags=0+1"])
def test_each_kind_arrives_as_the_game_saw_it(sensor, stack, compressed):
    got, seen = received(f"{sensor}:stack={stack}:compressed={compressed}")
    assert seen.any()
    np.testing.assert_allclose(got, seen, atol=1e-6)


def test_unitys_own_reading_has_a_third_of_a_lone_tag():
    world = World("collector", "cells:tags=0")
    record = messages.RecordWriter(world.spec.sensors).record(0, [world.observations[0][0]], 0, None)
    assert steps_from_proto([record], world.spec.to_host())[0].obs[0].max() == pytest.approx(1 / 3)


@given(st.tuples(*[st.integers(1, 6)] * 3))
def test_any_shape_is_sent_channels_last_and_put_right(shape):
    picture = np.arange(np.prod(shape), dtype=np.float32).reshape(shape)
    spec = AgentSpec((Sensor("Depth", shape),), Actions(1))
    record = messages.RecordWriter(spec.sensors, [0]).record(0, [picture], 0, None)
    assert record.observations[0].float_data.data[: shape[0]] == picture[:, 0, 0].tolist()
    pictures.correct(record.observations[0], channels_last=True)
    assert np.array_equal(steps_from_proto([record], spec.to_host())[0].obs[0][0], picture)


@pytest.mark.parametrize(
    ("package", "stated", "is_turned"),
    [
        ("3.0.0-exp.1", {}, True),
        ("4.0.0", {}, True),
        ("4.0.1", {}, False),
        ("4.1.0", {}, False),
        ("another engine", {}, False),
        ("4.0.0", {None: False}, False),
        ("4.0.2", {None: False, "Collector": True}, True),
    ],
)
def test_the_version_decides_unless_the_config_does(monkeypatch, caplog, package, stated, is_turned):
    caplog.set_level(logging.INFO)
    monkeypatch.setattr(messages, "PACKAGE_VERSION", package)
    got, seen = received("camera:compressed=false", channels_last=stated)
    assert np.array_equal(got, seen if is_turned else seen.transpose(0, 2, 3, 1).reshape(seen.shape))
    assert ("It is put right" in caplog.text) == (is_turned and not stated)


def test_an_uncompressed_grid_trains_to_the_very_weights_of_a_compressed_one(tmp_path):
    def weights(run_id, sensors, **keys):
        return train(tmp_path, run_id, tiny("ppo_transfer", 200, **keys), "grid", sensors).graph.encoder.state_dict()

    from_pngs = weights("png", "cells")
    assert same(weights("raw", "cells:compressed=false"), from_pngs)
    assert not same(weights("left", "cells:compressed=false", channels_last=False), from_pngs)


@pytest.mark.parametrize("sensors", ["camera", "cells:compressed=false"])
def test_package_2_is_told_to_upgrade_only_for_a_picture(monkeypatch, sensors):
    monkeypatch.setattr(messages, "PACKAGE_VERSION", "2.0.1")
    with pytest.raises(UnityEnvironmentException, match="version 2.0.1 .* channels last.*install .* 3.0 or later"):
        received(sensors)
    np.testing.assert_array_equal(*received("rays"))


@pytest.mark.parametrize(("tags", "stack"), [(4, 2), (4, 3), (7, 3)])
def test_a_stack_of_many_tags_gets_the_pngs_that_older_packages_leave_out(tags, stack):
    sensor = Sensor(f"StackingSensor_size{stack}_GridSensor-OneHot", (tags * stack, 5, 5))
    spec, newest = AgentSpec((sensor,), Actions(1)), np.random.default_rng(0).integers(2, size=(tags, 5, 5))
    picture = np.concatenate([np.zeros((tags * (stack - 1), 5, 5)), newest])
    record = messages.RecordWriter(spec.sensors).record(0, [picture], 0, None)
    pngs = [PNG_HEADER + each for each in record.observations[0].compressed_data.split(PNG_HEADER)[1:]]
    record.observations[0].compressed_data = b"".join(pngs[: stack - 1] + pngs[-len(pngs) // stack :])
    with pytest.raises(UnityObservationException, match="its mapping had"):
        steps_from_proto([record], spec.to_host())
    pictures.correct(record.observations[0], channels_last=True)
    assert np.array_equal(steps_from_proto([record], spec.to_host())[0].obs[0][0], picture)
