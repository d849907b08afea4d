"""The ONNX file for the game: the encoder and the policy, under the names that Unity looks for."""

import copy
import io
import warnings

import onnx
import torch
from mlagents.trainers.torch_entities.model_serialization import exporting_to_onnx
from torch import Tensor, nn

from mlagents_transfer.networks.graph import Graph
from mlagents_transfer.storage.manifest import Manifest
from mlagents_transfer.storage.onnx.metadata import Metadata

MODEL_VERSION = 3
OPSET = 9  # the same as in ML-Agents' own exports


class _GameModel(nn.Module):
    def __init__(self, graph: Graph) -> None:
        super().__init__()
        self.encoder, self.policy = copy.deepcopy((graph.encoder, graph.policy))
        spec, memory_size = graph.blueprint.spec, graph.blueprint.sizes.memory_size
        self.sensors, self.is_steady = len(spec.sensors), graph.blueprint.sizes.is_steady
        self.input_shapes = {f"obs_{index}": sensor.shape for index, sensor in enumerate(spec.sensors)}
        constants: dict[str, list] = {"version_number": [MODEL_VERSION], "memory_size": [memory_size]}
        self.batched_outputs = []
        if spec.actions.continuous:
            constants["continuous_action_output_shape"] = [spec.actions.continuous]
            self.batched_outputs += ["continuous_actions", "deterministic_continuous_actions"]
        if spec.actions.branches:
            self.input_shapes["action_masks"] = (spec.actions.options,)
            constants["discrete_action_output_shape"] = [list(spec.actions.branches)]
            self.batched_outputs += ["discrete_actions", "deterministic_discrete_actions"]
        if memory_size:
            self.input_shapes["recurrent_in"] = (1, memory_size)
            self.batched_outputs += ["recurrent_out"]
        # Parameters are exported as initializers, which is how ML-Agents' own models store these constants.
        self.constant_names = list(constants)
        self.constants = nn.ParameterList(torch.tensor(value, dtype=torch.float32) for value in constants.values())

    def forward(self, *tensors: Tensor) -> tuple[Tensor, ...]:
        inputs = dict(zip(self.input_shapes, tensors))
        frames = list(tensors[: self.sensors])
        z = self.encoder(frames)
        memory = inputs["recurrent_in"].squeeze(1) if "recurrent_in" in inputs else None
        distribution, memory = self.policy(z, inputs.get("action_masks"), memory, 1, frames)
        outputs = list(self.constants)
        if self.policy.actions.continuous:
            sample = distribution.mean if self.is_steady else distribution.sample_gaussian()
            outputs += [self.policy.to_game(sample), self.policy.to_game(distribution.mean)]
        if self.policy.actions.branches:
            outputs += [distribution.sample_branches(), distribution.likeliest_branches()]
        if memory is not None:
            outputs.append(memory.unsqueeze(1))
        return tuple(outputs)


def export_with_metadata(graph: Graph, manifest: Manifest) -> bytes:
    model = onnx.load_from_string(export_onnx(graph))
    Metadata.of(manifest, graph).write(model)
    return model.SerializeToString()


def export_onnx(graph: Graph) -> bytes:
    model = _GameModel(graph).requires_grad_(False).eval()
    examples = tuple(torch.ones(1, *shape) for shape in model.input_shapes.values())
    file = io.BytesIO()
    # Tracing draws random numbers. With the generator forked, saving does not change what is learnt next.
    with warnings.catch_warnings(), torch.random.fork_rng(devices=[]), exporting_to_onnx():
        warnings.simplefilter("ignore")  # a deprecation notice, and advice on LSTMs that is already followed
        torch.onnx.export(
            model,
            examples,
            file,  # type: ignore[arg-type]
            opset_version=OPSET,
            input_names=list(model.input_shapes),
            output_names=model.constant_names + model.batched_outputs,
            dynamic_axes={name: {0: "batch"} for name in [*model.input_shapes, *model.batched_outputs]},
        )
    return file.getvalue()
