"""Any ONNX file as a source."""

import shutil

import numpy as np
import onnx
import pytest
import torch
from onnx import TensorProto, helper, numpy_helper

from mlagents_transfer.errors import Refusal
from mlagents_transfer.spec import Actions
from mlagents_transfer.storage.locate import locate_source
from mlagents_transfer.storage.onnx.export import export_onnx
from mlagents_transfer.storage.onnx.run import open_session
from mlagents_transfer.storage.onnx.source import OnnxSource
from mlagents_transfer.transfer.distillation.teacher import GraphSource
from tests.builders import CAMERA, ENTITIES, MEMORY, VECTOR, frames_for, graph_for, scramble
from tests.host import TRAINERS

UNITY_MODELS = {
    "3DBall": Actions(2),
    "3DBallHard": Actions(2),
    "Basic": Actions(0, (3,)),
    "GridWorldColab": Actions(0, (5,)),
    "Hallway": Actions(0, (5,)),
    "PushBlock": Actions(0, (7,)),
    "Sorter": Actions(0, (3, 3, 3)),
}


@pytest.mark.parametrize("name", UNITY_MODELS)
def test_an_answer_is_what_the_untouched_file_draws(unity, name):
    source, rng = OnnxSource(unity / "models" / f"{name}.onnx"), np.random.default_rng(0)
    actions, draws = source.spec.actions, 20 if name == "GridWorldColab" else 2000
    assert actions == UNITY_MODELS[name]
    frames = [(0.1 * rng.random((1, *sensor.shape))).astype(np.float32) for sensor in source.spec.sensors]
    allowed, memory = np.arange(actions.options)[None] != 1, 0.3 * rng.random((1, source.memory_size))
    answer = source.answer(frames, allowed, memory)

    session = open_session(source.content)
    given = {sensor.name: each for sensor, each in zip(source.spec.sensors, frames)}
    given.update(action_masks=allowed, recurrent_in=memory[:, None])
    feed = {each.name: np.repeat(given[each.name], draws, axis=0).astype(np.float32) for each in session.get_inputs()}
    (drawn,) = session.run(["continuous_actions" if actions.continuous else "discrete_actions"], feed)
    if actions.continuous:
        low, middle, high = np.quantile(drawn, [0.1587, 0.5, 0.8413], axis=0)
        np.testing.assert_allclose([answer.action[0], answer.spread[0]], [middle, (high - low) / 2], atol=0.04)
    for branch, chances in enumerate(actions.split(answer.chances)):
        np.testing.assert_allclose(chances[0], np.bincount(drawn[:, branch], minlength=chances.size) / draws, atol=0.04)
    if source.memory_size:
        np.testing.assert_allclose(answer.memory[0], session.run(["recurrent_out"], feed)[0][0, 0], atol=1e-5)


@pytest.mark.parametrize("trainer", TRAINERS)
def test_an_export_of_ours_answers_as_its_checkpoint(tmp_path, trainer):
    graph, rng = scramble(graph_for(trainer, (ENTITIES, CAMERA, VECTOR), network=MEMORY)), np.random.default_rng(0)
    frames, memory = frames_for(graph.blueprint.spec.sensors, 4, rng), rng.random((4, 8), np.float32)
    allowed = np.tile([True, False, True, True, True], (4, 1))
    own = GraphSource(graph)
    expected = own.answer(own.latent(own.features(frames)), allowed, memory)
    answer = OnnxSource(tmp_path, export_onnx(graph)).answer(frames, allowed, memory)
    for name, value in vars(expected).items():
        np.testing.assert_allclose(getattr(answer, name), value, atol=1e-4)


def old_model(nodes, inputs, constants, suffix=""):
    stored = [numpy_helper.from_array(np.asarray(value, np.float32), name) for name, value in constants.items()]
    declared = [
        helper.make_tensor_value_info(name + suffix, TensorProto.FLOAT, ["batch", *shape])
        for name, shape in inputs.items()
    ]
    graph = helper.make_graph(
        nodes, "old", declared, [helper.make_tensor_value_info(f"action{suffix}", TensorProto.FLOAT, None)], stored
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 9)], ir_version=6).SerializeToString()


