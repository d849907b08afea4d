"""The student's updates."""

import numpy as np
import pytest
from torch.nn.utils import parameters_to_vector

from mlagents_transfer.networks.adam import NamedAdam
from mlagents_transfer.spec import Actions
from mlagents_transfer.transfer.distillation.student import RAMP_UPDATES, RATE, UPDATES_PER_STEP, Student
from tests.builders import CAMERA, VECTOR, chunk_for, graph_for

STEPS_PER_UPDATE = round(1 / UPDATES_PER_STEP)


def student_of(graph):
    student = Student(graph, frozenset({"encoder", "policy"}), label_size=4, sequence_length=1, seed=0)
    student.add(chunk_for(graph.blueprint.spec, 400, label=np.random.default_rng(0).random((400, 4))))
    student.held_out_error()
    return student


@pytest.mark.parametrize(("sensors", "move"), [([VECTOR, CAMERA], RATE / RAMP_UPDATES), ([VECTOR], RATE)])
def test_the_first_update_is_gentle_for_a_student_with_a_camera(sensors, move):
    graph = graph_for(sensors=sensors, actions=Actions(2, ()))
    before = parameters_to_vector(graph.encoder.parameters())
    student_of(graph).train(STEPS_PER_UPDATE)
    moves = parameters_to_vector(graph.encoder.parameters()) - before
    assert moves.abs().max().item() == pytest.approx(move, rel=0.01)


def test_a_resumed_student_goes_on_up_the_ramp_to_the_whole_rate(monkeypatch):
    rates, step = [], NamedAdam.step
    monkeypatch.setattr(NamedAdam, "step", lambda adam, given: (rates.append(given["encoder"]), step(adam, given)))
    graph, half = graph_for(sensors=[CAMERA], actions=Actions(2, ())), RAMP_UPDATES // 2
    first, resumed = student_of(graph), student_of(graph)
    for _ in range(half):
        first.train(STEPS_PER_UPDATE)
    resumed.restore(first.state(), half * STEPS_PER_UPDATE)
    for _ in range(half + 5):
        resumed.train(STEPS_PER_UPDATE)
    assert rates == pytest.approx([*np.linspace(RATE / RAMP_UPDATES, RATE, RAMP_UPDATES), *[RATE] * 5])
