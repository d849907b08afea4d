"""Branches that choose among a Buffer Sensor's rows."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from mlagents_transfer.objectives.dqn import advantage
from mlagents_transfer.spec import Actions, EntityBranch, Sensor
from mlagents_transfer.storage.onnx.contract import contract_breaches
from mlagents_transfer.storage.onnx.export import export_onnx
from mlagents_transfer.storage.onnx.run import OnnxPolicy
from mlagents_transfer.storage.onnx.source import OnnxSource
from mlagents_transfer.storage.onnx.unity_operators import UNITY_OPERATORS
from mlagents_transfer.transfer.distillation.teacher import GraphSource
from tests.builders import MEMORY, VECTOR, frames_for, graph_for, scramble, tensors

ROWS, AGENTS = 5, 400
SENSORS = VECTOR, Sensor("Cards", (ROWS, 3))
# Three cards, of which the last may be left out, with an ordinary branch among them
SLATE = Actions(0, (ROWS, 2, ROWS, ROWS + 1), entity_branches=tuple(EntityBranch(each, 1, ROWS) for each in (0, 2, 3)))
PICKS = [0, 2, 3]
TRAINERS = ["ppo_transfer", "poca_transfer", "sac_transfer", "dqn_transfer"]


def agent(trainer="ppo_transfer", **config):
    return scramble(graph_for(trainer, SENSORS, SLATE, **config))


def hand(cards=ROWS, agents=AGENTS):
    frames = frames_for(SENSORS, agents, np.random.default_rng(0))
    frames[1][:, cards:] = 0
    return frames


def distribution(graph, frames):
    frames = tensors(frames)
    return graph.policy(graph.encoder(frames), torch.ones(len(frames[0]), SLATE.options), None, 1, frames)[0]


def are_distinct(picks):
    return all(len({*row} - {ROWS}) == sum(row < ROWS) for row in picks)


@pytest.mark.parametrize("trainer", TRAINERS)
def test_shuffling_the_rows_shuffles_the_choice(trainer):
    graph, frames, order = agent(trainer), hand(4), np.array([3, 4, 0, 2, 1])
    before, after = distribution(graph, frames), distribution(graph, [frames[0], frames[1][:, order]])
    for branch in PICKS:
        assert torch.allclose(
            after.branches[branch][:, :ROWS].exp(), before.branches[branch][:, order].exp(), atol=1e-5
        )
    chosen = np.append(order, ROWS)[after.likeliest_branches()[:, PICKS]]
    assert (chosen == before.likeliest_branches()[:, PICKS].numpy()).all()
    assert len(np.unique(chosen[:, 0])) == 4


def test_sacs_critic_values_each_row_by_what_is_in_it():
    graph, frames, order = agent("sac_transfer"), tensors(hand()), [3, 4, 0, 2, 1]

    def logits(frames):
        return graph.value(graph.trunk(frames), torch.zeros(AGENTS, 0), frames)[:, :ROWS]

    before, after = logits(frames), logits([frames[0], frames[1][:, order]])
    assert torch.allclose(after, before[:, order], atol=1e-4) and not torch.allclose(after, before, atol=1e-2)
    assert all(
        each is None for each in torch.autograd.grad(after.sum(), [*graph.value.parameters()], allow_unused=True)
    )


@pytest.mark.parametrize("is_deterministic", [False, True])
@pytest.mark.parametrize("network", [{}, MEMORY], ids=["plain", "memory"])
def test_the_export_picks_different_rows_that_are_there_and_allowed(is_deterministic, network):
    graph, allowed = agent(network=network), np.ones((AGENTS, SLATE.options))
    for mask in (SLATE.split(allowed)[branch] for branch in PICKS):
        mask[:, 1] = 0
    model = export_onnx(graph)
    picks = OnnxPolicy(model, is_deterministic)(hand(4), allowed)[1][:, PICKS]
    assert are_distinct(picks) and set(picks[:, :2].ravel()) == {0, 2, 3} and set(picks[:, 2]) <= {0, 2, 3, ROWS}
    assert not contract_breaches(model, UNITY_OPERATORS, graph.blueprint.spec)


def test_with_too_few_things_a_slate_takes_none_where_it_can_and_else_repeats_a_row():
    picks = OnnxPolicy(export_onnx(agent()))(hand(1), None)[1][:, PICKS]
    assert (picks == [0, 0, ROWS]).all()


def test_with_an_empty_list_the_games_mask_still_holds():
    allowed = np.ones((AGENTS, SLATE.options))
    allowed[:, :3] = 0
    assert set(OnnxPolicy(export_onnx(agent()))(hand(0), allowed)[1][:, 0]) == {3, 4}


def test_a_row_of_tiny_values_is_not_empty():
    frames = hand(1)
    frames[1][:, 1] = 1e-3
    assert (np.sort(distribution(agent(), frames).sample_branches()[:, [0, 2]]) == [0, 1]).all()


def test_the_chances_of_all_slates_add_up_to_one():
    every = torch.cartesian_prod(*map(torch.arange, SLATE.branches))
    policy = distribution(agent(), [np.repeat(each, len(every), axis=0) for each in hand(4, agents=1)])
    chances = policy.log_prob(policy.mean, every).sum(dim=1).exp()
    assert chances.sum().item() == pytest.approx(1, abs=1e-4)
    assert are_distinct(every[chances > 0][:, PICKS].numpy())


def test_a_slates_value_is_made_up_of_its_rows_values():
    policy = distribution(agent("dqn_transfer"), hand())

    def value(*slate):
        return advantage(policy, torch.tensor(slate).expand(AGENTS, -1))

    assert torch.allclose(value(0, 0, 2, 4) - value(1, 0, 2, 4), value(0, 0, 3, 5) - value(1, 0, 3, 5), atol=1e-4)
    assert not advantage(policy, policy.likeliest_branches()).any()


def test_an_exported_slate_teaches_what_its_checkpoint_does(tmp_path):
    graph, frames = agent(), hand(4)
    allowed, memory, own = np.ones((AGENTS, SLATE.options)), np.zeros((AGENTS, 0), np.float32), GraphSource(graph)
    expected = own.answer(own.latent(own.features(frames)), allowed > 0, memory, frames).chances
    assert np.allclose(
        OnnxSource(tmp_path, export_onnx(graph)).answer(frames, allowed, memory).chances, expected, atol=1e-4
    )


@settings(deadline=None, max_examples=30)
@given(st.lists(st.booleans(), min_size=ROWS, max_size=ROWS).filter(lambda rows: sum(rows) >= 2), st.integers(0, 99))
def test_random_play_picks_different_rows_too(is_there, seed):
    allowed = np.tile([*is_there, True, True, *is_there, *is_there, True], (20, 1))
    picks = SLATE.random_choices(allowed, np.random.default_rng(seed))[:, PICKS]
    assert are_distinct(picks) and np.append(is_there, True)[picks].all()
