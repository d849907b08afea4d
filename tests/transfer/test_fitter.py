import numpy as np
import pytest
import torch

from mlagents_transfer.experience.chunk import LABEL
from mlagents_transfer.experience.rollout import Rollout
from mlagents_transfer.networks.adam import NamedAdam
from mlagents_transfer.objectives.imitation import STEEP_CHOICE_WEIGHT, imitation_loss
from mlagents_transfer.transfer import fitter as fitting
from mlagents_transfer.transfer.fitter import Fitter, Lessons
from tests.builders import BRANCHES, batch_for, changed, chunk_for, graph_for, labelled, same, scramble, snapshot


@pytest.fixture
def graph():
    return scramble(graph_for())


@pytest.fixture
def lessons(graph):
    play = Rollout(graph.blueprint.spec, 0, 1)
    play.add(chunk_for(graph.blueprint.spec, 300))
    labels = labelled(scramble(graph_for()), play.batch(np.arange(play.rows))).extras[LABEL]
    return Lessons.of(play, labels=labels.numpy())


def fit(graph, lessons, updates):
    fitter = Fitter(graph, {"encoder"}, 32, np.random.default_rng(0))
    return fitter, fitter.fit(
        [lessons.split()[0]], fitter.held_out([lessons]), updates, dict.fromkeys(graph.parts, 0.01)
    )


def test_it_moves_only_its_parts_and_ends_on_the_weights_with_the_least_error(graph, lessons, monkeypatch):
    errors, before = iter([4, 2, 1, 3]), snapshot(graph)
    monkeypatch.setattr(Fitter, "error_on", lambda *_: next(errors))
    fitter, updates = fit(graph, lessons, 3)
    seen = [snapshot(graph)["encoder"] for _ in updates]
    assert changed(before, graph) == {"encoder", "target_encoder"} and (fitter.first_error, fitter.error) == (4, 1)
    assert [same(each, graph.encoder.state_dict()) for each in seen] == [False, True, False]
    assert same(graph.target_encoder.state_dict(), graph.encoder.state_dict())


def test_the_rate_rises_from_near_nothing_and_falls_again(graph, lessons, monkeypatch):
    rates = []
    monkeypatch.setattr(NamedAdam, "step", lambda _, given: rates.append(given["encoder"]))
    list(fit(graph, lessons, 100)[1])
    assert np.argmax(rates) == pytest.approx(100 * fitting.RAMP_SHARE, abs=1)
    assert rates[0] == pytest.approx(0.001) and rates[-1] == pytest.approx(0.0001)


def test_no_step_is_both_learnt_from_and_held_out(lessons):
    learnt, held_out = (set(each.starts) for each in lessons.split())
    assert held_out and not learnt & held_out and learnt | held_out == set(lessons.starts)


def loss_of(graph, batch):
    return imitation_loss(graph.policy, batch, graph.encoder([batch.now(each) for each in batch.observations]))


def test_steps_without_a_label_count_for_nothing(graph):
    batch = labelled(scramble(graph_for()), batch_for(graph))
    masked = labelled(graph, batch).with_extras({LABEL: batch.extras[LABEL].clone()})
    batch.extras[LABEL][::2] = 0
    masked = type(batch)(**{**vars(masked), "mask": batch.mask * (torch.arange(len(batch.mask)) % 2)})
    assert loss_of(graph, batch).item() == pytest.approx(loss_of(graph, masked).item()) != 0


def test_choices_count_for_little_where_the_logits_are_advantages():
    graph = scramble(graph_for("dqn_transfer", actions=BRANCHES))
    batch = labelled(scramble(graph_for(actions=BRANCHES)), batch_for(graph))
    steep, graph.policy.logits_are_advantages = loss_of(graph, batch).item(), False
    assert steep == pytest.approx(STEEP_CHOICE_WEIGHT * loss_of(graph, batch).item())
