"""What follows the game or the algorithm, so that one setting serves them all."""

import pytest
import torch

from mlagents_transfer.networks.adam import gradients_of
from mlagents_transfer.objectives.latents import encode
from mlagents_transfer.objectives.model import encoder_loss
from tests.builders import BRANCHES, batch_for, changed, chunk_for, in_mode, optimizer_for, snapshot


@pytest.mark.parametrize(("agents", "updates"), [(1, 1), (4, 4), (8, 4), (16, 4), (64, 16)])
def test_sacs_pace_follows_the_number_of_agents(agents, updates):
    optimizer = optimizer_for("sac_transfer", steps_per_update=None)
    optimizer.algorithm.add(chunk_for(optimizer.graph.blueprint.spec, 40))
    assert optimizer.algorithm.is_ready(agents) and len(list(optimizer.algorithm.batches())) == updates


@pytest.mark.parametrize(
    ("updates", "is_skilled", "shares"),
    [(0, False, [1, 1]), (3000, False, [0.5, 0.5]), (10**6, False, [0.2, 0.3]), (0, True, [0.2, 0.3])],
)
def test_sac_slows_its_encoder_and_policy_once_it_has_a_skill_to_lose(updates, is_skilled, shares):
    optimizer = optimizer_for("sac_transfer")
    in_mode(optimizer, is_skilled=is_skilled)
    optimizer.algorithm.update_count = updates
    rates = optimizer.algorithm.learning_rates()
    assert [rates[part] / rates["value"] for part in ("encoder", "policy")] == pytest.approx(shares)


@pytest.mark.parametrize(("step", "lambd"), [(0, 0.9), (10**6, 0.95)])
def test_ppos_returns_are_shorter_while_its_rollouts_are_small(step, lambd):
    optimizer = optimizer_for(first_buffer_size=32, lambd=0.95)
    optimizer.algorithm.step = step
    optimizer.graph.value.head.weight.data.zero_()
    optimizer.algorithm.add(chunk_for(optimizer.graph.blueprint.spec, 2, reward=[0.0, 1.0]))
    assert optimizer.algorithm.targets(optimizer.algorithm.rollout.positions())["return"][0] == pytest.approx(
        0.99 * lambd
    )


@pytest.mark.parametrize("reward", [0.001, 1000])
def test_sacs_critic_takes_steps_that_suit_the_returns(reward):
    optimizer = optimizer_for("sac_transfer", learning_rate=0.001)
    optimizer.algorithm.update_count, returns = 1, torch.tensor([-reward, reward]).float()
    for _ in range(200):
        optimizer.algorithm.take_note(None, {"return": returns})
    weights = optimizer.graph.value.weights
    before = [each.detach().clone() for each in weights]
    optimizer.update(batch_for(optimizer.graph))
    first, *_, head = ((now - was).abs().max().item() for was, now in zip(before, weights))
    assert [first, head] == pytest.approx([0.001, 0.001 * max(reward, 0.01)], rel=0.01)


def test_the_world_models_pull_is_a_fixed_share_of_the_algorithms():
    graph = optimizer_for().graph
    batch, weight = batch_for(graph), graph.encoder.skip.weight

    def pull(size):
        latents = encode(graph, batch, reuse_encoder=True, last_frames_learn=True)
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
