"""What makes a transferred agent a learner again."""

import logging
from dataclasses import replace

import numpy as np
import pytest

from mlagents_transfer.cli.scores import score
from mlagents_transfer.player.scoring import play_episodes
from mlagents_transfer.player.world import World
from mlagents_transfer.storage.onnx.export import export_onnx
from mlagents_transfer.storage.onnx.run import OnnxPolicy
from mlagents_transfer.transfer.evaluation import budgets
from mlagents_transfer.transfer.evaluation.evaluator import Evaluator
from mlagents_transfer.transfer.fine_tuning.renewal import Renewal
from tests.builders import changed, chunk_for, optimizer_for, same, snapshot
from tests.host import tiny, train
from tests.sources import BALL, BLIND, WIDE

PPO = "ppo_transfer"
TARGET = f"{BLIND},more_state:keep=8-9:name=Target"


@pytest.fixture
def source():
    return BALL


@pytest.fixture
def transfer(source, tmp_path, caplog):
    caplog.set_level(logging.INFO)

    def run(sensors, steps=2600, flags=None, **keys):
        config = tiny(PPO, steps, WIDE, transfer_from=str(source.path), probe_steps=0, **keys)
        return train(tmp_path, "v2", config, "ball_target", sensors, **flags or {})

    return run


def actions_of(model, sensors):
    return OnnxPolicy(model, deterministic=True)(World("ball_target", sensors, agents=100).observations, None)[0]


@pytest.mark.statistical
def test_inputs_that_matter_renew_the_agent_once_and_it_keeps_its_skill(transfer, source, caplog):
    run = transfer(TARGET, flags={"until": lambda each: each.run.renewal.is_done}).trainer.run
    assert run.graph.encoder.skip.weight.all() and same(
        run.optimizer.anchor.policy.state_dict(), run.graph.policy.state_dict()
    )
    rng = np.random.default_rng(0)
    lucky = play_episodes(
        World("ball_target", BLIND, 200), lambda *_: (rng.uniform(-1, 1, (200, 2)), np.zeros((200, 0)))
    )
    before, after = (
        score(source.export, "ball_target", BLIND, 200),
        score(export_onnx(run.graph), "ball_target", TARGET, 200),
    )
    assert after - lucky.mean() > (before - lucky.mean()) / 2 > 0
    assert transfer(TARGET, 4000, {"resume": True}).trainer.run.renewal.is_done
    assert caplog.text.count("explores again, with its skill copied into fresh weights") == 1


@pytest.mark.statistical
def test_noise_renews_nothing(transfer):
    assert not transfer(f"{BLIND},noise").trainer.run.renewal.is_done


@pytest.mark.statistical
def test_a_frozen_part_is_never_renewed(transfer, caplog):
    transfer(TARGET, train_model=False)
    assert "explores again" in caplog.text and "fresh weights" not in caplog.text


@pytest.mark.parametrize(("feature_size", "grows"), [(None, True), (16, False)])
def test_the_latent_grows_with_the_agent_unless_the_config_sets_it(transfer, source, feature_size, grows):
    sensors = f"{BLIND},rays:stack=3"
    ended = transfer(sensors, 50, feature_size=feature_size)
    assert (ended.graph.blueprint.sizes.feature_size > 16) == grows
    np.testing.assert_allclose(actions_of(ended.folder.export, sensors), actions_of(source.export, BLIND), atol=1e-5)


@pytest.mark.parametrize(("rewards", "stalls"), [((1, 2, 3), False), ((1, 2, 1.9), True)])
def test_an_agent_without_its_skill_is_renewed_when_its_score_stops_rising(monkeypatch, rewards, stalls):
    monkeypatch.setattr(budgets, "STALL_ROUND", budgets.Budget(0, 1500))
    optimizer = optimizer_for()
    graph, rng = optimizer.graph, np.random.default_rng(0)
    renewal, evaluator, before = Renewal(graph, optimizer, frozenset(graph.parts)), Evaluator(), snapshot(graph)
    for number, reward in enumerate(np.repeat([0, *rewards], 15)[4:]):
        each = replace(chunk_for(graph.blueprint.spec, 100, rng, reward=[reward] * 100), episode=number, ended=True)
        evaluator.observe(each)
        renewal.observe(each, lacks_skill=True)
        renewal.update(evaluator, lacks_skill=True)
    assert renewal.is_done == stalls == ("policy" in changed(before, graph))
