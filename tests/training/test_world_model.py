"""How seldom the world model learns where it does not train the encoder."""

import pytest
import torch

from mlagents_transfer.training.optimizer import IDLE_MODEL_PERIOD
from tests.builders import BRANCHES, chunk_for, optimizer_for

DQN, PPO = "dqn_transfer", "ppo_transfer"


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
