"""What docs/architecture.md says of adding a stage, a method, an algorithm and a reward signal."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from mlagents.plugins import all_trainer_settings, all_trainer_types

from mlagents_transfer.objectives.loss import Loss
from mlagents_transfer.settings import SACTransferSettings
from mlagents_transfer.training.algorithms.off_policy import OffPolicy
from mlagents_transfer.training.signals.signal import Signal
from mlagents_transfer.training.signals.table import SIGNALS
from mlagents_transfer.training.trainers import trainer_for
from mlagents_transfer.transfer.methods import METHODS, Surgery
from mlagents_transfer.transfer.stages.stage import Stage
from mlagents_transfer.transfer.stages.table import STAGES
from tests.builders import same
from tests.host import TRAINERS, stage_of, tiny, train


class Pause(Stage):
    """Nothing learns for 1,000 steps."""

    name = "pause"
    waited = 0

    def mode(self):
        return replace(super().mode(), learning=frozenset())

    def observe(self, chunk):
        self.waited += len(chunk)

    def advance(self, final):
        return self.waited >= 1000

    def state(self):
        return {"waited": self.waited}

    def restore(self, state, checkpoint):
        self.waited = state["waited"]


class PausedSurgery(Surgery):
    stages = ("pause", "training")


def test_a_stage_runs_in_its_turn_and_is_resumed(tmp_path, monkeypatch):
    monkeypatch.setitem(STAGES, Pause.name, Pause)
    monkeypatch.setitem(METHODS, "surgery", PausedSurgery)
    source = train(tmp_path, "v1", tiny(TRAINERS[0], 600)).folder.newest()
    stopped = train(tmp_path, "v2", tiny(TRAINERS[0], 800, probe_steps=0), initialize_from="v1")
    assert stage_of(stopped.trainer) == "pause" and same(stopped.folder.newest().read("value"), source.read("value"))
    resumed = train(tmp_path, "v2", tiny(TRAINERS[0], 1500, probe_steps=0), resume=True)
    assert stage_of(resumed.trainer) == "training" and resumed.curves["Losses/Policy Loss"]


class Cloner(OffPolicy):
    """Pulls the policy's mean action towards 0.5."""

    policy_form, value_form = "squashed", "action"

    def algorithm_loss(self, batch, policy_z, value_z, target_z):
        policy, _ = self.graph.policy(batch.now(policy_z), batch.now(batch.allowed), batch.policy_memory)
        loss = (policy.mean - 0.5).square().mean()
        return Loss(loss, {"policy_loss": loss, "Cloner/Mean": policy.mean.mean()})


def test_an_algorithm_trains_and_draws_its_metrics(tmp_path, monkeypatch):
    monkeypatch.setitem(all_trainer_types, "cloner", trainer_for("cloner", Cloner, SACTransferSettings))
    monkeypatch.setitem(all_trainer_settings, "cloner", SACTransferSettings)
    config = tiny("sac_transfer", top={"trainer_type": "cloner"}, steps_per_update=5, learning_rate=0.03)
    curves = train(tmp_path, "v1", config).curves
    assert curves["Cloner/Mean"][-1] == pytest.approx(0.5, abs=0.1) and curves["Losses/Policy Loss"]


class Living(Signal):
    """Pays 1 for each step."""

    @classmethod
    def configured(cls, setup):
        return [cls(setup, "living", gamma=0.9)]

    def rewards(self, batch):
        return torch.ones_like(batch.mask)


@pytest.mark.parametrize("trainer", TRAINERS)
def test_a_reward_signal_is_paid_learnt_and_resumed(tmp_path, monkeypatch, trainer):
    monkeypatch.setattr("mlagents_transfer.training.optimizer.SIGNALS", [*SIGNALS, Living])
    trained = train(tmp_path, "v1", tiny(trainer, 700, probe_steps=0))
    paid = np.array(trained.curves["Policy/Living Reward"])
    assert len(paid) and (paid % 1 == 0).all() and paid.min() > 1 and trained.curves["Policy/Living Value Estimate"]
    (restored,) = train(tmp_path, "v1", tiny(trainer, 700), resume=True).trainer.optimizer.algorithm.signals
    assert same(restored.state(), trained.folder.newest().read("signal_living"))
