"""Where each gradient stops, and what each loss is aimed at."""

import pytest
import torch

from mlagents_transfer.objectives.latents import LastFrames, encode
from mlagents_transfer.objectives.model import forward_loss, model_losses
from tests.builders import (
    CAMERA,
    EVERY_SWITCH,
    MEMORY,
    VECTOR,
    batch_for,
    graph_for,
    optimizer_for,
    reached_by,
    scramble,
)


def losses_of(graph, batch, attached, reuse=True):
    latents = encode(graph, batch, reuse, last_frames=LastFrames.LEARNT_FROM)
    return latents, model_losses(graph, batch, latents, attached=attached, with_prior=True)


@pytest.mark.parametrize("reuse", [True, False])
@pytest.mark.parametrize("attached", [False, True])
def test_model_losses(attached, reuse):
    graph = scramble(graph_for(**EVERY_SWITCH))
    _, losses = losses_of(graph, batch_for(graph), attached, reuse)
    inputs = {"action_encoder", "encoder"} if attached else {"action_encoder"}
    assert {name: reached_by(loss, graph) for name, loss in losses.items()} == {
        "forward_loss": {"forward", *inputs},
        **({"contrastive_loss": {"forward", *inputs}} if attached else {}),
        "forward_sigma_loss": {"forward"},
        "reward_loss": {"reward", *inputs},
        "done_loss": {"reward", *inputs},
        "inverse_loss": {"inverse", "encoder"},
        "kl_loss": {"encoder"},
    }


@pytest.mark.parametrize("reuse", [True, False])
@pytest.mark.parametrize("attached", [False, True])
def test_forward_loss_and_its_gradient_are_the_designs(attached, reuse):
    graph = scramble(graph_for())
    batch = batch_for(graph)
    z, next_z = (graph.encoder([side(batch.observations[0])]) for side in (batch.now, batch.after))
    target = next_z.detach() if reuse else graph.target_encoder([batch.after(batch.observations[0])])
    action = graph.action_encoder(batch.continuous, batch.discrete)
    expected = forward_loss(graph.forward(z if attached else z.detach(), action).mean, target, batch.mask)
    actual = losses_of(graph, batch, attached, reuse)[1]["forward_loss"]
    torch.testing.assert_close(actual, expected)
    weights = [graph.forward.change.weight] + [graph.encoder.skip.weight] * attached
    torch.testing.assert_close(torch.autograd.grad(actual, weights), torch.autograd.grad(expected, weights))


def test_a_frozen_model_pulls_by_the_contrast_and_not_by_its_squared_error():
    graph = scramble(graph_for())
    graph.let_learn({"encoder"})
    _, losses = losses_of(graph, batch_for(graph), attached=True)
    assert not losses["forward_loss"].requires_grad
    assert reached_by(losses["contrastive_loss"], graph) == {"encoder"}


def test_sigma_learns_from_the_detached_error():
    graph = scramble(graph_for(use_var_predict=True))
    losses_of(graph, batch_for(graph), attached=True)[1]["forward_sigma_loss"].backward()
    moved = {name for name, each in graph.forward.named_parameters() if each.grad is not None}
    assert moved == {"spread.weight", "spread.bias"}


@pytest.mark.parametrize("network", [{}, MEMORY])
@pytest.mark.parametrize("trainer", ["ppo_transfer", "sac_transfer"])
def test_the_critics_loss_and_the_policys_reach_no_part_in_common(trainer, network):
    algorithm = optimizer_for(trainer, network=network).algorithm
    graph = scramble(algorithm.graph)
    batch = batch_for(graph, length=4 if network else 1)
    batch = batch.with_extras({name: torch.tensor(each) for name, each in algorithm.coefficients().items()})
    z, value_z = graph.latents(batch.observations)
    _, curves = algorithm.algorithm_loss(batch, z, value_z, value_z.detach())
    assert reached_by(curves["value_loss"], graph) == {"value", "trunk"}
    assert reached_by(curves["policy_loss"], graph) == {"policy", "encoder"}
    assert graph.entropy is None or reached_by(curves["entropy_coefficient_loss"], graph) == {"entropy"}


def test_sparing_the_last_frames_changes_no_latent():
    graph = scramble(graph_for(sensors=(CAMERA, VECTOR), use_var_encoder=True))
    batch = batch_for(graph, length=3)
    whole, spared = (encode(graph, batch, True, each) for each in (LastFrames.LEARNT_FROM, LastFrames.READ))
    torch.testing.assert_close((whole.z, *whole.gaussian), (spared.z, *spared.gaussian))
    assert not torch.equal(whole.sampled, whole.z)