@pytest.mark.parametrize("branches", [(3,), (2, 3), (1, 4, 2)])
@pytest.mark.parametrize("masking", ["by logits", "by chances"])
def test_version_2_gives_log_probabilities_and_does_not_state_its_branches(tmp_path, branches, masking):
    node, options, logs = helper.make_node, sum(branches), [f"log{index}" for index in range(len(branches))]
    nodes = [node("Add", ["vector_observation", "liking"], ["logits"])]
    nodes += [
        node("Split", [name], [f"{name}{index}" for index in range(len(branches))], axis=1, split=branches)
        for name in ("logits", "action_masks")
    ]
    for index, log in enumerate(logs):
        logits, mask = f"logits{index}", f"action_masks{index}"
        if masking == "by logits":
            steps = [("Sub", [mask, "one"]), ("Mul", [0, "huge"]), ("Add", [logits, 1]), ("LogSoftmax", [2])]
        else:
            steps = [
                ("Softmax", [logits]),
                ("Mul", [0, mask]),
                ("MatMul", [1, f"sum{index}"]),
                ("Div", [1, 2]),
                ("Log", [3]),
            ]
        names = [*(f"{log}_{step}" for step in range(len(steps) - 1)), log]
        nodes += [
            node(op, [names[x] if isinstance(x, int) else x for x in xs], [name])
            for (op, xs), name in zip(steps, names)
        ]
    liking = np.linspace(12, -12, options)
    constants = {"version_number": [2], "is_continuous_control": [0], "liking": liking, "one": 1, "huge": 1e8}
    constants.update({f"sum{index}": np.ones((size, 1)) for index, size in enumerate(branches)})
    inputs = {"vector_observation": [options], "action_masks": [options]}
    source = OnnxSource(tmp_path, old_model([*nodes, node("Concat", logs, ["action"], axis=1)], inputs, constants))
    assert source.spec.actions == Actions(0, branches)
    chances = source.answer([-liking[None]], np.ones((1, options)), np.zeros((1, 0))).chances
    np.testing.assert_allclose(chances[0], np.repeat(1 / np.array(branches), branches), atol=1e-5)


def test_a_file_from_tensorflow_has_its_channels_last_and_its_noise_as_an_input(tmp_path):
    nodes = [
        helper.make_node("ReduceMean", ["visual_observation_0:0"], ["colours"], axes=[1, 2], keepdims=0),
        helper.make_node("Mul", ["epsilon:0", "sigma"], ["noise"]),
        helper.make_node("Add", ["colours", "noise"], ["action:0"]),
    ]
    constants = {"version_number": 2, "is_continuous_control": 1, "sigma": 0.25}
    source = OnnxSource(
        tmp_path, old_model(nodes, {"visual_observation_0": [20, 24, 3], "epsilon": [3]}, constants, ":0")
    )
    assert source.spec.sensors[0].shape == CAMERA.shape
    frames = frames_for([CAMERA], 2, np.random.default_rng(0))
    answer = source.answer(frames, np.zeros((2, 0)), np.zeros((2, 0)))
    np.testing.assert_allclose(
        [answer.action, answer.spread], [frames[0].mean(axis=(2, 3)), np.full((2, 3), 0.25)], atol=1e-5
    )


@pytest.mark.parametrize(
    ("content", "why"),
    [
        (b"behaviors:\n  Walker: {}\n", "not ONNX"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (old_model([helper.make_node("Relu", ["image"], ["action"])], {"image": [4]}, {}), "the input 'image'"),
        (old_model([helper.make_node("Relu", ["obs_0"], ["action"])], {"obs_0": [4]}, {}), "no version_number"),
        (old_model([helper.make_node("Unheard", ["obs_0"], ["action"])], {"obs_0": [4]}, {}), "does not run"),
        (old_model([helper.make_node("Relu", ["obs_0"], ["action"])], {"obs_0": [4]}, {})[:-9], "damaged"),
    ],
    ids=["yaml", "lfs", "foreign", "no version", "unknown operator", "cut off"],
)
def test_a_file_that_is_no_model(tmp_path, capfd, content, why):
    (tmp_path / "Walker.onnx").write_bytes(content)
    with pytest.raises(Refusal, match=f"Walker.onnx is no ML-Agents model.*{why}"):
        locate_source(str(tmp_path / "Walker.onnx"), "Walker", tmp_path)
    assert not capfd.readouterr().err


@pytest.mark.parametrize(
    ("named", "killed", "found"),
    [
        ("v1", False, "Walker.onnx"),
        ("v1/Walker/checkpoint.pt", False, "Walker.onnx"),
        ("v1/Walker/Walker-90.pt", False, "Walker-90.onnx"),
        ("v1/Walker.onnx", False, "Walker.onnx"),
        ("v1", True, "Walker-100.onnx"),
    ],
)
def test_a_stock_run_stands_for_its_onnx_file(tmp_path, named, killed, found):
    folder = tmp_path / "v1" / "Walker"
    folder.mkdir(parents=True)
    onnx.save(onnx.load_from_string(export_onnx(graph_for())), folder / "Walker-90.onnx")
    shutil.copy(folder / "Walker-90.onnx", folder / "Walker-100.onnx")
    for name in ("checkpoint.pt", "Walker-90.pt"):
        torch.save({}, folder / name)
    if not killed:
        shutil.copy(folder / "Walker-100.onnx", folder.with_suffix(".onnx"))
        (folder.parent / "configuration.yaml").write_text("behaviors:\n  Walker:\n    trainer_type: sac\n")
    source = locate_source(named, "Walker", tmp_path)
    assert (source.path.name, source.trainer_type) == (found, None if killed else "sac")
