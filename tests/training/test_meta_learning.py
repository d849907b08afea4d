"""Reptile over the settings that a config samples."""

import itertools

import numpy as np
import pytest
import torch

from mlagents_transfer.errors import Refusal
from mlagents_transfer.player.world import World
from mlagents_transfer.samplers import drawn
from mlagents_transfer.training.meta_learning import OUTER_STEP, Reptile
from tests.builders import changed, snapshot
from tests.host import tiny, train

PPO = "ppo_transfer"
SAMPLED = {"gravity": {"sampler_type": "uniform", "sampler_parameters": {"min_value": 5, "max_value": 20}}}


def settings_seen(results, is_on, **flags):
    """Returns each sampler that the game was given."""
    world, seen = World("targets", agents=2), []
    config = tiny(PPO, 1000, meta_learning=is_on) | {"environment_parameters": SAMPLED}

    def has_seen_enough(running):
        seen.append(world.rules.samplers["gravity"])
        return running.policy.decisions > 1000

    train(results, "run", config, world=world, until=has_seen_enough, **flags)
    return [sampler for sampler, _ in itertools.groupby(seen)]


def test_the_game_keeps_each_setting_for_a_task(tmp_path):
    values = [each["value"] for each in settings_seen(tmp_path, True)]
    assert len(set(values)) == len(values) == 4 and all(5 <= each <= 20 for each in values)


def test_without_the_key_or_under_inference_the_game_samples_by_itself(tmp_path):
    assert settings_seen(tmp_path, False) == [SAMPLED["gravity"]["sampler_parameters"]]
    assert settings_seen(tmp_path, True, resume=True, inference=True) == [SAMPLED["gravity"]["sampler_parameters"]]


def test_the_starting_point_keeps_a_share_of_what_a_task_has_taught(tmp_path):
    trained = train(tmp_path, "run", tiny(PPO, 200))
    graph, reptile = trained.graph, Reptile(trained.trainer.controller)
    start = graph.policy.mean.weight.detach().clone()
    for weights in (graph.policy.mean.weight, graph.value.head.weight):
        weights.data += 1
    before = snapshot(graph)
    reptile.end_task()
    assert torch.allclose(graph.policy.mean.weight, start + OUTER_STEP) and changed(before, graph) == {"policy"}


def test_the_saved_model_is_the_starting_point(tmp_path):
    def saved(is_on):
        config = tiny(PPO, 9000, meta_learning=is_on, buffer_size=512, first_buffer_size=64)
        config["environment_parameters"] = SAMPLED
        trained = train(tmp_path, str(is_on), config, until=lambda running: running.policy.decisions > 900)
        return trained.folder.newest().graph().policy.log_sigma  # which starts at 0

    whole = saved(False)
    assert whole.any() and torch.allclose(saved(True), OUTER_STEP * whole)


def test_it_is_refused_where_nothing_is_sampled(tmp_path):
    with pytest.raises(Refusal, match="the config samples none"):
        train(tmp_path, "run", tiny(PPO, meta_learning=True) | {"environment_parameters": {"gravity": 9.8}})


def test_samplers_draw_as_unity_does():
    rng = np.random.default_rng(0)
    ranges, normal = (
        np.array([drawn(each, rng) for _ in range(2000)])
        for each in ({"intervals": [[0, 1], [10, 13]]}, {"mean": 3, "st_dev": 2})
    )
    assert ((ranges <= 1) | (ranges >= 10)).all() and (ranges >= 10).mean() == pytest.approx(0.75, abs=0.04)
    assert (normal.mean(), normal.std()) == pytest.approx((3, 2), abs=0.15)


def test_the_player_gives_a_gymnasium_game_its_parameters(tmp_path):
    pytest.importorskip("gymnasium")
    world = World("gym:CartPole-v1")
    train(tmp_path, "run", tiny(PPO, 100) | {"environment_parameters": SAMPLED}, world=world)
    gravities = {each.unwrapped.gravity for each in world.game._copies}
    assert len(gravities) == 8 and all(5 <= each <= 20 for each in gravities)
