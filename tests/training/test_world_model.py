"""When the world model trains the encoder, and how seldom it learns otherwise."""

import pytest
import torch

from benchmarks.support.in_process import train
from mlagents_transfer.errors import Refusal
from mlagents_transfer.training.optimizer import IDLE_MODEL_PERIOD
from tests.builders import BRANCHES, CAMERA, VECTOR, chunk_for, optimizer_for, tiny

DQN, PPO, SAC = "dqn_transfer", "ppo_transfer", "sac_transfer"


@pytest.mark.parametrize(
    ("trainer", "sensor", "typed", "is_on"),
    [
        (DQN, CAMERA, None, True),
        (DQN, CAMERA, " Auto", True),
        (DQN, CAMERA, "false", False),
        (DQN, VECTOR, "auto", False),
        (DQN, VECTOR, "true", True),
        (PPO, CAMERA, None, False),
        (SAC, CAMERA, None, False),
    ],
)
def test_auto_is_on_for_a_camera_under_dqn(trainer, sensor, typed, is_on):
    assert optimizer_for(trainer, (sensor,), BRANCHES, model_trains_encoder=typed).attaches_model == is_on


def test_a_misspelt_value_is_refused():
    with pytest.raises(Refusal, match="Write auto, true or false"):
        optimizer_for(model_trains_encoder="automatic")


@pytest.mark.parametrize("was_on", [False, True])
def test_auto_never_starts_to_pull_on_a_latent_that_has_learnt_without(tmp_path, was_on):
    game = {"game": "grid", "sensors": "camera:side=20"}
    train(tmp_path, "v1", tiny(DQN, model_trains_encoder=was_on), **game)
    longer = tiny(DQN)
    longer["default_settings"]["max_steps"] *= 2
    for run_id, flags in [("v2", {"initialize_from": "v1"}), ("v1", {"resume": True})]:
        run = train(tmp_path, run_id, longer, **game, **flags)
        assert run.trainer.optimizer.attaches_model == was_on


def test_fresh_weights_after_a_dropped_source_learn_as_a_fresh_start_does(tmp_path):
    game = {"game": "grid", "sensors": "camera:side=20"}
    train(tmp_path, "v1", tiny(DQN, model_trains_encoder=False), **game)
    trainer = train(tmp_path, "v2", tiny(DQN), **game, initialize_from="v1").trainer
    assert trainer.controller.builder.without_source(trainer.run).optimizer.attaches_model


def updated(trainer, update_count, updates, **keys):
    torch.manual_seed(0)
    optimizer = optimizer_for(trainer, actions=BRANCHES, **keys)
    algorithm = optimizer.algorithm
    algorithm.add(chunk_for(optimizer.graph.blueprint.spec, 40))
    algorithm.update_count = update_count
    batch = next(algorithm.batches()) if trainer == PPO else algorithm.draw()
    return optimizer.graph, [optimizer.update(batch) for _ in range(updates)]


@pytest.mark.parametrize(
    ("update_count", "keys", "period"),
    [
        (0, {}, 1),
        (10**6, {}, IDLE_MODEL_PERIOD),
        (10**6, {"model_trains_encoder": True}, 1),
        (10**6, {"use_bisim": True}, 1),
    ],
)
def test_a_model_that_nothing_learns_from_learns_seldom(update_count, keys, period):
    _, curves = updated(DQN, update_count, 2 * IDLE_MODEL_PERIOD, **keys)
    assert sum("Losses/Forward Loss" in each for each in curves) == len(curves) / period


@pytest.mark.parametrize("trainer", [PPO, DQN])
def test_how_often_an_idle_model_learns_changes_nothing_else(trainer):
    often, seldom = (updated(trainer, count, 3)[0] for count in (2, 1200 * IDLE_MODEL_PERIOD + 2))
    assert not torch.equal(often.forward.change.weight, seldom.forward.change.weight)
    for part in ("encoder", "policy"):
        torch.testing.assert_close(often.parts[part].state_dict(), seldom.parts[part].state_dict())
