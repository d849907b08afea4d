"""Makes a model err as a person does: it reacts later, steers less exactly, and overlooks some options for a while.

What that needs from one decision to the next is kept in the memory that Unity holds for each agent.
"""

from dataclasses import replace

import onnx
from onnx import TensorProto, helper

from mlagents_transfer.errors import Refusal
from mlagents_transfer.spec import Actions
from mlagents_transfer.storage.onnx.export import MODEL_VERSION
from mlagents_transfer.storage.onnx.nodes import Nodes
from mlagents_transfer.storage.onnx.source import OnnxSource

NEWEST_OPSET = 12  # Later ones give Split its sizes in another way.
_PREFIX = "mistakes/"
MOST_INERTIA = 0.85  # the share of its last action that the clumsiest model keeps, or its chance to keep an option
DRIFT_MEMORY, MOST_DRIFT = 0.97, 0.7  # Its aim is off by an amount that changes slowly, so that it does not shake.
LAPSE_END = 0.15  # the chance, at each decision, that it looks at its options anew


def with_mistakes(source: OnnxSource, clumsiness: float) -> bytes:
    """At 0 the model plays as it did, and at 1 it no longer follows its policy. The deterministic outputs err too,
    since a level of difficulty has to hold whichever of them the game reads."""
    model, own_memory = onnx.load_from_string(source.content), source.memory_size
    if source.version != MODEL_VERSION or max(each.version for each in model.opset_import) > NEWEST_OPSET:
        raise Refusal(f"{source.path} has a format from which no levels can be made. Transfer it to a new run first.")
    if any(each.name.startswith(_PREFIX) for each in model.graph.initializer):
        raise Refusal(f"{source.path} is a difficulty level already. Name the model that it was made from.")
    graph, actions, node = model.graph, source.spec.actions, Nodes(model.graph, _PREFIX)
    if source.metadata is not None:
        actions = source.metadata.agent(actions).actions
        replace(source.metadata, score=None).write(model)
    kinds = {each.name: each.type.tensor_type.elem_type for each in graph.output if each.name.endswith("_actions")}
    own = {name: node.detach(name) for name in [*kinds, "memory_size", "recurrent_in", "recurrent_out", "action_masks"]}
    policy_nodes = len(graph.node)

    widths = {"policy": own_memory, "has_begun": 1, "drift": actions.continuous, "lots": actions.options}
    widths |= {name: actions.continuous if "continuous" in name else len(actions.branches) for name in kinds}
    widths = {name: width for name, width in widths.items() if width}
    was = dict(zip(widths, node.split(node("Squeeze", "recurrent_in", axes=[1]), list(widths.values()))))
    now = {"has_begun": node("Max", was["has_begun"], 1.0)}
    inertia = node("Mul", was["has_begun"], MOST_INERTIA * clumsiness)
    if own_memory:
        node.name(node("Unsqueeze", was["policy"], axes=[1]), own["recurrent_in"])
    if actions.branches:
        goes_on = node("Mul", was["has_begun"], node.is_less(LAPSE_END, node("RandomUniformLike", was["has_begun"])))
        now["lots"] = node.between(node("RandomUniformLike", was["lots"], low=0.01, high=1.0), was["lots"], goes_on)
        node.name(_noticed_options(node, actions, now["lots"], clumsiness), own["action_masks"])
    _move_to_end(graph, policy_nodes)

    if own_memory:
        now["policy"] = node("Squeeze", own["recurrent_out"], axes=[1])
    if actions.continuous:
        step = node("Mul", node("RandomNormalLike", was["drift"]), (1 - DRIFT_MEMORY**2) ** 0.5)
        now["drift"] = node("Add", node("Mul", was["drift"], DRIFT_MEMORY), step)
    for name, kind in kinds.items():
        action = node("Cast", own[name], to=TensorProto.FLOAT)
        if "continuous" in name:
            aim = node(
                "Add", node("Mul", action, 1 - clumsiness**2), node("Mul", now["drift"], MOST_DRIFT * clumsiness)
            )
            now[name] = node.between(node("Max", node("Min", aim, 1.0), -1.0), was[name], inertia)
        else:
            is_late = node.is_less(node("RandomUniformLike", inertia), inertia)
            now[name] = node.between(action, was[name], node("Mul", is_late, _may_repeat(node, actions, was[name])))
        node.name(now[name], name, kind)
    node.name(node("Unsqueeze", node("Concat", *map(now.__getitem__, widths), axis=1), axes=[1]), "recurrent_out")
    _declare_memory(graph, node, sum(widths.values()))
    return model.SerializeToString()


def _noticed_options(node: Nodes, actions: Actions, lots: str, clumsiness: float) -> str:
    """Masks the options with the lowest lots too, so that the policy itself picks the best of the others."""
    masks, sensors = [], {each.branch: each.sensor for each in actions.entity_branches}
    for branch, (mask, own) in enumerate(zip(*(node.split(each, actions.branches) for each in ("action_masks", lots)))):
        usable = node("Mul", own, mask)
        if branch in sensors:
            is_there = node("Sign", node("ReduceL1", f"obs_{sensors[branch]}", axes=[2], keepdims=0))
            others = actions.branches[branch] - actions.rows_of(branch)
            usable = node("Mul", usable, node("Pad", is_there, pads=[0, 0, 0, others], value=1.0))
        # A slate's branch keeps enough options for one of them to be new.
        if taken := len(actions.slate_before(branch)):
            highest = node.several("TopK", [usable], 2, axis=1, k=min(taken + 1, actions.branches[branch]))[0]
            bar = node("ReduceMin", highest, axes=[1])
        else:
            bar = node("ReduceMax", usable, axes=[1])
        masks.append(node("Mul", mask, node("Sub", 1.0, node.is_less(usable, node("Mul", bar, clumsiness)))))
    return node("Concat", *masks, axis=1)


def _may_repeat(node: Nodes, actions: Actions, last: str) -> str:
    """An option must still be allowed. A row is never repeated, since another thing may be in it by now."""
    found, count = [], len(actions.branches)
    for branch, (choice, mask) in enumerate(
        zip(node.split(last, [1] * count), node.split("action_masks", actions.branches))
    ):
        is_last = node.is_less(node("Abs", node("Sub", choice, node.constant(range(actions.branches[branch])))), 0.5)
        found.append(
            node("Mul", node("ReduceSum", node("Mul", is_last, mask), axes=[1]), float(not actions.rows_of(branch)))
        )
    return node("Concat", *found, axis=1)


def _move_to_end(graph: onnx.GraphProto, count: int) -> None:
    """Unity runs the nodes in their order, so the policy's must follow those that make its inputs."""
    nodes = list(graph.node)
    graph.ClearField("node")
    graph.node.extend(nodes[count:] + nodes[:count])


def _declare_memory(graph: onnx.GraphProto, node: Nodes, size: int) -> None:
    node.constant(size, "memory_size")
    for ends, name in ((graph.input, "recurrent_in"), (graph.output, "recurrent_out")):
        for each in [each for each in ends if each.name == name]:
            ends.remove(each)
        ends.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, ["batch", 1, size]))
