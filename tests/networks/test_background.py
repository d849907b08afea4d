"""Centring a camera's pictures."""

import json
import shutil
from pathlib import Path

import numpy as np
import torch
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from mlagents_transfer.networks.background import Background
from mlagents_transfer.player.world import World
from mlagents_transfer.spec import Sensor
from mlagents_transfer.storage.onnx.run import OnnxPolicy
from mlagents_transfer.transfer.matching.sensors import match_sensors
from mlagents_transfer.transfer.weights.graft import graft
from tests.builders import graph_for
from tests.host import train

FRAMES = 384
SCENERY = np.random.default_rng(0).random((3, 20, 24), np.float32)


def with_a_moving_dot(count):
    frames = np.repeat(SCENERY[None], count, axis=0)
    frames[np.arange(count), :, 5, np.arange(count) % 24] += 0.5
    return frames


def background_after(frames, at_once=16):
    background = Background(SCENERY.shape)
    for first in range(0, len(frames), at_once):
        background.record(frames[first : first + at_once])
    background.refresh()
    return background


@settings(max_examples=10)
@given(at_once=st.integers(1, FRAMES), dark=st.integers(0, 16))
def test_what_moves_stands_out_however_the_frames_arrive_and_after_a_dark_start(at_once, dark):
    frames = with_a_moving_dot(4 * FRAMES)
    seen = background_after(np.concatenate([0 * frames[:dark], frames]), at_once)(torch.from_numpy(frames[:1]))[0]
    assert (seen.abs() > 0.3).sum() == 3 and seen[:, 5, 0].min() > 3.3


def test_it_changes_only_at_a_refresh():
    frames = with_a_moving_dot(FRAMES)
    background = background_after(frames)
    centred = background(torch.from_numpy(frames))
    background.record(np.ones_like(frames))
    assert torch.equal(background(torch.from_numpy(frames)), centred)
    background.refresh()
    assert not torch.equal(background(torch.from_numpy(frames)), centred)


def test_a_resized_camera_keeps_its_background():
    old, new = [Sensor("Eye", SCENERY.shape)], [Sensor("Eye", (3, 40, 48))]
    source, encoder = (graph_for(sensors=each).encoder for each in (old, new))
    source.record([np.repeat(SCENERY[None], FRAMES, axis=0)])
    source.refresh()
    graft(source, encoder, match_sensors(old, new).matches)
    enlarged = torch.from_numpy(SCENERY.repeat(2, axis=1).repeat(2, axis=2))
    encoder.record([np.repeat(enlarged[None].numpy(), 16, axis=0)])
    encoder.refresh()
    assert encoder.fronts[0].normaliser.background.pixels.count.min() == FRAMES + 16
    assert not encoder.fronts[0].normaliser(enlarged[None]).any()


def test_a_camera_of_format_2_goes_on_getting_plain_pictures(tmp_path):
    """Commit 67acf8f saved this run, with three layers in its critic. Never make it again."""
    shutil.copytree(Path(__file__).parents[1] / "fixtures" / "format_2" / "camera", tmp_path / "v1")
    config, sensors = yaml.safe_load((tmp_path / "v1" / "config.yaml").read_bytes()), "camera:side=20"

    def actions(run, sensors):
        model, world = OnnxPolicy(tmp_path / run / "Pole.onnx"), World("pole", sensors, 50)
        return model.run(world.observations, np.ones((50, 2), bool))["deterministic_discrete_actions"]

    then = actions("v1", sensors)
    config["default_settings"]["hyperparameters"]["transfer_method"] = "surgery"  # Otherwise it teaches new networks.
    moved = train(tmp_path, "v2", config, "pole", f"{sensors},noise", initialize_from="v1", until=lambda t: t.get_step)
    assert np.array_equal(actions("v2", f"{sensors},noise"), then) and moved.trainer.run.plan.method == "surgery"

    config["default_settings"]["max_steps"] *= 2
    resumed, frames = train(tmp_path, "v1", config, "pole", sensors, resume=True), torch.rand(2, 3, 20, 20)
    assert resumed.curves["Losses/Value Loss"] and resumed.graph.blueprint.sizes.value_layers == 3
    saved = resumed.folder.newest()
    for graph in (moved.graph, saved.graph()):
        assert torch.equal(graph.encoder.fronts[0].normaliser(frames), frames)
    assert json.loads((saved.path / "manifest.json").read_bytes())["format_version"] == 6
