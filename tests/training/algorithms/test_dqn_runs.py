"""dqn_transfer in the host's loop, and beside the other trainers."""

import copy

import numpy as np
import pytest
import torch

from mlagents_transfer.errors import Refusal
from mlagents_transfer.experience.columns import NO_ROW
from mlagents_transfer.player.world import World
from mlagents_transfer.storage.onnx.contract import why_unity_refuses
from mlagents_transfer.storage.onnx.run import OnnxPolicy
from mlagents_transfer.storage.onnx.source import OnnxSource
from tests.builders import (
    BRANCHES,
    EVERY_SWITCH,
    MEMORY,
    batch_for,
    changed,
    chunk_for,
    in_mode,
    labelled,
    optimizer_for,
    same,
    scramble,
    snapshot,
    tensors,
)
from tests.host import TRAINERS, files_of, reopened, tiny, train

DQN = "dqn_transfer"
ITS_SWITCHES = {"use_prioritized_replay": True, "use_distributional": True}


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return train(tmp_path_factory.mktemp("results"), "v1", tiny(DQN, 1200, probe_steps=600), "grid", "state")


def filled(**config):
    torch.manual_seed(0)
    optimizer = optimizer_for(DQN, actions=BRANCHES, **config)
    blueprint = scramble(optimizer.graph).blueprint
    optimizer.algorithm.add(chunk_for(blueprint.spec, 60, memory_size=blueprint.sizes.memory_size))
    return optimizer


@pytest.mark.parametrize("game", ["3dball", "hybrid_collector"])
def test_continuous_actions_are_refused(tmp_path, game):
    with pytest.raises(Refusal, match="discrete actions only.*trainer_type: sac_transfer"):
        train(tmp_path, "v1", tiny(DQN), game)
    assert not files_of(tmp_path)


def test_the_export_is_greedy_among_the_allowed_options(source):
    world, graph = World("grid", agents=200), source.graph
    with torch.no_grad():
        z = graph.encoder(tensors(world.observations))
        advantages = graph.policy.logits[0](graph.policy.hidden(z)).numpy()
    greedy = np.where(world.allowed(), advantages, -np.inf).argmax(axis=1)
    _, choices = OnnxPolicy(source.folder.export, deterministic=True)(world.observations, world.allowed())
    assert choices[:, 0].tolist() == greedy.tolist() != advantages.argmax(axis=1).tolist()
    assert why_unity_refuses(OnnxSource(source.folder.export), world.spec) == []


@pytest.mark.parametrize("chance", [0, 1])
@pytest.mark.statistical
def test_exploring_is_uniform_over_the_allowed_options_and_overrules_the_policy(tmp_path, chance):
    def stay(trainer):
        trainer.run.graph.policy.logits[0].bias.data[0] = 1e4

    exploring = {"exploration_initial_eps": chance, "exploration_final_eps": chance}
    config = tiny(DQN, 900, probe_steps=0, buffer_init_steps=5000, **exploring)
    data = train(tmp_path, "v1", config, "grid", until=stay).trainer.optimizer.algorithm.replay.data
    rows = np.flatnonzero(data["next"] != NO_ROW)
    choices, allowed = data["discrete"][rows, 0], data["allowed"][rows]
    assert allowed[np.arange(len(rows)), choices].all()
    expected = (allowed / allowed.sum(axis=1, keepdims=True)).mean(axis=0) if chance else [1, 0, 0, 0, 0]
    assert np.bincount(choices, minlength=5) / len(rows) == pytest.approx(expected, abs=0.04)


def test_exploration_runs_down_with_the_agents_age():
    optimizer = filled(exploration_initial_eps=0.5, exploration_final_eps=0.1, exploration_steps=100)
    chances = []
    for optimizer.algorithm.step, inherited in [(0, 0), (25, 0), (500, 0), (25, 25)]:
        in_mode(optimizer, inherited_steps=inherited)
        chances.append(optimizer.algorithm.exploration)
    assert chances == pytest.approx([0.5, 0.4, 0.1, 0.3])


def test_an_update_sets_the_priorities_of_what_it_drew():
    optimizer = filled(use_prioritized_replay=True, batch_size=8)
    before, batch = optimizer.algorithm.replay.priorities.copy(), optimizer.algorithm.draw()
    batch.reward.mul_(0.1)
    optimizer.update(batch)
    moved = set(np.flatnonzero(optimizer.algorithm.replay.priorities != before))
    assert moved and moved <= set(batch.extras["row"].tolist())


