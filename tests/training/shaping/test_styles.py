import numpy as np
import pytest
import torch

from mlagents_transfer.networks.styles import for_policy
from mlagents_transfer.scoring import budgets
from mlagents_transfer.storage.onnx.contract import contract_breaches
from mlagents_transfer.storage.onnx.export import export_onnx
from mlagents_transfer.storage.onnx.run import OnnxPolicy
from tests.builders import MEMORY, batch_for, changed, chunk_for, frames_for, graph_for, scramble, snapshot, tensors
from tests.shapers import shaped


def play(optimizer, scores, lengths=(10, 10, 10), episodes=60):
    spec = optimizer.graph.blueprint.spec
    for episode in range(episodes):
        style, steps = episode % 3, lengths[episode % 3]
        columns = {"style": np.full(steps, style), "reward": np.full(steps, scores[style] / steps)}
        optimizer.shaping.observe(chunk_for(spec, steps, episode=episode, ended=True, **columns))


@pytest.mark.parametrize("network", [None, MEMORY])
def test_an_export_plays_its_style_and_the_first_needs_no_weights_of_its_own(network, operators):
    graph = scramble(graph_for(styles=3, network=network))
    spec, memory = graph.blueprint.spec, torch.zeros(4, graph.blueprint.sizes.memory_size)
    frames = frames_for(spec.sensors, 4, np.random.default_rng(0))
    z = graph.encoder(tensors(frames))
    assert for_policy(graph.styles, z, torch.zeros(4)).equal(z)
    for style in range(3):
        wanted = graph.policy(for_policy(graph.styles, z, torch.full((4,), style)), torch.ones(4, 5), memory)[0].mean
        played, _ = OnnxPolicy(model := export_onnx(graph, style), deterministic=True)(frames, None)
        np.testing.assert_allclose(played, graph.policy.to_game(wanted).detach(), atol=1e-5)
        assert contract_breaches(model, operators, spec) == []


def test_one_style_needs_no_weights():
    assert graph_for().styles is None and graph_for(styles=0).styles is None


def test_ppos_ratios_start_at_1_for_every_style():
    optimizer, _ = shaped("ppo_transfer", styles=3, network=MEMORY)
    graph = scramble(optimizer.graph)
    for style in range(3):
        optimizer.algorithm.add(
            chunk_for(graph.blueprint.spec, 48, memory_size=8, episode=style, style=np.full(48, style))
        )
    batch = next(optimizer.algorithm.batches())
    assert len(set(batch.styles.tolist())) > 1 and not batch.styles.view(5, -1).diff(dim=0).any()
    z = batch.now(for_policy(graph.styles, graph.encoder(batch.observations), batch.styles))
    policy, _ = graph.policy(z, batch.now(batch.allowed), batch.policy_memory, batch.length)
    torch.testing.assert_close(policy.log_prob(batch.extras["sample"], batch.discrete), batch.extras["log_prob"])


def test_styles_take_turns_and_change_in_an_endless_episode(monkeypatch):
    monkeypatch.setattr(budgets, "LONGEST_EPISODE", 2)
    shaping = shaped("ppo_transfer", styles=3)[0].shaping

    def cast():
        return shaping.acting_inputs(["a", "b", "c"], ["a", "squad", "squad"])["style"].tolist()

    assert [cast(), cast()] == [[0, 1, 1]] * 2
    shaping.end_episode("a")
    assert [cast(), cast()] == [[2, 1, 1], [2, 0, 0]]


def test_a_style_is_paid_only_near_the_first_ones_score_and_the_first_never():
    optimizer, shaper = shaped("ppo_transfer", styles=3)
    play(optimizer, [10, 9.9, 5])
    assert (shaper.signals[0].pay > 0).tolist() == [False, True, False] and not shaper.is_met
    assert shaper.findings[0].startswith("Its styles score 10 / 9.9 / 5, and can be told apart")


def test_without_rewards_all_are_paid():
    optimizer, shaper = shaped("sac_transfer", styles=3, top={"reward_signals": {"extrinsic": {"strength": 0}}})
    play(optimizer, [10, 9.9, 5])
    assert shaper.signals[0].pay.tolist() == [1, 1, 1]


def test_dragging_an_episode_out_costs_and_cutting_it_short_does_too():
    optimizer, shaper = shaped("ppo_transfer", styles=3)
    play(optimizer, [10, 10, 10], lengths=(8, 16, 4))
    assert shaper.signals[0].toll.sign().tolist() == [0, 1, -1]


def test_the_discriminator_pays_for_being_recognised_and_leaves_the_agent_alone():
    optimizer, shaper = shaped("ppo_transfer", styles=2)
    (discriminator,), graph = shaper.signals, optimizer.graph
    batch, before = batch_for(graph, 30), snapshot(graph)
    style = (batch.after(batch.observations[0])[:, 0] > 1).float()
    for _ in range(150):
        discriminator.learn(batch.with_extras({"style": style}))
    own, other = (discriminator.rewards(batch.with_extras({"style": each})) for each in (style, 1 - style))
    assert (own > other).all() and abs(own.mean()) < 0.1 and not changed(before, graph)
