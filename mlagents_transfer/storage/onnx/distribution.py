"""Rewrites an ONNX graph in memory to expose its action distribution, instead of only a sampled action."""

import onnx
from onnx import TensorProto, helper

NOISE = "transfer_noise"


def take_noise_as_input(graph: onnx.GraphProto) -> None:
    """Replaces Gaussian noise with the input NOISE, so that 0 gives the mean action and ±1 gives the mean ± σ."""
    nodes = []
    for node in graph.node:
        if node.op_type == "RandomNormalLike":
            zeros = f"{node.output[0]}_zeros"
            nodes.append(helper.make_node("Sub", [node.input[0]] * 2, [zeros]))
            nodes.append(helper.make_node("Add", [zeros, NOISE], node.output))
        else:
            nodes.append(node)
    graph.ClearField("node")
    graph.node.extend(nodes)
    graph.input.append(helper.make_tensor_value_info(NOISE, TensorProto.FLOAT, [1]))


def expose_logits(graph: onnx.GraphProto, choices: str) -> list[str]:
    """Adds each branch's logits as an output and returns their names. The list is empty if `choices` is not sampled."""
    makers = {output: node for node in graph.node for output in node.output}

    def behind(name: str) -> list[str | None]:
        node = makers.get(name)
        if node is not None and node.op_type in ("Concat", "Identity", "Cast"):
            return [logits for each in node.input for logits in behind(each)]
        return [node.input[0] if node is not None and node.op_type == "Multinomial" else None]

    found = behind(choices)
    names = [] if None in found else [str(name) for name in found]
    graph.output.extend(helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in names)
    if names:
        _choose_likeliest(graph)
    return names


def _choose_likeliest(graph: onnx.GraphProto) -> None:
    """A slate's later logits depend on its earlier choices. They are labels only if it is known which those were."""
    for node in graph.node:
        if (
            node.op_type == "Multinomial"
            and {each.name: each.i for each in node.attribute}.get("dtype") == TensorProto.INT64
        ):
            node.CopyFrom(helper.make_node("ArgMax", node.input, node.output, axis=1))
