"""The critic reads the Teacher/ sensors, and the agent that ships does not."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from mlagents_transfer.player.world import World
from mlagents_transfer.spec import Sensor
from mlagents_transfer.storage.onnx.source import OnnxSource
from mlagents_transfer.transfer.weights.graft import with_privileged
from tests.builders import CAMERA, MEMORY, VECTOR, batch_for, frames_for, graph_for, optimizer_for, scramble, tensors
from tests.host import has_drawn, tiny, train

WITH_CRITICS = ["ppo_transfer", "sac_transfer", "poca_transfer"]
SECRET, EYE = Sensor("Teacher/Secret", (3,)), replace(CAMERA, name="Teacher/Eye")


@pytest.mark.parametrize("trainer", WITH_CRITICS[:2])
def test_only_the_critics_loss_hangs_on_them(trainer):
    def curves(secret):
        torch.manual_seed(0)
        optimizer = optimizer_for(trainer, privileged=[SECRET])
        (batch := batch_for(optimizer.graph)).privileged[0].mul_(secret)
        return optimizer.update(batch)

    told, untold = curves(1), curves(0)
    assert told["Losses/Value Loss"] != untold["Losses/Value Loss"]
    assert all(told[name] == untold[name] for name in ("Policy/Entropy", "Losses/Forward Loss"))


@pytest.mark.parametrize(
    "keys", [{"trainer": "dqn_transfer"}, {"shared_critic": True}, {"separate_policy_train": True}]
)
def test_a_critic_without_a_trunk_leaves_them_unread(keys):
    graph = graph_for(privileged=[SECRET], **keys)
    assert graph.trunk is None and not graph.blueprint.privileged


def test_an_added_one_changes_no_value_and_a_removed_one_is_held_at_its_mean():
    old = scramble(graph_for(privileged=[EYE, SECRET]))
    own, eye, secret = tensors(frames_for([VECTOR, EYE, SECRET], 7, np.random.default_rng(0)))
    usual_eye = old.trunk.fronts[1].normaliser.usual().expand_as(eye)
    new = with_privileged(old, (Sensor("Teacher/New", (2,)), SECRET))
    torch.testing.assert_close(new.trunk([own, torch.randn(7, 2), secret]), old.trunk([own, usual_eye, secret]))


def has_learnt(trainer):
    return trainer.policy.decisions > 300 and has_drawn("Losses/Value Loss")(trainer)


@pytest.mark.parametrize("network", [{}, MEMORY])
@pytest.mark.parametrize("trainer", WITH_CRITICS)
def test_a_run_learns_from_them_exports_without_them_and_resumes_when_they_go(tmp_path, trainer, network):
    game, config = ("escape" if trainer == "poca_transfer" else "pole", tiny(trainer, 5000, network, probe_steps=0))
    own = World(game, "state").spec
    for sensors, resume in [("state,teacher/extra_after", False), ("state", True), ("state,teacher/noise", True)]:
        run = train(tmp_path, "v1", config, game, sensors, resume=resume, until=has_learnt)
        graph, secrets = (
            run.graph,
            [each for each in World(game, sensors).spec.sensors if each not in own.sensors],
        )
        assert list(graph.blueprint.privileged) == secrets and not run.has_failed
        assert not secrets or run.graph.trunk.skip.weight[:, own.sensors[0].size :].any()
        assert [each.shape for each in OnnxSource(run.folder.export).spec.sensors] == [own.sensors[0].shape]
        assert not getattr(run.trainer.optimizer.algorithm, "_steps_lost", 0)


@pytest.mark.parametrize("trainer", WITH_CRITICS[:2])
def test_the_critic_survives_a_swap_of_sensors_whole(tmp_path, trainer):
    old = train(tmp_path, "v1", tiny(trainer), "pole", "state").graph
    world = World("pole", "mixed,teacher/state", 9)
    new = train(
        tmp_path, "v2", tiny(trainer), world=world, initialize_from="v1", until=lambda each: each.get_step
    ).graph
    by_name = dict(zip(world.spec.sensors, tensors(world.observations)))
    frames = [by_name[each] for each in new.blueprint.critic_sensors]
    torch.testing.assert_close(new.trunk(frames), old.trunk(frames[1:]))
    torch.testing.assert_close(new.value.state_dict(), old.value.state_dict())


def test_a_transfer_may_add_one_for_the_critic_alone(tmp_path, caplog):
    caplog.set_level("INFO")
    train(tmp_path, "v1", tiny("ppo_transfer"), "pole", "state")
    run = train(tmp_path, "v2", tiny("ppo_transfer"), "pole", "state,teacher/noise", initialize_from="v1")
    assert run.trainer.run.plan.method == "surgery" and "for the critic alone, and not in the export" in caplog.text
