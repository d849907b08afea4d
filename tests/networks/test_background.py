"""Centring a camera's pictures."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml
from hypothesis import given
from hypothesis import strategies as st

from mlagents_transfer.networks.background import FRAMES, Background
from mlagents_transfer.player.world import World
from mlagents_transfer.spec import Sensor
from mlagents_transfer.storage.onnx.run import OnnxPolicy
from mlagents_transfer.transfer.matching.sensors import match_sensors
from mlagents_transfer.transfer.weights.graft import graft
from tests.builders import graph_for
from tests.host import train

SCENERY = np.random.default_rng(0).random((3, 20, 24), np.float32)


def with_a_moving_dot(count):
    frames = np.repeat(SCENERY[None], count, axis=0)
    frames[np.arange(count), :, 5, np.arange(count) % 24] += 0.5
    return frames


@given(st.integers(1, 3 * FRAMES))
def test_only_what_moves_is_left_however_the_frames_arrive(at_once):
    background, frames = Background(SCENERY.shape), with_a_moving_dot(3 * FRAMES)
    for first in range(0, len(frames), at_once):
        background.record(frames[first : first + at_once])
    seen = background(torch.from_numpy(frames[:1]))[0]
    assert seen.count_nonzero() == 3 and seen[:, 5, 0].tolist() == pytest.approx([3.93] * 3, abs=0.01)


def test_it_waits_for_enough_frames_and_then_never_changes():
    background, frames = Background(SCENERY.shape), torch.from_numpy(with_a_moving_dot(FRAMES))
    background.record(frames[1:].numpy())
    assert torch.equal(background(frames), frames)
    background.record(frames[:1].numpy())
    centred = background(frames)
    background.record(np.ones((4 * FRAMES, *SCENERY.shape), np.float32))
    assert torch.equal(background(frames), centred) and not torch.equal(centred, frames)


def test_a_resized_camera_keeps_its_background():
    old, new = [Sensor("Eye", SCENERY.shape)], [Sensor("Eye", (3, 40, 48))]
    source, encoder = (graph_for(sensors=each).encoder for each in (old, new))
    source.record([with_a_moving_dot(FRAMES)])
    graft(source, encoder, match_sensors(old, new).matches)
    encoder.record([np.ones((FRAMES, 3, 40, 48), np.float32)])
    enlarged = torch.from_numpy(SCENERY.repeat(2, axis=1).repeat(2, axis=2))
    assert not encoder.fronts[0].normaliser(enlarged[None]).any()


def test_a_camera_of_format_2_goes_on_getting_plain_pictures(tmp_path):
    """Commit 67acf8f saved this run, with three layers in its critic. Never make it again."""
    shutil.copytree(Path(__file__).parents[1] / "fixtures" / "format_2" / "camera", tmp_path / "v1")
    config, sensors = yaml.safe_load((tmp_path / "v1" / "config.yaml").read_bytes()), "camera:side=20"

    def actions(run, sensors):
        model, world = OnnxPolicy(tmp_path / run / "Pole.onnx"), World("pole", sensors, 50)
        return model.run(world.observations, np.ones((50, 2), bool))["deterministic_discrete_actions"]

    then = actions("v1", sensors)
    moved = train(tmp_path, "v2", config, "pole", f"{sensors},noise", initialize_from="v1", until=lambda t: t.get_step)
    assert np.array_equal(actions("v2", f"{sensors},noise"), then) and moved.trainer.run.plan.method == "surgery"

    config["default_settings"]["max_steps"] *= 2
    resumed, frames = train(tmp_path, "v1", config, "pole", sensors, resume=True), torch.rand(2, 3, 20, 20)
    assert resumed.curves["Losses/Value Loss"] and resumed.graph.blueprint.sizes.value_layers == 3
    saved = resumed.folder.newest()
    for graph in (moved.graph, saved.graph()):
        assert torch.equal(graph.encoder.fronts[0].normaliser(frames), frames)
    assert json.loads((saved.path / "manifest.json").read_bytes())["format_version"] == 3
