"""What hurries a fresh start along."""

import numpy as np
import pytest
import torch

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
    optimizer = optimizer_for(**GROWING)
    assert [next_rollout(optimizer, step) for step in (3200, 6400, 10**6)] == [(100, 2), (200, 4), (1600, 32)]
    assert next_rollout(optimizer_for(**{**GROWING, "first_buffer_size": None}), 10**6) == (100, 2)
    monkeypatch.setattr(ppo, "MOST_GROWN_BYTES", 1)
    assert next_rollout(optimizer_for(**GROWING), 10**6) == (100, 2)


@pytest.mark.parametrize(("step", "is_skilled", "helps"), [(0, False, True), (0, True, False), (10**5, False, False)])
def test_the_returns_train_the_encoder_only_at_a_fresh_start(step, is_skilled, helps):
    def encoder_after(factor):
        torch.manual_seed(0)
        optimizer = optimizer_for(learning_rate_schedule="constant")
        in_mode(optimizer, is_skilled=is_skilled)
        optimizer.algorithm.step, batch = step, batch_for(optimizer.graph)
        optimizer.update(batch.with_extras({"return": factor * batch.extras["return"]}))
        return optimizer.graph.encoder.state_dict()

    assert same(encoder_after(1), encoder_after(-1)) != helps


def test_a_resumed_run_keeps_its_size_and_a_skilled_one_starts_at_the_full_size(tmp_path):
    config = tiny("ppo_transfer", 700, **GROWING)
    assert reopened(train(tmp_path, "v1", config, "grid"), config).run.optimizer.algorithm._rollout_size == 64
    second = train(tmp_path, "v2", config := tiny("ppo_transfer", 600, **GROWING), "grid", initialize_from="v1")
    assert (
        second.trainer.optimizer.algorithm._rollout_size
        == reopened(second, config).run.optimizer.algorithm._rollout_size
        == 100
    )


@pytest.mark.parametrize(("own", "skilled", "rate"), [(0.05, False, 0.05), (0.05, True, 1e-3), (None, False, 1e-3)])
def test_the_entropy_coefficients_own_rate(own, skilled, rate):
    optimizer = optimizer_for("sac_transfer", entcoef_learning_rate=own)
    in_mode(optimizer, is_skilled=skilled)
    optimizer.algorithm.add(chunk_for(optimizer.graph.blueprint.spec, 40))
    optimizer.update(optimizer.algorithm.replay.sample(optimizer.algorithm.rng, 8))
    np.testing.assert_allclose(optimizer.graph.entropy.log_alpha.detach().abs(), rate, rtol=1e-3)  # Adam's first step
