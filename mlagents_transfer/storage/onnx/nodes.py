"""Adds nodes to an ONNX graph."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper


class Nodes:
    def __init__(self, graph: onnx.GraphProto, prefix: str) -> None:
        """The names of all tensors that it adds start with `prefix`."""
        self._graph, self._prefix = graph, prefix

    def __call__(self, operator: str, *inputs: str | float, **attributes: Any) -> str:
        """A number among the inputs stands for a constant."""
        return self.several(
            operator, [each if isinstance(each, str) else self.constant(each) for each in inputs], 1, **attributes
        )[0]

    def several(self, operator: str, inputs: Sequence[str], count: int, **attributes: Any) -> list[str]:
        outputs = [f"{self._prefix}{operator}_{len(self._graph.node)}_{number}" for number in range(count)]
        self._graph.node.append(helper.make_node(operator, inputs, outputs, **attributes))
        return outputs

    def constant(self, value: float | Sequence[float], name: str = "") -> str:
        name = name or f"{self._prefix}constant_{len(self._graph.initializer)}"
        self._graph.initializer.append(numpy_helper.from_array(np.array(value, np.float32, ndmin=1), name))
        return name

    def split(self, whole: str, widths: Sequence[int]) -> list[str]:
        return self.several("Split", [whole], len(widths), axis=1, split=list(widths))

    def is_less(self, first: str | float, second: str | float) -> str:
        """Gives 1 or 0."""
        return self("Cast", self("Less", first, second), to=TensorProto.FLOAT)

    def between(self, start: str, end: str, share: str | float) -> str:
        return self("Add", start, self("Mul", self("Sub", end, start), share))

    def detach(self, name: str) -> str:
        """Renames a tensor in all nodes so far, and returns that name. The graph's inputs and outputs keep theirs."""
        for names in (each for node in self._graph.node for each in (node.input, node.output)):
            names[:] = [self._prefix + name if each == name else each for each in names]
        for each in self._graph.initializer:
            each.name = self._prefix + name if each.name == name else each.name
        return self._prefix + name

    def name(self, tensor: str, name: str, kind: int = TensorProto.FLOAT) -> None:
        self._graph.node.append(helper.make_node("Cast", [tensor], [name], to=kind))
