"""No tensor strays to another device. Where there is no card, `tests.card` stands in for one."""

import contextlib
import logging

import numpy as np
import pytest
import torch

from mlagents_transfer.errors import Refusal
from mlagents_transfer.player.recorder import record_demo
from mlagents_transfer.player.world import World
from mlagents_transfer.scoring import budgets
from mlagents_transfer.training.host.device import settle_device
from tests import card
from tests.builders import CAMERA, EVERY_SWITCH, MEMORY, VECTOR, chunk_for, optimizer_for
from tests.card import a_card, hosts_torch
from tests.host import has_drawn, on_device, tiny, train
from tests.short_stages import shorten_stages
from tests.sources import BALL, BLIND, WIDE

PPO, SAC, DQN = "ppo_transfer", "sac_transfer", "dqn_transfer"


@pytest.fixture
def on_the_card(monkeypatch, caplog):
    caplog.set_level(logging.INFO)
    shorten_stages(monkeypatch)
    for budget in ("FIRST_LESSONS", "COLUMN_CHECK"):
        monkeypatch.setattr(budgets, budget, budgets.Budget(0, 100))
    with a_card():
        yield


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    results = tmp_path_factory.mktemp("sources")
    with a_card():
        for name in (PPO, SAC, DQN):
            train(results, name, tiny(name, 800, probe_steps=600), "grid", "state,extra_after")
    return results


@pytest.mark.parametrize(
    "mistake",
    [
        lambda: torch.ones(2) + torch.from_numpy(np.ones(2, np.float32)),
        lambda: torch.ones(2).numpy(),
        lambda: np.asarray(torch.ones(2)),
        lambda: torch.ones(2).cpu()[torch.arange(2)],
        lambda: torch.nn.Linear(2, 2)(torch.ones(2, device="cpu") * 2),
    ],
)
def test_the_stand_in_refuses_what_a_card_does(mistake):
    with a_card(), pytest.raises((card.WrongDevice, RuntimeError, TypeError)):
        mistake()


METHODS = {
    "surgery": ("state:stack=2,extra_after,noise", {}),
    "teacher": ("mixed,teacher/state,teacher/extra_after", {}),
    "align": ("mixed", {}),
    "model": ("mixed", {"transfer_method": "model"}),
}


@pytest.mark.parametrize("name", [PPO, SAC, DQN])
@pytest.mark.parametrize("method", METHODS)
def test_each_trainer_and_method_transfers_and_resumes(sources, on_the_card, tmp_path, name, method):
    sensors, keys = METHODS[method]
    steps = 600 if method == "align" else 180
    for most, flags in [(steps, {}), (2 * steps, {"resume": True})]:
        config = tiny(name, most, transfer_from=str(sources / name), **keys)
        run = train(tmp_path, "v2", config, "grid", sensors, **flags)
    assert run.folder.newest().manifest.step >= most and not run.has_failed
    assert run.trainer.run.plan.method in (method, None) and run.graph.encoder.skip.weight.device.type == "cuda"


@pytest.mark.parametrize("name", [PPO, SAC, DQN])
def test_every_sensor_signal_and_switch(on_the_card, tmp_path, name):
    demo = str(tmp_path / "expert.demo")
    record_demo(tmp_path / "expert.demo", World("lock", "state", 1), 1)
    signals = {"curiosity": {}, "rnd": {}, "gail": {"demo_path": demo, "use_vail": True, "use_actions": True}}
    top = {"reward_signals": signals, "behavioral_cloning": {"demo_path": demo, "num_epoch": 1}}
    own = {DQN: {"use_prioritized_replay": True, "use_distributional": True}, SAC: {"save_replay_buffer": True}}
    config = tiny(name, 2000, MEMORY, top, probe_steps=0, **EVERY_SWITCH, **own.get(name, {}))
    for flags in ({}, {"resume": True}):
        helped = train(tmp_path, "helped", config, "lock", until=has_drawn("Losses/Pretraining Loss"), **flags)
        assert helped.curves["Losses/GAIL Loss"] and helped.curves["Losses/Pretraining Loss"]
    game = "collector" if name == DQN else "hybrid_collector"
    config, sensors = tiny(name, 2000, probe_steps=0), "state,extra_after:goal=true,camera:side=20,entities"
    seeing = train(tmp_path, "seeing", config, game, sensors, until=has_drawn("Losses/Value Loss"))
    assert seeing.curves["Losses/Value Loss"] and not seeing.has_failed


