"""What follows the game or the algorithm, so that one setting serves them all."""

import pytest
import torch

from mlagents_transfer.networks.adam import gradients_of
from mlagents_transfer.objectives.latents import LastFrames, encode
from mlagents_transfer.objectives.model import encoder_loss
from tests.builders import BRANCHES, batch_for, changed, chunk_for, optimizer_for, snapshot


@pytest.mark.parametrize(("agents", "updates"), [(1, 1), (4, 4), (8, 4), (16, 4), (64, 16)])
def test_sacs_pace_follows_the_number_of_agents(agents, updates):
    optimizer = optimizer_for("sac_transfer", steps_per_update=None)
    optimizer.algorithm.add(chunk_for(optimizer.graph.blueprint.spec, 40))
    assert optimizer.algorithm.is_ready(agents) and len(list(optimizer.algorithm.batches())) == updates


@pytest.mark.parametrize(("step", "lambd"), [(0, 0.9), (10**6, 0.95)])
def test_ppos_returns_are_shorter_while_its_rollouts_are_small(step, lambd):
    optimizer = optimizer_for(first_buffer_size=32, lambd=0.95)
    optimizer.algorithm.step = step
    optimizer.graph.value.head.weight.data.zero_()
    optimizer.algorithm.add(chunk_for(optimizer.graph.blueprint.spec, 2, reward=[0.0, 1.0]))
    assert optimizer.algorithm.targets(optimizer.algorithm.rollout.positions())["return"][0] == pytest.approx(
        0.99 * lambd
    )


def test_the_world_models_pull_is_a_fixed_share_of_the_algorithms():
    graph = optimizer_for().graph
    batch, weight = batch_for(graph), graph.encoder.skip.weight

    def pull(size):
        latents = encode(graph, batch, reuse_encoder=True, last_frames=LastFrames.LEARNT_FROM)
        loss = encoder_loss({"forward_loss": latents.z.square().mean()}, size * latents.z.mean(), batch, latents)
        return gradients_of(loss, [weight])[id(weight)]

    assert pull(1).any()
    torch.testing.assert_close(pull(100), 100 * pull(1))


@pytest.mark.parametrize("trainer", ["ppo_transfer", "sac_transfer", "dqn_transfer"])
@pytest.mark.parametrize("trains", [False, True])
def test_the_world_model_trains_the_encoder_only_if_asked(trainer, trains):
    apart = {"separate_policy_train": True, "separate_value_train": True}
    optimizer = optimizer_for(trainer, actions=BRANCHES, model_trains_encoder=trains, **apart)
    optimizer.algorithm.add(chunk_for(optimizer.graph.blueprint.spec, 40))
    before = snapshot(optimizer.graph)
    optimizer.update(batch_for(optimizer.graph) if trainer == "ppo_transfer" else optimizer.algorithm.draw())
    assert ("encoder" in changed(before, optimizer.graph)) == trains
