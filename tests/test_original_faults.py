"""One test for each fault of the TensorFlow policy that this project reproduces."""

import dataclasses

import pytest
import torch

from mlagents_transfer.networks.normaliser import Normaliser
from mlagents_transfer.objectives import bisimulation
from mlagents_transfer.objectives.latents import LastFrames, encode
from mlagents_transfer.objectives.model import model_losses, reward_loss, sigma_loss
from mlagents_transfer.spec import Actions
from tests.builders import CAMERA, MEMORY, VECTOR, batch_for, graph_for, same, scramble
from tests.host import TRAINERS, tiny, train


def test_reward_loss_neither_broadcasts_nor_ignores_the_mask():
    reward = torch.tensor([1.0, 2.0, 3.0])
    assert reward_loss(reward, reward, torch.ones(3)) == 0
    assert reward_loss(torch.tensor([1.0, 2.0, 99.0]), reward, torch.tensor([1.0, 1.0, 0.0])) == 0
    with pytest.raises(RuntimeError):
        reward_loss(reward[:, None], reward, torch.ones(3))
    graph = graph_for()
    assert graph.reward(torch.zeros(3, 16), torch.zeros(3, 7))[0].shape == (3,)


def pairs_of(graph, batch, order, monkeypatch):
    monkeypatch.setattr(torch, "randperm", lambda _: torch.tensor(order))
    torch.manual_seed(0)
    return bisimulation.shuffled_pairs(graph, batch, encode(graph, batch, True, LastFrames.LEARNT_FROM))


def test_bisimulation_treats_both_sides_of_a_pair_alike(monkeypatch):
    graph = scramble(graph_for(use_var_predict=True))
    batch = batch_for(graph, width=1)
    forth, back = (pairs_of(graph, batch, order, monkeypatch) for order in ([0, 1], [1, 0]))
    torch.testing.assert_close(forth, back)
    torch.testing.assert_close(forth.distance, graph.encoder(batch.observations).diff(dim=0).abs().sum(dim=1))
    assert forth.now > 0 and forth.later > 0


def test_one_normaliser_that_is_saved_with_the_encoder(tmp_path):
    trained = train(tmp_path, "v1", tiny("ppo_transfer", use_bisim=True, reuse_encoder=False))
    found = {
        each
        for name, part in trained.graph.parts.items()
        if name != "trunk"
        for each in part.modules()
        if isinstance(each, Normaliser)
    }
    (normaliser,) = found
    saved = trained.folder.newest().read("encoder")
    assert normaliser.statistics.count.min() > 500
    assert same(normaliser.state_dict(), {key: saved[f"sensors.0.normaliser.{key}"] for key in normaliser.state_dict()})


def test_sigma_finds_the_size_of_the_error_and_not_zero():
    error, log_sigma = 0.3 * torch.randn(2000, 1), torch.zeros(1, requires_grad=True)
    descent = torch.optim.SGD([log_sigma], lr=0.1)
    for _ in range(100):
        descent.zero_grad()
        sigma_loss(log_sigma.expand(2000, 1), error, torch.ones(2000)).backward()
        descent.step()
    assert log_sigma.exp().item() == pytest.approx(0.3, rel=0.05)


def test_inverse_model_sees_the_next_observation():
    graph = scramble(graph_for(use_inverse_model=True))
    batch = batch_for(graph)
    frames = batch.observations[0].clone().requires_grad_()
    batch = dataclasses.replace(batch, observations=[frames])
    losses = model_losses(
        graph, batch, encode(graph, batch, True, LastFrames.LEARNT_FROM), attached=False, with_prior=False
    )
    losses["inverse_loss"].backward()
    assert batch.now(frames.grad).all() and batch.after(frames.grad).all()


def test_inverse_models_branches_have_weights_of_their_own():
    graph = graph_for(actions=Actions(0, (3, 3)), use_inverse_model=True)
    _, (first, second) = graph.inverse(torch.rand(4, 16), torch.rand(4, 16))
    assert not torch.allclose(first, second)


def test_reward_model_loads_after_a_camera_is_added():
    before, after = graph_for(feature_size=16), graph_for(sensors=(CAMERA, VECTOR), feature_size=16)
    after.reward.load_state_dict(before.reward.state_dict())
    assert same(after.reward.state_dict(), before.reward.state_dict())


@pytest.mark.parametrize("trainer", TRAINERS)
def test_lstms_and_inverse_model_are_saved_and_loaded(tmp_path, trainer):
    shape = {"network": MEMORY, "use_inverse_model": True}
    source = train(tmp_path, "v1", tiny(trainer, **shape))
    frozen = {"train_policy": False, "train_value": False, "train_model": False}
    carried = train(tmp_path, "v2", tiny(trainer, **shape, **frozen), sensors="more_state", initialize_from="v1")
    for part in ("policy", "value", "inverse"):
        saved = source.folder.newest().read(part)
        assert part == "inverse" or "memory.lstm.weight_hh_l0" in saved
        assert same(carried.graph.parts[part].state_dict(), saved)


def test_bisimulation_has_a_finite_gradient_at_a_distance_of_zero(monkeypatch):
    graph = scramble(graph_for(use_var_predict=True))
    pairs = pairs_of(graph, batch_for(graph, width=1), [0, 0], monkeypatch)
    (loss := bisimulation.bisimulation_loss(pairs, torch.tensor(1.0), 0.9)).backward()
    assert loss < 1e-9 and all(each.grad.isfinite().all() for each in graph.encoder.parameters())
