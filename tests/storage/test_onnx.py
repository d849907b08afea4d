import numpy as np
import onnx
import pytest
import torch

from mlagents_transfer.spec import Actions, AgentSpec, Sensor
from mlagents_transfer.storage.onnx.contract import contract_breaches
from mlagents_transfer.storage.onnx.export import export_onnx
from mlagents_transfer.storage.onnx.run import OnnxPolicy
from tests.builders import CAMERA, ENTITIES, HYBRID, MEMORY, VECTOR, frames_for, graph_for, scramble, tensors
from tests.host import TRAINERS

LARGE_CAMERA = Sensor("CameraSensor", (1, 36, 36))
AGENTS = {
    "continuous": {"actions": Actions(2)},
    "discrete": {"actions": Actions(0, (3, 2))},
    "one branch, not normalised": {"actions": Actions(0, (4,)), "network": {"normalize": False}},
    "every kind of sensor": {"sensors": (ENTITIES, CAMERA, VECTOR, VECTOR)},
    "entities alone": {"sensors": (ENTITIES,)},
    "memory": {"network": MEMORY},
    "variational": {"use_var_encoder": True},
    "linear": {"encoder_layers": 0, "policy_layers": 0},
    **{
        kind: {"sensors": (LARGE_CAMERA,), "network": {"vis_encode_type": kind}}
        for kind in ("nature_cnn", "resnet", "match3", "fully_connected")
    },
}


@pytest.fixture(scope="module", params=[(trainer, agent) for trainer in TRAINERS for agent in AGENTS], ids=str)
def exported(request):
    torch.manual_seed(0)
    trainer, agent = request.param
    graph = scramble(graph_for(trainer, **AGENTS[agent]))
    return graph, export_onnx(graph)


def test_export_meets_the_contract(exported, operators):
    graph, model = exported
    assert contract_breaches(model, operators, graph.blueprint.spec) == []


@pytest.mark.parametrize("agents", [1, 33])
def test_export_equals_the_torch_policy(exported, agents):
    graph, model = exported
    rng, actions = np.random.default_rng(0), graph.blueprint.spec.actions
    observations = frames_for(graph.blueprint.spec.sensors, agents, rng)
    allowed = (rng.random((agents, actions.options)) < 0.6).astype(np.float32)
    allowed[:, np.cumsum(actions.branches, dtype=int) - 1] = 1
    memory = rng.uniform(-1, 1, (agents, graph.blueprint.sizes.memory_size)).astype(np.float32)
    outputs = OnnxPolicy(model).run(observations, allowed, memory[:, None])
    with torch.no_grad():
        distribution, memory = graph.policy(graph.encoder(tensors(observations)), *tensors([allowed, memory]))
    if actions.continuous:
        expected = graph.policy.to_game(distribution.mean)
        np.testing.assert_allclose(outputs["deterministic_continuous_actions"], expected, atol=1e-5)
        assert np.abs(outputs["continuous_actions"]).max() <= 1
    if actions.branches:
        np.testing.assert_array_equal(outputs["deterministic_discrete_actions"], distribution.likeliest_branches())
    if memory.numel():
        np.testing.assert_allclose(outputs["recurrent_out"][:, 0], memory, atol=1e-5)


@pytest.mark.parametrize("trainer", TRAINERS)
def test_export_samples_as_the_torch_policy_does(trainer):
    graph = scramble(graph_for(trainer))
    observations = [np.ones((20000, 5), np.float32)]
    outputs = OnnxPolicy(export_onnx(graph)).run(observations)
    with torch.no_grad():
        distribution, _ = graph.policy(graph.encoder(tensors(observations)), torch.ones(20000, 5), None)
        expected = graph.policy.to_game(distribution.sample_gaussian())
    quantiles = [np.quantile(each, [0.2, 0.5, 0.8], axis=0) for each in (outputs["continuous_actions"], expected)]
    np.testing.assert_allclose(*quantiles, atol=0.03)
    shares = np.bincount(outputs["discrete_actions"][:, 0]) / 20000
    np.testing.assert_allclose(shares, distribution.branches[0][0].exp(), atol=0.02)


def test_export_holds_only_the_encoder_and_the_policy():
    graph = scramble(graph_for("sac_transfer", use_inverse_model=True, action_layers=1))
    stored = sum(np.prod(tensor.dims) for tensor in onnx.load_from_string(export_onnx(graph)).graph.initializer)
    weights = sum(each.numel() for part in (graph.encoder, graph.policy) for each in part.parameters())
    normaliser, constants = 2 * 5, 1 + 1 + 1 + 2
    assert stored == weights + normaliser + constants


def test_exporting_disturbs_nothing():
    graph, state = graph_for(), torch.get_rng_state()
    export_onnx(graph)
    assert torch.equal(state, torch.get_rng_state())
    assert all(each.requires_grad for each in graph.policy.parameters())


@pytest.mark.parametrize("name", ["3DBall", "Basic", "PushBlock", "Sorter", "Hallway", "GridWorldColab"])
def test_unitys_version_3_models_meet_the_same_contract(name, unity, operators):
    predates_deterministic = name in ("Hallway", "GridWorldColab")
    model = unity / "models" / f"{name}.onnx"
    assert contract_breaches(model, operators, needs_deterministic=not predates_deterministic) == []


def test_unitys_version_2_model_does_not(unity, operators):
    assert "vector_observation" in contract_breaches(unity / "models" / "3DBallHard.onnx", operators)[0]


def _newer_opset(proto):
    proto.opset_import[0].version = 17


def _fixed_batch(proto):
    proto.graph.input[0].type.tensor_type.shape.dim[0].dim_value = 1


def _lost_output(proto):
    proto.graph.output.pop()


def _foreign_operator(proto):
    proto.graph.node[-1].op_type = "Loop"


@pytest.mark.parametrize(
    ("damage", "breach"),
    [(_newer_opset, "opset"), (_fixed_batch, "free batch"), (_lost_output, "missing"), (_foreign_operator, "Loop")],
)
def test_the_check_finds_a_breach(damage, breach, operators):
    proto = onnx.load_from_string(export_onnx(graph_for()))
    damage(proto)
    assert breach in " ".join(contract_breaches(proto.SerializeToString(), operators))


def test_the_check_finds_another_agents_model(operators):
    assert "sensors" in contract_breaches(export_onnx(graph_for()), operators, AgentSpec((CAMERA,), HYBRID))[0]
