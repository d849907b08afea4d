"""DQN's loss and each of its switches, against numbers worked by hand."""

import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn, tensor

from mlagents_transfer.experience.replay import Replay
from mlagents_transfer.objectives import dqn
from mlagents_transfer.objectives.latents import LastFrames, encode
from mlagents_transfer.spec import Actions
from tests.builders import BRANCHES, MEMORY, batch_for, chunk_for, graph_for, reached_by, scramble

GAMMA = 0.5


def near(numbers):
    return pytest.approx(numbers, abs=1e-4)


def flat_graph(advantages, slow_advantages, value=0.0, slow_value=0.0, widens_gaps=False, **switches):
    """Its advantages, by branch, and its value are the same in every state."""
    actions = Actions(0, tuple(map(len, advantages)))
    graph = graph_for("dqn_transfer", actions=actions, **switches)
    heads = [*graph.policy.logits, *graph.target_policy.logits, graph.value.head, graph.target_value.head]
    logits = [dqn.logits_per_unit(widens_gaps) * tensor(each) for each in (*advantages, *slow_advantages)]
    for head, bias in zip(heads, [*logits, torch.as_tensor(value), torch.as_tensor(slow_value)]):
        nn.init.zeros_(head.weight)
        head.bias.data.copy_(bias)
    return graph


def found_for(graph, choices, rewards, n=1, terminal=False, next_allowed=None, widens_gaps=False):
    """For the first step of one episode."""
    spec, ends = graph.blueprint.spec, [False] * (len(rewards) - 1) + [terminal]
    replay = Replay(spec, 0, 50)
    rows = replay.add(chunk_for(spec, len(rewards), discrete=choices, reward=rewards, terminal=ends, ended=True))
    batch = replay.batch(rows[:1], n)
    if next_allowed:
        batch.allowed[1] = tensor(next_allowed)
    z = encode(graph, batch, True, LastFrames.READ)
    return dqn.dqn_loss(graph, batch, z.z, z.z, z.target, batch.reward, GAMMA, n, widens_gaps)[1]


def test_the_learner_chooses_the_next_action_and_its_slow_copy_values_it():
    graph = flat_graph([[0.0, 0.3, 0.0]], [[0.9, 0.0, 0.3]], value=1.0, slow_value=2.0)
    found = found_for(graph, [[2]], [1.0])
    assert found["return"].item() == near(1 + GAMMA * (2 - 0.9))  # the slow copy's own choice would give 2
    assert found["miss"].item() == near(1.55 - (1 - 0.3))
    assert found["value_loss"].item() == near(0.85**2 / 2)
    assert found["Extrinsic.value_estimate"].item() == near(1)


def test_a_masked_option_has_no_say_in_the_target():
    graph = flat_graph([[0.1, 0.9, 0.0]], [[0.0, 50.0, 0.4]])
    assert found_for(graph, [[0]], [0.0], next_allowed=[1.0, 0.0, 1.0])["return"].item() == near(GAMMA * -0.4)


def test_the_branches_advantages_add_up():
    graph = flat_graph([[0.0, 0.2], [0.6, 0.0, 0.0]], [[0.4, 0.0], [0.0, 0.3, 0.0]])
    found = found_for(graph, [[0, 1]], [1.0])
    assert (found["return"].item(), found["miss"].item()) == near((1 + GAMMA * (-0.4 - 0.3), 0.65 - (-0.2 - 0.6)))


@pytest.mark.parametrize(("choice", "learners"), [(0, {"policy", "value"}), (1, {"policy"})])
def test_only_a_greedy_step_teaches_the_value_and_any_step_that_fails_lowers_its_option(choice, learners):
    graph = flat_graph([[0.5, 0.0]], [[0.0, 0.0]])
    loss = found_for(graph, [[choice]], [-1.0])["value_loss"]
    (pull,) = torch.autograd.grad(loss, graph.policy.logits[0].bias, retain_graph=True)
    assert reached_by(loss, graph) == learners and pull[choice] > 0 > pull[1 - choice]


