import numpy as np
import pytest
import torch

from mlagents_transfer.networks.normaliser import Normaliser
from mlagents_transfer.spec import Actions, Sensor
from tests.builders import MEMORY, graph_for, scramble
from tests.host import TRAINERS


def test_a_column_added_to_a_long_run_finds_its_scale_at_once():
    normaliser = Normaliser(Sensor("", (2,)), normalize=True)
    normaliser.statistics.start_at(torch.zeros(2), torch.tensor([2.0, 0.0]), torch.tensor([1e7, 0]))
    rows = np.array([[1, 400], [-1, 600]] * 8, np.float32)
    normaliser.record(rows)
    assert normaliser(torch.from_numpy(rows))[0, 1] == 5  # nothing moves before the refresh
    normaliser.refresh()
    expected = torch.tensor([[0.5, -1.0], [-0.5, 1.0]])
    torch.testing.assert_close(normaliser(torch.from_numpy(rows[:2])), expected, atol=1e-4, rtol=0)
    assert (normaliser.low.tolist(), normaliser.high.tolist()) == ([-1, 400], [1, 600])


def test_sacs_latent_does_not_saturate():
    encoder = scramble(graph_for("sac_transfer", network={"normalize": False})).encoder
    frames = (100 * torch.randn(50, 5)).requires_grad_()
    z = encoder([frames])
    torch.testing.assert_close(z.square().mean(dim=1), torch.ones(50))
    assert z.shape[1] == 64 and torch.autograd.grad(z[:, 0].sum(), frames)[0].abs().sum(dim=1).min() > 1e-4


def test_latent_and_prediction_are_bounded():
    graph = scramble(graph_for(network={"normalize": False}))
    z = graph.encoder([1e4 * torch.randn(50, 5)])
    assert z.abs().max() <= 1 and graph.forward(z, 100 * torch.randn(50, 7)).mean.abs().max() <= 1


@pytest.mark.parametrize(("columns", "actions", "expected"), [(8, 2, 16), (45, 2, 32), (20, 20, 64), (243, 39, 128)])
def test_the_latent_is_wider_for_a_larger_agent(columns, actions, expected):
    graph = graph_for(sensors=[Sensor("", (columns,))], actions=Actions(actions))
    assert graph.encoder([torch.zeros(1, columns)]).shape == (1, expected)


def test_layer_counts_follow_the_config():
    graph = graph_for(network={"num_layers": 3}, forward_layers=0, inverse_layers=4, use_inverse_model=True)
    parts = ["encoder", "policy", "value", "forward", "reward", "inverse"]
    assert [len(graph.parts[part].hidden) for part in parts] == [2, 1, 2, 0, 0, 4]


def test_action_encoder_passes_the_action_through_or_embeds_it():
    action = torch.tensor([[0.5, -1.0]]), torch.tensor([[2, 0]])
    assert graph_for().action_encoder(*action).tolist() == [[0.5, -1, 0, 0, 1, 1, 0]]
    assert graph_for(action_layers=2, action_feature_size=3).action_encoder(*action).shape == (1, 3)


@pytest.mark.parametrize(("trainer", "expected"), zip(TRAINERS, [[-1, 0.5], np.tanh([-6, 1.5])]))
def test_the_games_action(trainer, expected):
    np.testing.assert_allclose(graph_for(trainer).policy.to_game(torch.tensor([-6.0, 1.5])), expected, rtol=1e-6)


def test_a_masked_option_is_never_taken_however_well_liked():
    policy = graph_for().policy
    policy.logits[0].bias.data[1] = 50
    distribution, _ = policy(torch.zeros(5000, 16), torch.tensor([[1.0, 0, 1, 0, 1]]).expand(5000, -1), None)
    assert set(map(tuple, distribution.sample_branches().tolist())) == {(0, 1), (2, 1)}
    assert distribution.branch_entropies()[0][0].item() == pytest.approx(np.log(2))


def test_memory_over_a_sequence_equals_memory_step_by_step():
    memory = graph_for(network=MEMORY).policy.memory
    z, state = torch.rand(4, 3, 16), torch.rand(3, 8)
    at_once, last = memory(z.flatten(0, 1), state, steps=4)
    for step in range(4):
        features, state = memory(z[step], state)
        torch.testing.assert_close(features, at_once[3 * step : 3 * step + 3])
    torch.testing.assert_close(state, last)


def test_rescaling_the_value_leaves_its_outputs():
    value, z = scramble(graph_for()).value, torch.rand(9, 16)
    before = value(z)
    value.rescale(torch.tensor([-80.0, 120.0] * 8 + [1e9]))
    assert (value.shift.item(), value.scale.item()) == (20, 100)
    torch.testing.assert_close(value(z), before)


@pytest.mark.parametrize("steady", [True, False])
def test_a_steady_refresh_leaves_the_latent_as_it_was(steady):
    graph, rng = graph_for(network={"normalize": True}), np.random.default_rng(0)
    scramble(graph)
    frames = rng.normal(1, 1, (200, 5)).astype(np.float32)
    graph.encoder.record([frames])
    graph.refresh(steady=False)
    before = graph.encoder([torch.from_numpy(frames)])
    graph.encoder.record([2 * frames + 1])
    graph.refresh(steady)
    assert torch.allclose(graph.encoder([torch.from_numpy(frames)]), before, atol=1e-5) == steady
