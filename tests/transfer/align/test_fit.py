"""The pieces of align's fit, on the real random play of our games."""

import functools
import tempfile
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from mlagents_transfer.experience.rollout import Rollout
from mlagents_transfer.spec import Actions, Sensor
from mlagents_transfer.transfer.align.descriptors import describe, describe_play, descriptor_count
from mlagents_transfer.transfer.align.features import Features
from mlagents_transfer.transfer.align.fit import StateFitter, refined
from mlagents_transfer.transfer.align.linear import covariance, whitening
from mlagents_transfer.transfer.align.loss import AlignmentLoss, Maps
from mlagents_transfer.transfer.align.pairing import find_pairing, paired
from mlagents_transfer.transfer.align.search import Search
from mlagents_transfer.transfer.align.source_model import SourceModel
from mlagents_transfer.transfer.align.transitions import Transitions
from mlagents_transfer.transfer.distillation.teacher import GraphSource
from mlagents_transfer.transfer.matching.actions import match_actions
from mlagents_transfer.transfer.matching.feeds import feeds_for
from mlagents_transfer.transfer.matching.sensors import match_sensors
from tests.builders import CAMERA, ENTITIES, VECTOR, frames_for, tensors
from tests.host import seeded, tiny, train


def finished(work):
    try:
        while True:
            next(work)
    except StopIteration as end:
        return end.value


@functools.cache
def probed(game, seed):
    with tempfile.TemporaryDirectory() as results:
        config = tiny("ppo_transfer", 2500, probe_steps=2500)
        return train(
            Path(results), "run", config, game, "more_state" if game == "grid" else "state", seed=seed
        ).trainer.run


@functools.cache
def games(game):
    """The source's world, and other random play of the same game in its state's units."""
    torch.manual_seed(seeded())
    source, play = probed(game, 0), probed(game, 1).probe.experience
    spec = source.graph.blueprint.spec
    old = SourceModel(GraphSource(source.graph), source.probe.experience, Rollout(spec, 0, 1))
    finished(old.learn())
    return old, Transitions.of(play, old.state(describe_play(spec.sensors, play)), spec.actions)


def loss_for(game):
    old, new = games(game)
    nothing = old.probe.descriptors[:, :0], new.descriptors[:, :0]
    return AlignmentLoss(old.dynamics, old.probe, new, None, old.dynamics.size, nothing), old.dynamics.size


@pytest.mark.parametrize("sensor", [VECTOR, CAMERA, ENTITIES])
def test_what_is_gone_spreads_to_every_fact_of_its_sensor(sensor):
    (frames,) = tensors(frames_for([sensor], 2, np.random.default_rng(0)))
    frames[1] = torch.nan
    descriptors = describe([sensor], [frames])
    assert descriptors.shape == (2, descriptor_count(sensor))
    assert descriptors[0].isfinite().all() and descriptors[1].isnan().all()


def test_the_zeros_that_start_a_stack_are_no_leap():
    stack = Sensor("StackingSensor_size3_VectorSensor_size2", (6,))
    frames = torch.tensor([[0.0, 0, 0, 0, 1, 2], [0, 0, 1, 2, 3, 4], [1, 2, 0, 0, 3, 4]])
    assert describe([stack], [frames]).tolist() == [[1, 2, 1, 2, 1, 2], [1, 2, 1, 2, 3, 4], [1, 2, 0, 0, 3, 4]]


def test_a_picture_gives_where_its_light_is():
    picture = torch.zeros(1, 1, 5, 5)
    picture[0, 0, 1, 4] = 1
    descriptors = describe([Sensor("Camera", (1, 5, 5))], [picture])[0]
    assert (25 * descriptors[:6]).tolist() == pytest.approx([1, 1, -0.5, 1, 0.25, -0.5])
    assert descriptors[6:8].tolist() == pytest.approx([1, -0.5], abs=1e-3)


@pytest.mark.parametrize("column", [2, 17, 29])
def test_a_dark_speck_of_a_rare_colour_is_found_among_bright_walls(column):
    light = torch.rand(30, 31, generator=torch.Generator().manual_seed(column))
    picture = light * torch.tensor([0.8, 0.6, 0.4])[:, None, None]
    picture[:, 10, column] = torch.tensor([0.1, 0.05, 0.3])
    blue = describe([Sensor("Camera", (3, 30, 31))], [picture[None]])[0, 20:]
    assert blue[6].item() == pytest.approx(column / 15 - 1, abs=0.05)


@pytest.mark.parametrize(("sensors", "pairs"), [("shuffled_state", True), ("camera:side=20", False)])
def test_a_new_camera_is_never_taken_to_hold_the_old_values(tmp_path, monkeypatch, sensors, pairs):
    monkeypatch.setattr(StateFitter, "_are_plausible", lambda *_: True)
    old, _ = games("pole")
    run = train(tmp_path, "run", tiny("ppo_transfer", 400, probe_steps=400), "pole", sensors).trainer.run
    spec = run.graph.blueprint.spec
    feeds = feeds_for(match_sensors(old.source.blueprint.spec.sensors, spec.sensors, None))
    fitter = StateFitter(old, spec, feeds, match_actions(spec.actions, spec.actions, None), run.probe.experience)
    assert finished(fitter.search(trust_pairing=True)).is_pairing == pairs