@pytest.mark.parametrize(
    ("choices", "terminal", "expected"),
    [
        ([0, 0, 0, 0], False, 1 + 2 / 2 + 4 / 4 + 16 / 8),
        ([1, 0, 0], False, 1 + 2 / 2 + 4 / 4 + 16 / 8),  # the first action may be any
        ([0, 0, 1], False, 1 + 2 / 2 + 16 / 4),  # what follows a poor one says nothing of the policy
        ([0, 1, 0], False, 1 + 16 / 2),
        ([0, 0], False, 1 + 2 / 2 + 16 / 4),  # a time-out
        ([0, 0], True, 1 + 2 / 2),
        ([0], True, 1),
    ],
)
def test_a_return_of_three_steps(choices, terminal, expected):
    graph = flat_graph([[1.0, 0.0]], [[0.0, 0.0]], slow_value=16.0)
    found = found_for(graph, [[each] for each in choices], [1.0, 2.0, 4.0, 99.0][: len(choices)], 3, terminal)
    assert found["return"].item() == near(expected)


@pytest.mark.parametrize(("choice", "gap"), [(0, 0.0), (1, -0.2), (2, -0.75)])  # none counts as any wider
def test_advantage_learning_lowers_the_target_of_all_but_the_greedy_action(choice, gap):
    def miss(switch):
        graph = flat_graph([[0.0, 0.0, 0.0]], [[2.0, 1.8, 0.0]], value=5.0, widens_gaps=switch)
        return found_for(graph, [[choice]], [1.0], terminal=True, widens_gaps=switch)["miss"].item()

    assert (miss(False), miss(True)) == near((4, 4 - 0.9 * gap))


def test_a_projection_shares_each_return_between_its_neighbours():
    atoms, returns = tensor([-1.0, 0.0, 1.0, 3.0]), tensor([[-7.0, 0.0, 1.5, 9.0]])
    projected = dqn.project(returns, tensor([[0.1, 0.2, 0.4, 0.3]]), atoms)
    assert projected[0].tolist() == near([0.1, 0.2, 0.3, 0.1 + 0.3])


@given(st.lists(st.floats(-3, 3, width=32), min_size=7, max_size=7))
def test_a_projection_keeps_the_mass_and_the_mean(returns):
    atoms, chances = torch.linspace(-2, 2, 7).sinh(), torch.rand(1, 7).softmax(dim=1)
    projected = dqn.project(tensor([returns]), chances, atoms)
    assert (projected.sum().item(), (projected @ atoms).item()) == near((1, (chances @ tensor(returns)).item()))


def test_the_distribution_learns_the_next_one_moved_by_the_reward_from_greedy_steps_alone():
    logits, sure = torch.randn(121), torch.where(torch.arange(121) == 80, 0.0, -99.0)
    graph = flat_graph([[0.4, 0.0]], [[0.0, 0.0]], value=logits, slow_value=sure, use_distributional=True)
    atoms, log_chances = graph.value.atoms, logits.log_softmax(dim=0)
    assert atoms[80].item() == near(math.sinh(3))
    between = (0.75 * atoms[70] + 0.25 * atoms[71]).item()
    found = found_for(graph, [[0]], [between - GAMMA * math.sinh(3)])
    assert found["distribution_loss"].item() == near(-(0.75 * log_chances[70] + 0.25 * log_chances[71]).item())
    assert found_for(graph, [[1]], [1.0])["distribution_loss"].item() == 0


@pytest.mark.parametrize("network", [{}, MEMORY])
@pytest.mark.parametrize("distributional", [False, True])
def test_each_loss_reaches_only_its_own_parts(network, distributional):
    graph = scramble(graph_for("dqn_transfer", actions=BRANCHES, network=network, use_distributional=distributional))
    batch = batch_for(graph, length=6 if network else 3)
    z = encode(graph, batch, True, LastFrames.LEARNT_FROM)
    _, found = dqn.dqn_loss(graph, batch, z.z, z.z, z.target, batch.reward, 0.99, 3, True)
    assert reached_by(found["value_loss"], graph) == {"encoder", "policy", *["value"][distributional:]}
    if distributional:
        assert reached_by(found["distribution_loss"], graph) == {"encoder", "value"}
    assert not found["return"].requires_grad
