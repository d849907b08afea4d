"""Checks a model against what Unity expects of a version 3 file. It runs the model, as declared shapes can be wrong."""

from collections.abc import Collection, Iterator
from pathlib import Path

import numpy as np
import onnx

from mlagents_transfer.spec import AgentSpec
from mlagents_transfer.storage.onnx.export import MODEL_VERSION
from mlagents_transfer.storage.onnx.run import OnnxPolicy
from mlagents_transfer.storage.onnx.source import OnnxSource
from mlagents_transfer.storage.onnx.unity_operators import UNITY_OPERATORS

OPSETS = range(7, 16)
OLDER_VERSION = 2


def contract_breaches(
    model: Path | bytes,
    operators: Collection[str],
    spec: AgentSpec | None = None,
    needs_deterministic: bool = True,
) -> list[str]:
    """Lists the model's violations. `operators` are those that Unity imports. A `spec` is checked too, if given."""
    content = model if isinstance(model, bytes) else model.read_bytes()
    proto = onnx.load_from_string(content)
    breaches = list(_graph_breaches(proto, operators))
    if breaches:
        return breaches
    policy = OnnxPolicy(content)
    for agents in (1, 7):
        breaches += _output_breaches(policy, agents, spec, needs_deterministic)
    return list(dict.fromkeys(breaches))


def why_unity_refuses(model: OnnxSource, spec: AgentSpec | None = None) -> list[str]:
    """Lists why Unity would reject the model. Unity accepts version 2, and models with no deterministic outputs."""
    if model.version == OLDER_VERSION:
        return list(_import_breaches(onnx.load_from_string(model.content), UNITY_OPERATORS))
    return contract_breaches(model.content, UNITY_OPERATORS, spec, needs_deterministic=False)


def _import_breaches(proto: onnx.ModelProto, operators: Collection[str]) -> Iterator[str]:
    for opset in proto.opset_import:
        if opset.domain not in ("", "ai.onnx") or opset.version not in OPSETS:
            yield f"opset {opset.domain}{opset.version} is not one of 7 to 15"
    for operator in sorted({node.op_type for node in proto.graph.node}.difference(operators)):
        yield f"Unity does not import the operator {operator}"


def _graph_breaches(proto: onnx.ModelProto, operators: Collection[str]) -> Iterator[str]:
    yield from _import_breaches(proto, operators)
    inputs = {each.name: each.type.tensor_type for each in proto.graph.input}
    sensors = [name for name in inputs if name not in ("action_masks", "recurrent_in")]
    if not sensors or sensors != [f"obs_{index}" for index in range(len(sensors))]:
        yield f"the sensors' inputs are {sensors}, not obs_0, obs_1, ..."
    for name, tensor in inputs.items():
        if tensor.elem_type != onnx.TensorProto.FLOAT:
            yield f"{name} is not float"
        if not tensor.shape.dim or tensor.shape.dim[0].HasField("dim_value"):
            yield f"{name} has no free batch dimension"


def _output_breaches(
    policy: OnnxPolicy, agents: int, spec: AgentSpec | None, needs_deterministic: bool
) -> Iterator[str]:
    rng = np.random.default_rng(agents)
    shapes = [shape for name, shape in policy.inputs.items() if name.startswith("obs_")]
    observations = [rng.random((agents, *shape)) for shape in shapes]
    outputs = policy.run(observations)

    def constant(name: str) -> list[int]:
        return [int(value) for value in outputs.get(name, np.zeros(0)).ravel()]

    continuous, memory = sum(constant("continuous_action_output_shape")), sum(constant("memory_size"))
    branches = constant("discrete_action_output_shape")
    expected: dict[str, tuple[str, tuple[int, ...]]] = {"version_number": ("f", (1,)), "memory_size": ("f", (1,))}
    if continuous or "continuous_actions" in outputs:
        expected["continuous_action_output_shape"] = "f", (1,)
        expected["continuous_actions"] = expected["deterministic_continuous_actions"] = "f", (agents, continuous)
    if branches or "discrete_actions" in outputs:
        expected["discrete_action_output_shape"] = "f", (1, len(branches))
        expected["discrete_actions"] = expected["deterministic_discrete_actions"] = "i", (agents, len(branches))
    if memory:
        expected["recurrent_out"] = "f", (agents, 1, memory)

    for name, (kind, shape) in expected.items():
        if name not in outputs:
            if needs_deterministic or not name.startswith("deterministic_"):
                yield f"the output {name} is missing"
        elif (outputs[name].dtype.kind, outputs[name].shape) != (kind, shape) or not np.isfinite(outputs[name]).all():
            yield f"{name} is not finite {'float' if kind == 'f' else 'int'} {list(shape)} for a batch of {agents}"
    for name in outputs.keys() - expected.keys():
        yield f"the output {name} is unknown to Unity"
    if constant("version_number") != [MODEL_VERSION]:
        yield f"version_number is not {MODEL_VERSION}"
    if not continuous and not branches:
        yield "it has no actions"
    for name, wanted in {"action_masks": (sum(branches),), "recurrent_in": (1, memory)}.items():
        if policy.inputs.get(name) != (wanted if wanted[-1] else None):
            yield f"the input {name} does not fit the outputs"
            return
    if spec is not None:
        if shapes != [sensor.shape for sensor in spec.sensors]:
            yield f"its inputs {shapes} are not the agent's sensors"
        if (continuous, tuple(branches)) != (spec.actions.continuous, spec.actions.branches):
            yield "its actions are not the agent's"
    if branches:
        only = np.column_stack([rng.integers(size, size=agents) for size in branches])
        masked = policy.run(observations, np.hstack([np.eye(size)[only[:, i]] for i, size in enumerate(branches)]))
        for name in masked.keys() & {"discrete_actions", "deterministic_discrete_actions"}:
            if not np.array_equal(masked[name], only):
                yield f"{name} ignores action_masks"