def test_an_added_action_and_added_sensors(on_the_card, tmp_path):
    config = tiny(PPO, 4000, WIDE, transfer_from=str(BALL.path), probe_steps=0, load_value=False)
    world = World("ball_target", f"{BLIND},more_state:keep=8-9:name=Target,rays:stack=3", actions="added_branch")
    assert train(tmp_path, "v2", config, world=world, until=has_drawn("Losses/Imitation Loss")).curves[
        "Losses/Imitation Loss"
    ]


def test_teams_under_self_play_and_their_transfer(on_the_card, tmp_path):
    config = tiny("poca_transfer", 1500, MEMORY, {"self_play": {"swap_steps": 100}}, probe_steps=100)
    for run_id, sensors, flags in [("v1", "state", {}), ("v2", "state,extra_after", {"initialize_from": "v1"})]:
        world = World("football", sensors, is_duel=True)
        run = train(tmp_path, run_id, config, world=world, until=has_drawn("Losses/Policy Loss"), **flags)
        assert run.curves["Losses/Baseline Loss"] and not run.graph.group_value.head.weight.is_cpu


@pytest.fixture
def chosen():
    """As --torch-device does, on a machine whose card ML-Agents has made the default already."""

    def choose(device):
        torch.set_default_device("meta")
        hosts_torch._device = torch.device(device)

    with on_device("cpu"):
        yield choose


def test_a_checkpoint_is_read_to_the_cpu_whatever_the_default(chosen):
    chosen("cpu")
    assert all(each.is_cpu for part in ("probe", "recent", "policy") for each in BALL.newest().read(part).values())


@pytest.mark.parametrize("device", ["cpu", "mps"])
def test_the_cpu_beside_a_card(chosen, tmp_path, caplog, device):
    chosen(device)
    run = train(tmp_path, "v2", tiny(PPO, 100, WIDE, transfer_from=str(BALL.path)), "ball_target", BLIND)
    assert run.graph.encoder.skip.weight.is_cpu and run.folder.export.is_file()
    assert ("trains on the CPU and not on mps" in caplog.text) == (device == "mps")


@pytest.mark.parametrize(("cards", "refusal"), [(0, "finds no CUDA device"), (1, "no cuda:1, only cuda:0"), (2, None)])
def test_the_second_card(chosen, monkeypatch, cards, refusal):
    chosen("cuda:1")
    told = []
    with monkeypatch.context() as patch:
        patch.setattr(torch.cuda, "is_available", lambda: cards > 0)
        patch.setattr(torch.cuda, "device_count", lambda: cards)
        patch.setattr(torch.cuda, "set_device", told.append)
        patch.setattr(torch, "set_default_device", told.append)
        with pytest.raises(Refusal, match=refusal) if refusal else contextlib.nullcontext():
            settle_device()
    assert told == ([] if refusal else [1, torch.device("cuda:1")])


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")
@pytest.mark.parametrize("name", [PPO, SAC])
@pytest.mark.parametrize("threaded", [False, True])
def test_a_real_card_under_threads_too(tmp_path, name, threaded):
    config, game = tiny(name, top={"threaded": threaded, "reward_signals": {"curiosity": {}}}), "hybrid_collector"
    with a_card():
        train(tmp_path, "v1", config, game, "state,camera")
        taught = train(tmp_path, "v2", config, game, "rays,teacher/state,teacher/camera", initialize_from="v1")
    assert taught.graph.encoder.skip.weight.is_cuda and taught.folder.export.is_file()


def test_ppos_frames_go_to_the_card_once_for_all_epochs(on_the_card):
    optimizer = optimizer_for(PPO, (VECTOR, CAMERA), batch_size=8, num_epoch=2)
    optimizer.algorithm.add(chunk := chunk_for(optimizer.graph.blueprint.spec, 32, reward=range(32)))
    rollout, batches = optimizer.algorithm.rollout, optimizer.algorithm.batches()
    next(batches)
    rollout["obs_0"][:], rollout["obs_1"][:] = 0, 0
    for batch in batches:
        steps = batch.reward.long().cpu().numpy()
        for frames, played in zip(batch.observations, chunk.observations):
            assert not frames.is_cpu
            np.testing.assert_allclose(batch.now(frames).cpu().numpy(), played[steps], atol=1e-6)


@pytest.mark.parametrize("trainer", [PPO, SAC, DQN])
def test_a_slate(on_the_card, tmp_path, trainer):
    config = tiny(trainer, 300, entity_branches=dict.fromkeys(range(3), "Things"))
    assert train(tmp_path, "run", config, "shop").trainer.optimizer.algorithm.update_count
