"""What hurries a fresh start along."""

import numpy as np
import pytest
import torch

from mlagents_transfer.spec import Actions
from mlagents_transfer.training.algorithms import ppo
from tests.builders import batch_for, chunk_for, in_mode, optimizer_for, same
from tests.host import reopened, tiny, train

GROWING = {"first_buffer_size": 32, "buffer_size": 100, "batch_size": 50}


def next_rollout(optimizer, step):
    optimizer.algorithm.step, spec = step, optimizer.graph.blueprint.spec
    while not optimizer.algorithm.is_ready(2):
        optimizer.algorithm.add(chunk_for(spec, 2, ended=True))
    return optimizer.algorithm.rollout.steps, len(list(optimizer.updates()))


def test_rollouts_double_up_to_buffer_size_and_a_small_one_is_still_several_batches():
    optimizer = optimizer_for(**GROWING)
    assert [next_rollout(optimizer, step) for step in (0, 511, 512, 1024)] == [(32, 4), (32, 4), (64, 4), (100, 2)]
    assert next_rollout(optimizer_for(**{**GROWING, "first_buffer_size": 500}), 0) == (100, 2)
    assert next_rollout(optimizer_for(**{**GROWING, "first_buffer_size": None}), 0) == (100, 2)


def test_rollouts_go_on_growing_in_a_long_run_up_to_a_limit(monkeypatch):
    steady = {**GROWING, "learning_rate_schedule": "constant"}
    optimizer = optimizer_for(**steady)
    optimizer.algorithm.max_steps = 10**6
    assert [next_rollout(optimizer, step) for step in (3200, 12_800, 10**6)] == [(100, 2), (200, 4), (1600, 32)]
    fixed = optimizer_for(**{**steady, "first_buffer_size": None})
    monkeypatch.setattr(ppo, "MOST_GROWN_BYTES", 1)
    for optimizer in (fixed, optimizer_for(**steady)):
        optimizer.algorithm.max_steps = 10**6
        assert next_rollout(optimizer, 10**6) == (100, 2)


def test_rollouts_grow_less_by_as_much_as_the_learning_rate_has_fallen():
    optimizer = optimizer_for(**GROWING, learning_rate_schedule="linear")
    optimizer.algorithm.max_steps = 102_400
    assert [next_rollout(optimizer, step)[0] for step in (51_200, 100_000)] == [200, 100]


@pytest.mark.parametrize(
    ("continuous", "max_steps", "asked", "wait"),
    [(0, 10**6, None, 16), (2, 10**6, None, 600), (8, 10**6, None, 5000), (8, 2000, None, 100), (8, 10**6, 0, 16)],
)
def test_sac_first_gathers_more_play_the_more_continuous_actions_it_has(continuous, max_steps, asked, wait):
    optimizer = optimizer_for("sac_transfer", actions=Actions(continuous, (2,)), batch_size=16, buffer_init_steps=asked)
    algorithm, spec = optimizer.algorithm, optimizer.graph.blueprint.spec
    algorithm.max_steps = max_steps
    for _ in range(wait // 2):
        assert not algorithm.is_ready(100)
        algorithm.add(chunk_for(spec, 2, ended=True))
    assert algorithm.is_ready(100)


@pytest.mark.parametrize(("step", "inherited", "helps"), [(0, 0, True), (0, 10**5, False), (10**5, 0, False)])
def test_the_returns_train_the_encoder_only_at_a_fresh_start(step, inherited, helps):
    def encoder_after(factor):
        torch.manual_seed(0)
        optimizer = optimizer_for(learning_rate_schedule="constant")
        in_mode(optimizer, inherited_steps=inherited)
        optimizer.algorithm.step, batch = step, batch_for(optimizer.graph)
        optimizer.update(batch.with_extras({"return": factor * batch.extras["return"]}))
        return optimizer.graph.encoder.state_dict()

    assert same(encoder_after(1), encoder_after(-1)) != helps


def test_a_resumed_run_keeps_its_size_and_a_transfer_goes_on_from_it(tmp_path):
    config = tiny("ppo_transfer", 700, **GROWING)
    assert reopened(train(tmp_path, "v1", config, "grid"), config).run.optimizer.algorithm._rollout_size == 64
    second = train(tmp_path, "v2", config := tiny("ppo_transfer", 600, **GROWING), "grid", initialize_from="v1")
    assert (
        second.trainer.optimizer.algorithm._rollout_size
        == reopened(second, config).run.optimizer.algorithm._rollout_size
        == 100
    )


@pytest.mark.parametrize(("own", "rate"), [(0.05, 0.05), (None, 1e-3)])
def test_the_entropy_coefficients_own_rate(own, rate):
    optimizer = optimizer_for("sac_transfer", entcoef_learning_rate=own)
    optimizer.algorithm.add(chunk_for(optimizer.graph.blueprint.spec, 40))
    optimizer.update(optimizer.algorithm.replay.sample(optimizer.algorithm.rng, 8))
    np.testing.assert_allclose(optimizer.graph.entropy.log_alpha.detach().abs(), rate, rtol=1e-3)  # Adam's first step


@pytest.mark.parametrize(("continuous", "asked", "length"), [(0, None, 4), (1, None, 2), (1, 3, 3)])
def test_sacs_returns_are_shorter_where_they_pass_through_continuous_actions(continuous, asked, length):
    optimizer = optimizer_for("sac_transfer", actions=Actions(continuous, (2,)), n_step=asked)
    optimizer.algorithm.add(chunk_for(optimizer.graph.blueprint.spec, 20))
    assert optimizer.algorithm.draw().length == length
