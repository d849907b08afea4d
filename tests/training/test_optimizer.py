"""One update of the whole graph."""

import numpy as np
import pytest
import torch

from mlagents_transfer.networks.adam import NamedAdam
from mlagents_transfer.networks.blueprint import PARTS
from mlagents_transfer.objectives.mode import UNKNOWN_AGE
from tests.builders import (
    CAMERA,
    EVERY_SWITCH,
    MEMORY,
    VECTOR,
    batch_for,
    changed,
    chunk_for,
    in_mode,
    optimizer_for,
    same,
    scramble,
    snapshot,
)
from tests.host import TRAINERS

both = pytest.mark.parametrize("trainer", TRAINERS)


def moved_by_an_update(optimizer):
    before = snapshot(optimizer.graph)
    optimizer.update(batch_for(optimizer.graph))
    return changed(before, optimizer.graph)


@both
@pytest.mark.parametrize("frozen", [None, "encoder", "action", "model", "policy", "value"])
def test_every_part_moves_but_a_frozen_one(trainer, frozen):
    optimizer = optimizer_for(trainer, attached=True, **EVERY_SWITCH)
    learning = {part for part in optimizer.graph.parts if PARTS[part].group != frozen}
    optimizer.graph.let_learn(learning)
    assert moved_by_an_update(optimizer) == learning


@both
@pytest.mark.parametrize("policy_apart", [False, True])
@pytest.mark.parametrize("value_apart", [False, True])
def test_separate_training_keeps_a_gradient_from_the_encoder(trainer, policy_apart, value_apart):
    optimizer = optimizer_for(trainer, separate_policy_train=policy_apart, separate_value_train=value_apart)
    assert ("encoder" in moved_by_an_update(optimizer)) == (not (policy_apart and value_apart))


@pytest.mark.parametrize("shared", [False, True])
def test_shared_critic_is_the_opposite_of_separate_value_train(shared):
    optimizer = optimizer_for(separate_policy_train=True, shared_critic=shared)
    assert ("encoder" in moved_by_an_update(optimizer)) == shared == (optimizer.graph.trunk is None)


@both
def test_model_weight_of_zero_rests_the_model(trainer):
    assert not moved_by_an_update(optimizer_for(trainer, model_weight=0)) & {"forward", "reward"}


def largest_step(optimizer, weight):
    """Adam's first step is as long as its learning rate."""
    before = weight.clone()
    optimizer.update(batch_for(optimizer.graph))
    return (weight - before).abs().max().item()


@both
def test_bisimulation_alone_moves_the_encoder_at_the_encoders_own_rate(trainer):
    alone = {"separate_policy_train": True, "separate_value_train": True}
    optimizer = optimizer_for(trainer, use_bisim=True, learning_rate=0.01, **alone)
    in_mode(optimizer, inherited_steps=UNKNOWN_AGE)
    rate = optimizer.algorithm.learning_rates()["encoder"]
    assert largest_step(optimizer, optimizer.graph.encoder.skip.weight) == pytest.approx(rate, rel=0.01)


@both
@pytest.mark.parametrize(("schedule", "rate"), [("linear", 0.0025), ("constant", 0.01)])
def test_the_model_has_a_schedule_of_its_own(trainer, schedule, rate):
    optimizer = optimizer_for(trainer, steps=1000, learning_rate=0.01, model_schedule=schedule)
    optimizer.algorithm.step = 750
    assert largest_step(optimizer, optimizer.graph.forward.change.weight) == pytest.approx(rate, rel=0.01)


@pytest.mark.parametrize(
    ("schedules", "beta", "epsilon"),
    [
        ({"learning_rate_schedule": "constant"}, 0.005, 0.2),
        ({"learning_rate_schedule": "linear"}, 1e-5, 0.1),
        ({"learning_rate_schedule": "linear", "beta_schedule": "constant"}, 0.005, 0.1),
    ],
)
def test_beta_and_epsilon_follow_the_learning_rates_schedule(schedules, beta, epsilon):
    optimizer = optimizer_for(steps=10, **schedules)
    optimizer.algorithm.step = 10
    curves = optimizer.update(batch_for(optimizer.graph))
    assert (curves["Policy/Beta"], curves["Policy/Epsilon"]) == (beta, epsilon)


def test_targets_start_as_copies_and_follow_softly_without_a_gradient():
    optimizer = optimizer_for("sac_transfer", encoder_tau=0.25, tau=0.5, reuse_encoder=False, attached=True)
    graph, start = optimizer.graph, snapshot(optimizer.graph)
    optimizer.update(batch_for(graph))
    for target, followed, tau in [("target_encoder", "encoder", 0.25), ("target_value", "value", 0.5)]:
        assert same(start[target], start[followed])
        for name, weight in graph.parts[target].named_parameters():
            assert not weight.requires_grad
            now = graph.parts[followed].get_parameter(name)
            torch.testing.assert_close(weight, (1 - tau) * start[target][name] + tau * now, atol=3e-7, rtol=0)


