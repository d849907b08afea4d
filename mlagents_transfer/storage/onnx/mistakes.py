"""Makes a model weaker, by adding nodes that now and then replace its decision with a random one."""

from dataclasses import replace
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from mlagents_transfer.errors import Refusal
from mlagents_transfer.storage.onnx.export import MODEL_VERSION
from mlagents_transfer.storage.onnx.source import OnnxSource

NEWEST_OPSET = 12  # Later ones give Split its sizes in another way.
_PREFIX = "mistakes/"


class _Nodes:
    def __init__(self, graph: onnx.GraphProto) -> None:
        self._graph = graph

    def constant(self, value: float) -> str:
        name = f"{_PREFIX}constant_{len(self._graph.initializer)}"
        self._graph.initializer.append(numpy_helper.from_array(np.array([value], np.float32), name))
        return name

    def several(self, operator: str, inputs: list[str], count: int, **attributes: Any) -> list[str]:
        outputs = [f"{_PREFIX}{operator}_{len(self._graph.node)}_{number}" for number in range(count)]
        self._graph.node.append(helper.make_node(operator, inputs, outputs, **attributes))
        return outputs

    def __call__(self, operator: str, *inputs: str, **attributes: Any) -> str:
        return self.several(operator, list(inputs), 1, **attributes)[0]

    def detach(self, output: str) -> str:
        """Gives the tensor behind one of the graph's outputs another name, and returns it as floats."""
        for names in (each for node in self._graph.node for each in (node.input, node.output)):
            names[:] = [f"{_PREFIX}{output}" if name == output else name for name in names]
        return self("Cast", f"{_PREFIX}{output}", to=TensorProto.FLOAT)


def with_mistakes(source: OnnxSource, chance: float) -> bytes:
    """With a `chance` of 1, the model plays at random. The deterministic outputs make the same mistakes, since a
    level of difficulty has to hold whichever of them the game reads."""
    model, actions = onnx.load_from_string(source.content), source.spec.actions
    if source.version != MODEL_VERSION or max(each.version for each in model.opset_import) > NEWEST_OPSET:
        raise Refusal(f"{source.path} has a format from which no levels can be made. Transfer it to a new run first.")
    if any(each.name.startswith(_PREFIX) for each in model.graph.initializer):
        raise Refusal(f"{source.path} is a difficulty level already. Name the model that it was made from.")
    if source.metadata is not None:
        replace(source.metadata, score=None).write(model)
    node = _Nodes(model.graph)
    kinds = {
        each.name: each.type.tensor_type.elem_type for each in model.graph.output if each.name.endswith("_actions")
    }
    own = {output: node.detach(output) for output in kinds}
    draw = node("RandomUniformLike", node("ReduceMean", next(iter(own.values())), axes=[1]))
    errs = node("Cast", node("Less", draw, node.constant(chance)), to=TensorProto.FLOAT)

    at_random = {}
    if actions.continuous:
        at_random["continuous_actions"] = node("RandomUniformLike", own["continuous_actions"], low=-1.0, high=1.0)
    if actions.branches:
        logits = node("Mul", node("Sub", "action_masks", node.constant(1)), node.constant(1e8))
        branches = node.several("Split", [logits], len(actions.branches), axis=1, split=list(actions.branches))
        choices = [node("Cast", node("Multinomial", each, sample_size=1), to=TensorProto.FLOAT) for each in branches]
        at_random["discrete_actions"] = node("Concat", *choices, axis=1)
    for output, kind in kinds.items():
        change = node("Sub", at_random[output.removeprefix("deterministic_")], own[output])
        mixed = node("Add", own[output], node("Mul", errs, change))
        model.graph.node.append(helper.make_node("Cast", [mixed], [output], to=kind))
    return model.SerializeToString()
