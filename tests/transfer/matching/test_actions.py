"""Changed actions: the map, and what each part makes of it."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml
from hypothesis import given
from hypothesis import strategies as st

from mlagents_transfer import converters
from mlagents_transfer.errors import Refusal
from mlagents_transfer.networks.graph import Graph
from mlagents_transfer.objectives.sac import taken_logits
from mlagents_transfer.spec import Actions
from mlagents_transfer.storage.onnx.contract import contract_breaches
from mlagents_transfer.storage.onnx.export import export_onnx
from mlagents_transfer.storage.onnx.run import OnnxPolicy
from mlagents_transfer.transfer.distillation.teacher import GraphSource, Teacher
from mlagents_transfer.transfer.matching.actions import NEW_ODDS, NEW_SPREAD, match_actions
from mlagents_transfer.transfer.matching.feeds import Feed
from mlagents_transfer.transfer.planning.plan import TransferRequest, load_parts, plan_transfer
from tests.builders import HYBRID, VECTOR, frames_for, graph_for, scramble, tensors
from tests.host import TRAINERS, parse, tiny

ROWS = 20


def carried(source, trainer, actions, typed=None, **config):
    blueprint = graph_for(trainer, actions=actions, feature_size=16, **config).blueprint
    plan = plan_transfer(
        source.blueprint, blueprint, TransferRequest(action_map=typed and converters.action_map(typed))
    )
    graph = Graph(replace(blueprint, option_generations=plan.actions.generations(source.blueprint.option_generations)))
    load_parts(plan, source, graph)
    return graph, plan.actions


def opinionated(graph):
    for head in graph.policy.logits:
        head.weight.data *= 40
    return scramble(graph) if not graph.encoder.fronts[0].normaliser.statistics.count.any() else graph


def choose(graph, z, allowed=None):
    return graph.policy(z, torch.ones(len(z), graph.policy.actions.options) if allowed is None else allowed, None)[0]


@st.composite
def shuffled_and_added(draw):
    """HYBRID with every old action somewhere, and new ones between them."""

    def mixed(count):
        return draw(st.permutations([*range(count), *["new"] * draw(st.integers(0, 2))]))

    branches = [each if each == "new" else {"from": each, "options": mixed(HYBRID.branches[each])} for each in mixed(2)]
    continuous = mixed(2)
    sizes = tuple(3 if each == "new" else len(each["options"]) for each in branches)
    return Actions(len(continuous), sizes), {"continuous": continuous, "branches": branches}


@pytest.mark.parametrize("trainer", TRAINERS)
@given(edit=shuffled_and_added(), action_layers=st.integers(0, 1), forward_layers=st.integers(0, 1))
@torch.no_grad()
def test_every_part_treats_the_old_actions_as_it_did(trainer, edit, action_layers, forward_layers):
    config = {
        "use_inverse_model": True,
        "use_var_predict": True,
        "action_layers": action_layers,
        "forward_layers": forward_layers,
    }
    source = scramble(graph_for(trainer, feature_size=16, **config))
    graph, changes = carried(source, trainer, *edit, **config)
    z, continuous = torch.rand(ROWS, 16), torch.rand(ROWS, 2)
    discrete = torch.stack([torch.randint(size, (ROWS,)) for size in HYBRID.branches], dim=1)
    places = [changes.continuous.index(old) for old in range(2)]
    options = [changes.options.index(old) for old in range(5)]
    new_continuous = torch.rand(ROWS, changes.new.continuous)
    new_continuous[:, places] = continuous
    new_discrete = torch.tensor(
        [
            [2 if each.old is None else each.options.index(row[each.old]) for each in changes.branches]
            for row in discrete
        ]
    )

    allowed = torch.tensor([was is not None or each.old is None for each in changes.branches for was in each.options])
    old, new = choose(source, z), choose(graph, z, allowed.float().expand(ROWS, -1))
    torch.testing.assert_close(new.mean[:, places], old.mean)
    torch.testing.assert_close(new.log_sigma[..., places], old.log_sigma)
    torch.testing.assert_close(torch.cat(new.branches, 1)[:, options], torch.cat(old.branches, 1))
    action, new_action = source.action_encoder(continuous, discrete), graph.action_encoder(new_continuous, new_discrete)
    torch.testing.assert_close(tuple(graph.forward(z, new_action)), tuple(source.forward(z, action)))
    torch.testing.assert_close(graph.reward(z, new_action), source.reward(z, action))
    torch.testing.assert_close(graph.inverse(z, -z)[0][:, places], source.inverse(z, -z)[0])
    torch.testing.assert_close(
        torch.cat(graph.inverse(z, -z)[1], 1)[:, options], torch.cat(source.inverse(z, -z)[1], 1)
    )
    if trainer == "sac_transfer":
        q = taken_logits(graph.target_value(z, new_continuous), new_discrete, changes.new.branches)
        torch.testing.assert_close(q, taken_logits(source.target_value(z, continuous), discrete, HYBRID.branches))


@pytest.mark.parametrize("trainer", TRAINERS)
@torch.no_grad()
def test_added_actions_start_neutral_and_are_explored_in_every_state(trainer):
    source = opinionated(graph_for(trainer, feature_size=16))
    graph, _ = carried(source, trainer, Actions(3, (4, 2, 3)), {"branches": [0, 1, {"neutral": 1}]})
    z = 2 * torch.rand(200, 16) - 1
    new = choose(graph, z)
    assert not new.mean[:, 2].any()
    torch.testing.assert_close(
        graph.policy.spread_in_game(new)[:, 2], torch.full((200,), NEW_SPREAD), atol=0.01, rtol=0
    )
    chances = new.branches[0].exp()
    torch.testing.assert_close(chances[:, 3], NEW_ODDS * chances[:, :3].amax(dim=1))
    torch.testing.assert_close(new.branches[2][0].exp(), torch.tensor([NEW_ODDS / 2, 1, NEW_ODDS / 2]) / (1 + NEW_ODDS))


@torch.no_grad()
def test_options_that_are_added_in_two_transfers_survive_masks_and_the_export(operators):
    second, _ = carried(opinionated(graph_for()), "ppo_transfer", Actions(2, (4, 2)))
    third, _ = carried(opinionated(second), "ppo_transfer", Actions(2, (5, 2)))
    assert third.blueprint.option_generations == (0, 0, 0, 1, 2, 0, 0)
    frames = frames_for([VECTOR], ROWS, np.random.default_rng(0))
    z = third.encoder(tensors(frames))
    torch.testing.assert_close(choose(third, z).branches[0][:, :4].log_softmax(1), choose(second, z).branches[0])
    model = export_onnx(third)
    assert contract_breaches(model, operators, third.blueprint.spec) == []
    for allowed in ([1, 1, 1, 1, 1, 1, 1], [0, 0, 0, 1, 1, 1, 0], [0, 0, 0, 0, 1, 0, 1]):
        mask = np.tile(np.float32(allowed), (ROWS, 1))
        expected = choose(third, z, torch.from_numpy(mask)).likeliest_branches().numpy()
        assert np.array_equal(OnnxPolicy(model, deterministic=True)(frames, mask)[1], expected)
        assert mask[np.arange(ROWS), expected[:, 0]].all()


@pytest.mark.parametrize(
    ("actions", "typed"),
    [(Actions(1, (2,)), {"continuous": [1], "branches": [1]}), (Actions(2), None), (Actions(0, (3, 2)), None)],
)
@torch.no_grad()
def test_the_critic_takes_a_removed_action_for_its_mean(actions, typed):
    source = scramble(graph_for("sac_transfer", feature_size=16))
    source.value.biases[0].data.zero_()  # So an action at its running mean, which is 0, adds nothing.
    graph, changes = carried(source, "sac_transfer", actions, typed)
    z, continuous = torch.rand(ROWS, 16), torch.zeros(ROWS, 2)
    continuous[:, list(changes.continuous)] = torch.rand(ROWS, actions.continuous)
    old, new = source.value(z, continuous), graph.value(z, continuous[:, list(changes.continuous)])
    expected = sum(branch.mean(dim=1) for branch in old.split([3, 2], dim=1))
    torch.testing.assert_close(
        sum(each.mean(dim=1) for each in new.split(list(actions.branches) or [1], dim=1)), expected
    )


@pytest.mark.parametrize("trainer", TRAINERS)
@given(edit=shuffled_and_added(), seed=st.integers(0, 99))
@torch.no_grad()
def test_a_teacher_labels_changed_actions_as_surgery_would_take_them(trainer, edit, seed):
    source, rng = scramble(graph_for(trainer, feature_size=16)), np.random.default_rng(seed)
    graph, changes = carried(source, trainer, *edit)
    frames, allowed = frames_for([VECTOR], ROWS, rng), rng.random((ROWS, changes.new.options)) < 0.7
    allowed[:, [changes.options.index(0), changes.options.index(3)]] = True
    for branch, mask in zip(changes.branches, changes.new.split(allowed)):
        mask[:, 0] |= branch.old is None
    (teacher := Teacher(GraphSource(source), [Feed((0,))], changes)).share_latent_with(graph.blueprint)
    label = teacher.label(range(ROWS), frames, allowed)
    z = graph.encoder(tensors(frames))
    would = choose(graph, z, torch.from_numpy(allowed).float())
    expected = [
        graph.policy.to_game(would.mean),
        graph.policy.spread_in_game(would),
        torch.cat(would.branches, 1).exp(),
        z,
    ]
    np.testing.assert_allclose(label, torch.cat(expected, 1), atol=0.005)


def test_a_teacher_takes_its_next_best_for_a_removed_option():
    source = opinionated(graph_for())
    changes = match_actions(
        HYBRID, Actions(0, (2,)), converters.action_map({"branches": [{"from": 0, "options": [2, 0]}]})
    )
    frames = frames_for([VECTOR], ROWS, np.random.default_rng(0))
    label = Teacher(GraphSource(source), [Feed((0,))], changes).label(range(ROWS), frames, np.ones((ROWS, 2), bool))
    expected = choose(source, source.encoder(tensors(frames))).branches[0][:, [2, 0]].softmax(1)
    np.testing.assert_allclose(label, expected.detach(), atol=1e-5)


@pytest.mark.parametrize(
    "typed",
    [
        {"continuous": [1, None]},
        {"continuous": ["1", "New"]},
        {"continuous": "1, new"},
        {"continuous": [1, "None"], "branches": None},
    ],
)
def test_a_map_as_people_type_it(typed):
    config = {**tiny("ppo_transfer", action_map=typed), "behaviors": {"Named": {"max_steps": 5}}}
    assert parse(config).behaviors["Named"].hyperparameters.action_map == {"continuous": [1, None], "branches": None}


@pytest.mark.parametrize(
    ("actions", "typed", "message"),
    [
        (Actions(1, (3, 2)), None, r"has 1 continuous actions.*`action_map: {continuous: \[0\], branches: \[0, 1\]}`"),
        (Actions(2, (2, 2)), None, r"branches: \[{from: 0, options: \[0, 1\]}, 1\]"),
        (Actions(2, (2,)), None, "has 1 branches"),
        (HYBRID, {"continuous": [0]}, "lists 1 continuous actions, but the agent has 2"),
        (HYBRID, {"continuous": [0, 2]}, "old position 2 among"),
        (HYBRID, {"continuous": [1, 1]}, "twice"),
        (HYBRID, {"branches": [0, {"neutral": 2}]}, "options 0 to 1"),
        (Actions(1), {"continuous": ["new"]}, "no skill can carry over"),
        (HYBRID, {"continous": [0, 1]}, "Did you mean 'continuous'"),
        (HYBRID, {"continuous": [0, -1]}, "no old position"),
        (HYBRID, {"branches": [{"options": [0]}]}, "`options` needs `from`"),
        (HYBRID, {"branches": [{"from": 0, "neutral": 1}]}, "for a new branch"),
        (HYBRID, [1, 0], "Write it as in"),
    ],
)
def test_a_map_that_is_missing_or_wrong(actions, typed, message):
    with pytest.raises(Refusal, match=message):
        match_actions(
            HYBRID, actions, parse(tiny("ppo_transfer", action_map=typed)).default_settings.hyperparameters.action_map
        )


def test_every_example_in_the_manual_is_a_valid_map():
    manual = (Path(__file__).parents[3] / "docs" / "maps.md").read_text(encoding="utf-8")
    examples = re.findall(r"\| `({.*})` \|", manual)
    assert len(examples) > 5
    for number, example in enumerate(examples):
        stated, old = converters.action_map(yaml.safe_load(example)), Actions(2 if number else 3, (3, 3))
        sizes = (
            [len(each["options"] or range(3)) for each in stated["branches"]] if stated["branches"] else old.branches
        )
        assert match_actions(old, Actions(len(stated["continuous"] or range(2)), tuple(sizes)), stated).words


def test_branches_that_changed_places_are_known_by_their_sizes():
    changes = match_actions(Actions(0, (3, 3, 2)), Actions(0, (2, 3, 3)))
    assert [branch.old for branch in changes.branches] == [2, 0, 1]