@both
@pytest.mark.parametrize("sensors", [(VECTOR,), (CAMERA,)])
@pytest.mark.parametrize("switches", [{}, EVERY_SWITCH])
def test_an_update_encodes_each_frame_once(trainer, sensors, switches):
    optimizer, rows = optimizer_for(trainer, sensors, network=MEMORY, **switches), []
    for encoder in (optimizer.graph.encoder, optimizer.graph.target_encoder):
        encoder.skip.register_forward_hook(lambda _, __, output: rows.append(len(output)))
    optimizer.update(batch_for(optimizer.graph, width=6, length=4))
    assert sum(rows) == 6 * 5


@both
def test_padding_changes_no_loss(trainer):
    def curves(junk):
        torch.manual_seed(0)
        optimizer = optimizer_for(trainer, network=MEMORY, **EVERY_SWITCH)
        batch = batch_for(optimizer.graph, width=2, length=4)
        batch.mask[4:] = 0
        batch.observations[0][6:] = batch.reward[4:] = batch.continuous[4:] = batch.extras["return"][4:] = junk
        return optimizer.update(batch)

    assert curves(0.0) == pytest.approx(curves(5.0))


@pytest.mark.parametrize("network", [{}, MEMORY])
@pytest.mark.parametrize("terminal", [False, True])
def test_ppo_bootstraps_a_time_out_from_its_last_observation(terminal, network):
    optimizer = optimizer_for(network=network)
    graph = scramble(optimizer.graph)
    memory_size = graph.blueprint.sizes.memory_size
    chunk = chunk_for(graph.blueprint.spec, 1, None, memory_size, ended=True, reward=[2.0], terminal=[terminal])
    optimizer.algorithm.add(chunk)
    with torch.no_grad():
        z = graph.trunk([torch.from_numpy(chunk.observations[0])])
        features, _ = graph.value.memory(z, torch.from_numpy(chunk.steps["memory"][:, memory_size:]), steps=2)
        last_value = graph.value(features)[1].item()
    returns = optimizer.algorithm.targets(optimizer.algorithm.rollout.positions())["return"]
    assert returns[0] == pytest.approx(2 if terminal else 2 + 0.99 * last_value, abs=1e-5)


def test_ppo_learns_from_each_step_once_an_epoch():
    optimizer = optimizer_for(network=MEMORY, num_epoch=2, batch_size=8)
    spec = optimizer.graph.blueprint.spec
    for agent, rewards in enumerate([range(0, 7), range(7, 17), range(17, 18)]):
        optimizer.algorithm.add(chunk_for(spec, len(rewards), memory_size=8, agent=str(agent), reward=rewards))
    seen = torch.cat([batch.reward[batch.mask == 1] for batch in optimizer.algorithm.batches()])
    assert sorted(seen.tolist()) == sorted([*range(18)] * 2) and optimizer.algorithm.rollout.steps == 0


def test_sac_updates_keep_pace_and_never_catch_up():
    optimizer = optimizer_for("sac_transfer", steps_per_update=4, buffer_init_steps=100)
    assert not optimizer.algorithm.is_ready(5000)
    optimizer.algorithm.add(chunk_for(optimizer.graph.blueprint.spec, 100))
    counts = [
        len(list(optimizer.algorithm.batches())) if optimizer.algorithm.is_ready(decisions) else 0
        for decisions in (12, 2, 2, 6, 2)
    ]
    assert counts == [3, 0, 1, 1, 1]


def test_sac_starts_from_init_entcoef_unless_it_was_loaded():
    optimizer = optimizer_for("sac_transfer", init_entcoef=0.3)
    optimizer.algorithm.start_parts(frozenset())
    assert not optimizer.graph.entropy.log_alpha.any()
    optimizer.algorithm.start_parts(frozenset({"entropy"}))
    np.testing.assert_allclose(optimizer.graph.entropy.log_alpha.detach().exp(), 0.3, rtol=1e-6)


def test_adam_gives_each_parameter_its_share_of_the_rate():
    layer = torch.nn.Linear(2, 2)
    before = [each.detach().clone() for each in layer.parameters()]
    adam = NamedAdam({"part": layer}, share_of=lambda parameter: 1 / parameter.dim())
    layer(torch.ones(2)).sum().backward()
    adam.step({"part": 0.1})
    assert [(was - now).mean().item() for was, now in zip(before, layer.parameters())] == pytest.approx([0.05, 0.1])
