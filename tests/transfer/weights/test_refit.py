import copy

import numpy as np
import pytest
import torch

from mlagents_transfer.experience.rollout import Rollout
from mlagents_transfer.spec import Sensor
from mlagents_transfer.transfer.distillation.teacher import GraphSource
from mlagents_transfer.transfer.matching.feeds import Feed, feeds_for
from mlagents_transfer.transfer.matching.sensors import match_sensors
from mlagents_transfer.transfer.weights import refit as refitting
from mlagents_transfer.transfer.weights.graft import graft
from mlagents_transfer.transfer.weights.refit import grey_backgrounds, loses_something, refit
from tests import sources
from tests.builders import (
    CAMERA,
    ENTITIES,
    MEMORY,
    VECTOR,
    changed,
    chunk_for,
    frames_for,
    graph_for,
    scramble,
    snapshot,
    tensors,
)
from tests.race import Agent, run_until

SECOND = Sensor("Second", (5,))


def saved_play(graph, frames):
    spec, memory_size = graph.blueprint.spec, graph.blueprint.sizes.memory_size
    play = Rollout(spec, memory_size, 10)
    play.add(chunk_for(spec, len(frames[0]) - 1, memory_size=memory_size, frames=frames))
    return [play]


@pytest.mark.parametrize("network", [None, MEMORY])
@pytest.mark.parametrize("redundant", [True, False])
def test_a_removed_sensor_is_made_up_for_only_if_the_rest_holds_it(monkeypatch, redundant, network):
    monkeypatch.setattr(refitting, "MOST_UPDATES", 300)
    source = scramble(graph_for(sensors=[VECTOR, SECOND], network=network))
    for layer in source.encoder.input_layers:
        layer.weight.data[:, :5] *= 0.1  # most of its decisions hang on the second
    for head in (source.policy.mean, *source.policy.logits):
        head.weight.data *= 10  # or else they would hardly vary
    first, other = frames_for([VECTOR, SECOND], 1000, np.random.default_rng(0))
    frames = [first, first[:, ::-1].copy() if redundant else other]
    changes, whole, before = match_sensors([VECTOR, SECOND], [VECTOR]), copy.deepcopy(source.encoder), snapshot(source)
    outcome = refit(source, changes, saved_play(source, frames), seed=0)
    assert outcome.before < 0.3 and outcome.keeps_skill == redundant
    assert changed(before, source) == {"encoder", "target_encoder"}

    encoder = graph_for(sensors=[VECTOR], feature_size=16, network=network).encoder
    graft(source.encoder, encoder, changes.matches)
    latent = whole(tensors(frames))
    assert ((encoder(tensors([first])) - latent).square().mean() < 0.2 * latent.var(dim=0).mean()) == redundant


@pytest.mark.parametrize(
    ("sensors", "method"),
    [
        ("state:keep=0-1,mixed:name=New", "align"),
        ("state:keep=0-1", "surgery"),  # Nothing new could make up for the pole's angle.
        ("state:keep=1-3,mixed:name=New", "surgery"),  # The cart's place hardly matters.
    ],
)
def test_align_takes_over_where_a_refit_keeps_too_little_and_there_are_new_inputs(sensors, method):
    world = Agent("pole", sensors).world(0)
    run = run_until(lambda each: each.run.is_checked, "ppo_transfer", world, 0, str(sources.POLE.path)).run
    assert run.plan.method == method


def test_too_little_saved_play_changes_nothing():
    source = scramble(graph_for(sensors=[VECTOR, SECOND]))
    before, frames = snapshot(source), frames_for([VECTOR, SECOND], 50, np.random.default_rng(0))
    assert refit(source, match_sensors([VECTOR, SECOND], [VECTOR]), saved_play(source, frames), 0) is None
    assert not changed(before, source)


@pytest.mark.parametrize(
    ("old", "new", "loses"),
    [
        ((3, 24, 24), (3, 20, 20), True),
        ((3, 20, 20), (1, 20, 20), True),
        ((1, 20, 20), (3, 30, 30), False),
        ((4, 3), (6, 4), False),
    ],
)
def test_what_needs_a_refit(old, new, loses):
    old, new = [Sensor("S", old)], [Sensor("S", new)]
    assert loses_something(scramble(graph_for(sensors=old)), match_sensors(old, new)) == loses


@pytest.mark.parametrize("encoder_type", ["simple", "resnet", "fully_connected"])
@pytest.mark.parametrize(
    ("old", "new"),
    [
        ([Sensor("Eye", (1, 20, 24))], [Sensor("Eye", (3, 20, 24))]),
        ([Sensor("Eye", (3, 20, 24))], [Sensor("StackingSensor_size2_Eye", (2, 20, 24))]),
        ([Sensor("StackingSensor_size2_Eye", (6, 20, 24))], [Sensor("Eye", (3, 20, 24))]),
        ([Sensor("G-OneHot", (1, 20, 24))], [Sensor("G-OneHot", (3, 20, 24))]),
        ([ENTITIES], [Sensor(ENTITIES.name, (4, 5))]),
        ([VECTOR, CAMERA, ENTITIES], [VECTOR]),
    ],
)
def test_grafted_weights_and_a_fed_teacher_give_one_latent(old, new, encoder_type):
    config = {"feature_size": 8, "network": {"vis_encode_type": encoder_type}}
    source, encoder = scramble(graph_for(sensors=old, **config)), graph_for(sensors=new, **config).encoder
    changes, frames = match_sensors(old, new), frames_for(new, 5, np.random.default_rng(0))
    grey_backgrounds(source, changes)
    graft(source.encoder, encoder, changes.matches)
    feeds = [Feed.from_json(vars(feed)) for feed in feeds_for(changes)]
    teacher = GraphSource(source)
    taught = teacher.latent(teacher.features([feed.read(frames) for feed in feeds]))
    torch.testing.assert_close(encoder(tensors(frames)), taught, atol=1e-4, rtol=0)


def test_a_resized_camera_keeps_its_convolutions_and_feeds_the_old_size():
    old, new = [Sensor("Eye", (3, 20, 24))], [Sensor("Eye", (3, 40, 48))]
    source, encoder = scramble(graph_for(sensors=old)).encoder, graph_for(sensors=new).encoder
    changes = match_sensors(old, new)
    graft(source, encoder, changes.matches)
    was, now = (each.fronts[0].body.processors[0].conv_layers.state_dict() for each in (source, encoder))
    assert all(torch.equal(was[name], now[name]) for name in was)
    ramp = np.broadcast_to(np.arange(48, dtype=np.float32), (2, 3, 40, 48)).copy()
    small = feeds_for(changes)[0].read([ramp])
    assert small.shape == (2, 3, 20, 24)
    np.testing.assert_allclose(small[0, 0, 0, 1:-1], np.arange(2.5, 46, 2))