def test_each_frame_of_a_stack_is_described_by_itself():
    frames = torch.rand(4, 6, 8, 8, generator=torch.Generator().manual_seed(0))
    alone = [describe([Sensor("Camera", (3, 8, 8))], [each]) for each in frames.chunk(2, dim=1)]
    stacked = describe([Sensor("StackingSensor_size2_Camera", (6, 8, 8))], [frames])
    torch.testing.assert_close(stacked, torch.cat(alone, dim=1))


@given(st.lists(st.floats(-6, 6), min_size=4, max_size=4))
def test_whitening_knows_no_units_and_leaves_out_what_repeats_or_stands_still(exponents):
    free = torch.randn(500, 2, generator=torch.Generator().manual_seed(0))
    values = torch.column_stack([free, free.sum(dim=1), torch.ones(500)]) * 10 ** torch.tensor(exponents)
    torch.testing.assert_close(covariance(values @ whitening(values, 1e-4)), torch.eye(2), atol=1e-2, rtol=0)


def test_the_bends_hold_nothing_that_is_linear():
    descriptors = torch.randn(1000, 3)
    features = Features(descriptors, 32, 1.0)
    assert features.linear_count == 3 < features(descriptors).shape[1]
    assert covariance(descriptors, features(descriptors)[:, 3:]).abs().max() < 0.1


def test_a_track_has_the_actions_in_the_sources_order():
    play, old = probed("3dball", 0).probe.experience, Actions(continuous=2)
    swapped = match_actions(old, old, {"continuous": [1, 0]})
    as_played, as_before = (Transitions.of(play, torch.zeros(play.rows, 1), old, each) for each in (None, swapped))
    assert as_played.action.any() and torch.equal(as_played.action.flip(1), as_before.action)


@pytest.mark.parametrize("game", ["pole", "grid", "3dball"])
@pytest.mark.statistical
def test_the_model_foresees_held_out_play(game):
    assert games(game)[0].model_error() < 0.5


@pytest.mark.parametrize("game", ["pole", "grid"])
@pytest.mark.statistical
def test_the_truth_explains_the_play_better_than_a_mirror_image_or_standing_still(game):
    loss, size = loss_for(game)
    eye = torch.eye(size)
    mirrors = [torch.diag(1 - 2 * row) for row in eye]
    truth, *others = loss(loss.centred(torch.stack([eye, *mirrors, -eye, 0 * eye])), chains=None)
    assert truth < min(others)


@pytest.mark.statistical
def test_the_rewards_tell_the_goal_from_the_pit():
    old = games("grid")[0]
    nothing = old.probe.descriptors[
        :, :0
    ]  # the same play on both sides, as other play holds too few rewards to be sure
    loss = AlignmentLoss(old.dynamics, old.probe, old.probe, None, old.dynamics.size, (nothing, nothing))
    maps = loss.centred(torch.stack([torch.eye(6), torch.eye(6)[:, [0, 1, 4, 5, 2, 3]]]))
    terms = loss.terms(maps, 1.0, None)
    assert terms["outcome"][1] > 1.5 * terms["outcome"][0] and terms["events"][1] > 1.5 * terms["events"][0]


@pytest.mark.statistical
def test_values_that_survived_are_held_while_the_others_are_fitted():
    loss, size = loss_for("pole")
    known, truth = torch.tensor([True, False, True, False]), Maps(torch.eye(size)[None], torch.zeros(1, 1, size))
    start = Maps(truth.weights + 0.2 * torch.randn(1, size, size), truth.biases + 0.1)
    fitted = finished(Search(loss, size, truth, known).polish(start))
    assert torch.equal(fitted.weights[..., known], truth.weights[..., known]) and not fitted.biases[..., known].any()
    assert (fitted.weights - truth.weights).norm() < 0.8 * (start.weights - truth.weights)[..., ~known].norm()


@pytest.mark.statistical
@settings(max_examples=10)
@given(st.sampled_from(["pole", "grid", "3dball"]), st.integers(0, 1000))
def test_twins_are_found_in_any_order_unit_and_sign_among_distractors(game, seed):
    old = games(game)[0]
    new = old.probe  # in other play, the grid's goal and pit may pass for each other until they are mended
    torch.manual_seed(seed)
    columns = torch.column_stack([new.descriptors, torch.randn(len(new), 5)])
    count = columns.shape[1]
    seen = columns[:, torch.randperm(count)] * torch.randn(count).sign() * (2 * torch.randn(count)).exp() + 3
    found, _ = paired(finished(find_pairing(old.probe, new.seen_as(seen), old.dynamics)), old.probe, new.seen_as(seen))
    assert (covariance(found, new.descriptors).diag() / found.std(dim=0) / new.descriptors.std(dim=0)).min() > 0.99


@pytest.mark.parametrize("wrong", [[0, 1, 2, 5, 4, 3], [0, 1, 4, 5, 2, 3], [0, 1, 2, 3, 11, 4]])
@pytest.mark.statistical
def test_twins_that_were_mixed_up_are_mended(wrong):
    old, new = games("grid")
    features, nothing = Features(new.descriptors, 8, 0.3), (old.probe.descriptors[:, :0], new.descriptors[:, :0])
    loss = AlignmentLoss(
        old.dynamics, old.probe, new.seen_as(features(new.descriptors)), None, features.linear_count, nothing
    )
    assert finished(refined(torch.tensor(wrong), loss, features, old.probe, new)).tolist() == list(range(6))
