from dataclasses import replace

import numpy as np
import pytest
import torch

from mlagents_transfer.objectives.loss import Loss
from mlagents_transfer.player.world import World
from mlagents_transfer.storage.onnx.run import OnnxPolicy
from mlagents_transfer.training.shaping import smoothing
from tests.builders import MEMORY, batch_for, reached_by, scramble
from tests.host import tiny, train
from tests.shapers import shaped


def penalty_of(optimizer, shaper, batch):
    torch.manual_seed(0)
    z, value_z = optimizer.graph.latents(batch.observations)
    is_sac = optimizer.graph.policy.squashed
    return shaper.penalty(
        batch, z, optimizer.algorithm.algorithm_loss(batch, z, value_z, value_z) if is_sac else Loss(z.sum(), {})
    )


@pytest.mark.parametrize("network", [None, MEMORY])
def test_it_is_the_change_of_the_deterministic_action_and_moves_only_what_acts(monkeypatch, network):
    monkeypatch.setattr(smoothing, "SPATIAL_SHARE", 0)
    monkeypatch.setattr(smoothing, "NEGLIGIBLE", 1e-6)
    optimizer, shaper = shaped("ppo_transfer", action_smoothing=3, network=network)
    graph = scramble(optimizer.graph)
    batch = batch_for(graph, length=4)
    batch.mask[-6:] = 0
    mean = graph.policy(graph.encoder(batch.observations), batch.allowed, batch.policy_memory, 5)[0].mean
    wanted = graph.policy.to_game(mean).view(5, 6, 2)[:4].diff(dim=0).abs().mean().item()
    loss, metrics = penalty_of(optimizer, shaper, batch)
    assert (metrics["action_change"].item(), loss.item()) == pytest.approx(
        (wanted, 3 * smoothing.PPO_WEIGHT * wanted), rel=1e-3
    )
    assert reached_by(loss, graph) == {"encoder", "policy"}


def test_a_still_scene_is_penalised_only_for_noise(monkeypatch):
    optimizer, shaper = shaped("ppo_transfer", action_smoothing=1)
    batch = batch_for(scramble(optimizer.graph))
    still = replace(batch, observations=[batch.observations[0][:6].repeat(2, 1)])
    shaken, metrics = penalty_of(optimizer, shaper, still)
    monkeypatch.setattr(smoothing, "LATENT_NOISE", 0)
    assert metrics["action_change"] == 0 and shaken > penalty_of(optimizer, shaper, still).total


def test_under_sac_it_grows_with_the_critics_slope_and_leaves_the_critic_alone():
    optimizer, shaper = shaped("sac_transfer", action_smoothing=1)
    graph = scramble(optimizer.graph)
    graph.value.reach.fill_(torch.inf)
    small = penalty_of(optimizer, shaper, batch := batch_for(graph)).total
    assert reached_by(small, graph) == {"encoder", "policy"}
    graph.value.atoms.mul_(100)
    assert penalty_of(optimizer, shaper, batch).total.item() == pytest.approx(100 * small.item(), rel=1e-3)


def test_sacs_noise_is_standard_and_correlated_within_an_episode_alone():
    assert shaped("ppo_transfer", action_smoothing=1)[0].shaping.acting_inputs(["a"]) == {}
    shaping, agents = shaped("sac_transfer", action_smoothing=1)[0].shaping, list(map(str, range(5000)))
    first, second = (shaping.acting_inputs(agents)["noise"].ravel() for _ in range(2))
    for agent in agents:
        shaping.end_episode(agent)
    third = shaping.acting_inputs(agents)["noise"].ravel()
    np.testing.assert_allclose(np.cov([first, second, third]), [[1, 0.5, 0], [0.5, 1, 0], [0, 0, 1]], atol=0.06)


def descend(shaper, sensitivity, rounds=100):
    """The agent's change shrinks by the weight times `sensitivity`, and learning pulls it back up."""
    change = 0.2
    for _ in range(4 * rounds):
        for _ in range(10):
            shaper.take_note({"action_change": torch.tensor(change)})
        shaper.tune(0.25)
        change *= np.exp(0.25 * (0.02 - sensitivity * shaper.curves["smoothing_weight"]))
    return change / 0.2


@pytest.mark.parametrize("sensitivity", [0.02, 0.2])
def test_a_trained_agents_change_is_led_to_the_same_share_in_any_game(sensitivity):
    _, shaper = shaped("ppo_transfer", action_smoothing=1)
    shaper.restore({"numbers": torch.tensor([0, 0, 0, 1, 0, 0, 0, 0.0])})
    shaper.start(is_trained=True)
    assert descend(shaper, sensitivity) == pytest.approx(smoothing.SHARE_AT_1, rel=0.1) and shaper.is_met
    assert shaper.findings[0].endswith("of what they did, and 45% is aimed at.")


@pytest.mark.parametrize(("later", "share"), [(1, None), (2, 0.45)])
def test_an_agent_that_is_smooth_already_is_smoothed_only_by_what_is_added(later, share):
    (_, first), (_, second) = (shaped("ppo_transfer", action_smoothing=each) for each in (1, later))
    second.restore(first.state())
    second.start(is_trained=True)
    assert descend(second, 0.02) == pytest.approx(share or 1, rel=0.1)


def test_the_export_steers_without_noise_for_as_long_as_the_key_is_set(tmp_path):
    def has_noise(steps, smoothing, **flags):
        trained = train(tmp_path, "run", tiny("ppo_transfer", steps, action_smoothing=smoothing), **flags)
        outputs = OnnxPolicy(trained.folder.export).run(World("3dball").observations)
        return not np.array_equal(outputs["continuous_actions"], outputs["deterministic_continuous_actions"])

    assert [has_noise(200, 1), has_noise(400, 0, resume=True), has_noise(600, 1, resume=True)] == [False, True, False]


def test_it_works_beside_an_entity_branch(tmp_path):
    config = tiny("ppo_transfer", 300, action_smoothing=1, entity_branches={0: "Things"})
    trained = train(tmp_path, "run", config, world=World("targets", actions="added_continuous"))
    assert trained.trainer.optimizer.algorithm.update_count