@pytest.mark.parametrize("switches", [{}, {**ITS_SWITCHES, **EVERY_SWITCH}])
def test_a_taped_update_is_the_plain_one_and_moves_every_part(switches):
    outcomes = []
    for use_tape in (False, True):
        optimizer = filled(use_tape=use_tape, **switches)
        before = snapshot(optimizer.graph)
        in_mode(optimizer, imitation_weight=1.0)
        teacher = copy.deepcopy(optimizer.graph)
        for _ in range(15):
            curves = optimizer.update(labelled(teacher, optimizer.algorithm.draw()))
        outcomes.append((snapshot(optimizer.graph), curves))
        assert changed(before, optimizer.graph) == set(before)
        assert bool(optimizer._routines[True, True].tapes) == use_tape
    torch.testing.assert_close(*outcomes, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("network", [{}, MEMORY])
def test_a_resumed_run_makes_the_same_next_update(tmp_path, network):
    top = {"reward_signals": {"curiosity": {"strength": 0.1}}}
    config = tiny(DQN, 500, network, top, save_replay_buffer=True, **ITS_SWITCHES, **EVERY_SWITCH)
    trained = train(tmp_path, "v1", config, "grid", irregular=True)
    assert len(trained.curves["Losses/Distribution Loss"]) > 3 and trained.curves["Policy/Curiosity Reward"]
    assert all(np.isfinite(values).all() for values in trained.curves.values())
    controllers = [trained.trainer.controller, reopened(trained, config)]
    runs = [each.run for each in controllers]
    saved, restored = (each.parts() for each in controllers)
    assert saved.keys() == restored.keys() and all(same(saved[part], restored[part]) for part in saved)
    for run in runs:
        torch.manual_seed(1)
        run.optimizer.algorithm.step = 100
        run.optimizer.update(batch_for(run.graph, 4, 6).with_extras({"row": torch.arange(4)}))
    first, second = (snapshot(run.graph) for run in runs)
    assert all(same(first[part], second[part]) for part in first)


def carried(tmp_path, old, trainer, sensors="state", actions="usual", **hyperparameters):
    config = tiny(trainer, 900, transfer_from=str(old.folder.path), **hyperparameters)
    return train(tmp_path, "v2", config, world=World("grid", sensors, seed=1, actions=actions))


def chances(graph, sensors, actions="usual"):
    world = World("grid", sensors, agents=50, actions=actions)
    z = graph.encoder(tensors(world.observations))
    return graph.policy(z, torch.from_numpy(world.allowed()).float(), None)[0].branches[0].exp()


@pytest.mark.parametrize("actions", ["usual", "added_branch", "added_option"])
def test_surgery_keeps_the_choices(tmp_path, source, actions):
    new = carried(tmp_path, source, DQN, "state,extra_after", actions, buffer_init_steps=10_000)
    old_options = chances(new.graph, "state,extra_after", actions)[:, :5]
    expected = chances(source.folder.newest().graph(), "state")
    torch.testing.assert_close(old_options / old_options.sum(dim=1, keepdim=True), expected, atol=1e-5, rtol=0)
    assert new.trainer.run.plan.method == "surgery"


def test_after_a_changed_switch_the_policy_is_kept_and_the_value_is_new(tmp_path, source):
    new = carried(tmp_path, source, DQN, use_distributional=True)
    assert new.trainer.run.plan.unfit == {"value": "use_distributional changed from false to true"}
    assert "policy" in new.trainer.run.plan.loaded and new.curves["Losses/Imitation Loss"]


@pytest.mark.parametrize("other", TRAINERS)
@pytest.mark.statistical
def test_it_teaches_another_trainer_which_teaches_it_back(tmp_path, source, other):
    there = carried(tmp_path / "there", source, other)
    back = carried(tmp_path / "back", there, DQN)
    for new in (there, back):
        plan, errors = new.trainer.run.plan, new.curves["Teacher/Imitation Error"]
        assert plan.method == "teacher" and ({"encoder", "forward", "reward"} <= plan.loaded) == (other == TRAINERS[0])
        assert all("trainer_type changed" in plan.unfit[part] for part in ("policy", "value"))
        assert errors[-1] < 0.5
