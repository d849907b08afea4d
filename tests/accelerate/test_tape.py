import sys

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from mlagents_transfer.accelerate.routine import MOST_SHAPES, RECORDED_CALLS, Routine
from mlagents_transfer.accelerate.small_kernels import STAND_INS
from mlagents_transfer.accelerate.tape import MOST_INPUT_BYTES, Recording, Tape
from mlagents_transfer.networks.adam import NamedAdam
from tests.builders import (
    CAMERA,
    ENTITIES,
    EVERY_SWITCH,
    MEMORY,
    VECTOR,
    batch_for,
    in_mode,
    labelled,
    optimizer_for,
    scramble,
    snapshot,
)
from tests.host import TRAINERS, tiny, train

CALLS = RECORDED_CALLS[-1] + 3


def warmed_up(work, routine=None, rows=3):
    routine = routine or Routine()
    for _ in range(CALLS):
        x = torch.randn(rows)
        expected = work(x)
        torch.testing.assert_close(routine(lambda x=x: {"y": work(x)}, [x])["y"], expected)
    return routine


@pytest.mark.parametrize("trainer", TRAINERS)
@pytest.mark.parametrize(
    "options", [{}, {"sensors": (VECTOR, CAMERA, ENTITIES), "attached": True, **EVERY_SWITCH}, {"network": MEMORY}]
)
def test_an_update_from_a_tape_is_the_plain_update(trainer, options):
    outcomes = []
    for use_tape in (False, True):
        torch.manual_seed(0)
        optimizer = optimizer_for(trainer, use_tape=use_tape, **options)
        graph, teacher = scramble(optimizer.graph), scramble(optimizer_for(trainer, **options).graph)
        in_mode(optimizer, imitation_weight=1.0)
        for number in range(2 * CALLS):  # SAC has two kinds of update.
            optimizer.algorithm.step = 15 * number  # The coefficients move.
            batch = batch_for(graph, length=optimizer.algorithm.sequence_length)
            batch.reward.normal_(), batch.observations[0].normal_()
            curves = optimizer.update(labelled(teacher, batch))
        weights = snapshot(graph)
        for part in weights.values():  # a key's bias has no true gradient, so Adam moves it by rounding errors alone
            for name in [each for each in part if each.endswith("fc_k.bias")]:
                del part[name]
        outcomes.append((weights, curves))
    assert optimizer._routines[True, True].tapes and (trainer == TRAINERS[0] or optimizer._routines[False, False].tapes)
    torch.testing.assert_close(*outcomes, rtol=1e-3, atol=2e-4)


@pytest.mark.parametrize("network", [{}, MEMORY])
def test_a_whole_run_plays_and_learns_alike_without_a_tape(tmp_path, network):
    plain, taped = (
        train(tmp_path, f"{use}", tiny("ppo_transfer", 900, network, use_tape=use), "hybrid_collector")
        for use in (False, True)
    )
    assert taped.trainer.policy._routine.tapes and not plain.trainer.policy._routine.tapes
    torch.testing.assert_close(snapshot(plain.graph), snapshot(taped.graph), rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize(
    "work",
    [
        lambda x: x * x.sum().item(),
        lambda x: x[x > 0].sum(),
        lambda x: x * float(x.numpy().sum()),
        lambda x: x + torch.from_numpy(x.numpy() * 2),
    ],
)
def test_work_that_looks_at_values_is_never_taped(work):
    assert not warmed_up(work).tapes


def test_a_tape_follows_its_weights_and_is_dropped_when_they_or_the_state_are_replaced():
    weights, x = torch.ones(3), torch.ones(3)
    routine = warmed_up(lambda x: x * weights)
    weights.mul_(2)
    assert routine(pytest.fail, [x])["y"].tolist() == [2] * 3
    weights.data = torch.zeros(3)
    assert routine(lambda: {"y": x * weights}, [x])["y"].tolist() == [0] * 3
    assert warmed_up(lambda x: x * weights, routine).tapes
    assert routine(lambda: {"y": -x}, [x], state="another")["y"].tolist() == [-1] * 3


def test_large_inputs_are_not_copied_to_a_tape():
    assert not warmed_up(torch.neg, rows=MOST_INPUT_BYTES // 4 + 1).tapes


def test_ever_new_shapes_take_no_more_memory():
    routine = Routine()
    for rows in range(1, MOST_SHAPES + 5):
        warmed_up(torch.tanh, routine, rows)
    assert len(routine.tapes) == MOST_SHAPES


def every_small_kernel(x, y):
    aten, chosen = torch.ops.aten, torch.multinomial(torch.sigmoid(x) + 1e-3, 1)
    arithmetic = [x + y, x - y, x * y, x / y, aten.mul.Scalar(x, 2), aten.div.Scalar(x, 3), 1 - x, x**2, x**3, -x]
    curves = [x.exp(), x.tanh(), torch.nn.functional.silu(x), x.clamp(min=0), x.clamp(max=0), x.clamp(-1, 1)]
    sums = [x.sum(), x[0].dot(y[0]), torch.addmm(y[:, 0], x, y.T), x.log_softmax(1), torch.add(x, y, alpha=2)]
    others = [chosen, x.gather(1, chosen), torch.cat([x, y[:, :0], y], 1), torch.ones_like(x), torch.zeros_like(x)]
    return dict(enumerate([*arithmetic, *curves, *sums, *others]))


@given(rows=st.integers(1, 5), columns=st.integers(1, 5), scale=st.sampled_from([0, 1e-3, 1, 200]))
def test_numpy_gives_what_torch_gives(rows, columns, scale):
    x, y = torch.randn(2, rows, columns).unbind()
    inputs = [x.clone(), y.clone()]
    (recording := Recording(inputs)).run(lambda: every_small_kernel(*inputs))
    assert {call.kernel.__name__ for call in recording.calls} >= STAND_INS.keys()
    outcomes, inputs = [], [scale * y, x]
    for play in (Tape(recording).play, lambda inputs: every_small_kernel(*inputs)):
        torch.manual_seed(rows)
        outcomes.append(dict(play(inputs)))
    torch.testing.assert_close(*outcomes, rtol=1e-4, atol=1e-6 * max(scale, 10))


def test_our_adam_is_torchs():
    ours, theirs = torch.nn.Linear(3, 2), torch.nn.Linear(3, 2)
    theirs.load_state_dict(ours.state_dict())
    adam, reference = NamedAdam({"part": ours}), torch.optim.Adam(theirs.parameters(), 0.01)
    for x in torch.randn(10, 4, 3):
        reference.zero_grad()
        (ours(x).square().sum() + theirs(x).square().sum()).backward()
        adam.step({"part": 0.01}), reference.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())


@pytest.mark.parametrize("lacks", ["the module", "an attribute"])
def test_a_torch_without_its_private_api_trains_without_a_tape(monkeypatch, lacks):
    if lacks == "the module":
        monkeypatch.setitem(sys.modules, "mlagents_transfer.accelerate.tape", None)
    else:
        monkeypatch.setattr("mlagents_transfer.accelerate.tape._is_repeatable", lambda kernel, _: kernel._gone)
    routine, inputs = Routine(), [torch.ones(2)]
    assert [routine(lambda: {"sum": inputs[0].sum()}, inputs)["sum"].item() for _ in range(20)] == [2] * 20
    assert not routine.tapes
