"""The bisimulation loss, against numbers worked by hand and against the exact metric of two rooms."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch import tensor

from mlagents_transfer.experience.replay import Replay
from mlagents_transfer.networks.world_model import Prediction
from mlagents_transfer.objectives import bisimulation
from mlagents_transfer.objectives.latents import LastFrames, encode
from mlagents_transfer.player.games.rooms import CELLS, GOAL, NEXT, REWARDS, Rooms
from mlagents_transfer.spec import Actions
from tests.builders import EVERY_SWITCH, batch_for, chunk_for, graph_for, reached_by, scramble
from tests.objectives.exact_metric import exact_distances, fixed_point


def test_the_loss():
    pairs = bisimulation.Pairs(tensor([1.0, 9.0]), tensor([2.0, 0.0]), tensor([5.0, 0.0]), tensor([1.0, 0.0]))
    assert bisimulation.bisimulation_loss(pairs, tensor(3.0), 0.5).item() == (1 - (3 * 2 + 0.5 * 5)) ** 2


def test_predictions_lie_apart_by_their_means_and_their_sigmas():
    prediction = Prediction(tensor([[0.0, 0.0], [3.0, -1.0]]), tensor([[1.0, 1.0], [1.0, 5.0]]).log())
    assert bisimulation.separation(prediction).item() == pytest.approx(3 + 1 + 4)


@pytest.mark.parametrize("reward", [1e-3, 1.0, 1e4])
def test_the_mean_target_fits_the_latent_whatever_the_rewards(reward):
    scale = bisimulation.reward_scale(tensor(reward), tensor(5.0), 0.9, mean_distance=6.4)
    assert (scale * reward + 0.9 * 5).item() == pytest.approx(6.4, rel=1e-4)


def test_the_shared_actions_cover_the_allowed_options_evenly():
    continuous, choices = bisimulation.spread_actions(Actions(1, (4, 3)), tensor([[1.0, 1, 1, 1, 0, 1, 1]]))
    assert sorted(choices[:, 0].tolist()) == [0, 1, 2, 3] and sorted(choices[:, 1].tolist()) == [1, 1, 2, 2]
    assert continuous[:, 0].sort().values.diff().tolist() == pytest.approx([0.5] * 3)


def test_it_moves_the_encoder_alone():
    graph = scramble(graph_for(**EVERY_SWITCH))
    batch = batch_for(graph)
    pairs = bisimulation.shuffled_pairs(graph, batch, encode(graph, batch, True, LastFrames.LEARNT_FROM))
    assert reached_by(bisimulation.bisimulation_loss(pairs, tensor(1.0), 0.99), graph) == {"encoder"}


def test_the_iteration():
    # Each state leads to itself, and only the first action pays: 1, 0 or 3.
    rewards, following = np.array([[1.0, 0], [0, 0], [3, 0]]), np.arange(3)[:, None].repeat(2, axis=1)
    assert fixed_point(rewards, following, 0.5)[0] == pytest.approx([0, 1, 2])
    assert fixed_point(rewards, following, 0.5, np.max)[0] == pytest.approx([0, 2, 4])


def test_with_a_true_model_the_exact_metric_is_the_losses_fixed_point(monkeypatch):
    """The latent stands for a place here, and the exact metric for the distance between two latents."""
    graph, exact = graph_for(actions=Rooms.actions), torch.from_numpy(exact_distances(0.9)).float()
    following, rewards = torch.from_numpy(NEXT).float(), torch.from_numpy(REWARDS).float()
    graph.forward = lambda z, action: Prediction(following[z.long(), action.argmax(dim=1, keepdim=True)], None)
    graph.reward = lambda z, action: (rewards[z[:, 0].long(), action.argmax(dim=1)], None)
    monkeypatch.setattr(bisimulation, "separation", lambda each: exact[each.mean[:, 0].long().chunk(2)])
    starts = np.delete(np.arange(len(CELLS)), GOAL).repeat(4)
    places = torch.from_numpy(np.append(starts, NEXT[starts, np.arange(len(starts)) % 4]))
    order = torch.randperm(len(places))
    monkeypatch.setattr(torch, "randperm", lambda _: order)

    replay = Replay(graph.blueprint.spec, 0, 200)
    batch = replay.batch(
        replay.add(chunk_for(graph.blueprint.spec, len(starts), terminal=places[len(starts) :] == GOAL))
    )
    pairs = bisimulation.shuffled_pairs(graph, batch, SimpleNamespace(z=places[:, None].float()))
    expected = exact[places[order].chunk(2)]
    assert (places == GOAL).any() and expected.std() > 0.1
    torch.testing.assert_close(pairs.now + 0.9 * pairs.later, expected)
