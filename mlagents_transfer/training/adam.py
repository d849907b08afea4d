"""Adam over named parameters, with a state that safetensors can hold."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

# Before torch 2.4, the fused kernel is for CUDA only.
_FUSED = torch.__version__ >= "2.4"


class NamedAdam:
    """A parameter without a gradient, such as a frozen one, is left exactly as it is."""

    def __init__(self, groups: list[Mapping[str, nn.Module]]) -> None:
        """Each group of parts has a learning rate of its own."""
        named = [
            {key: parameter for name, part in group.items() for key, parameter in part.named_parameters(name)}
            for group in groups
        ]
        self._parameters = {name: parameter for group in named for name, parameter in group.items()}
        self._adam = torch.optim.Adam([{"params": list(group.values())} for group in named], fused=_FUSED or None)

    def step(self, *learning_rates: float) -> None:
        for group, learning_rate in zip(self._adam.param_groups, learning_rates):
            group["lr"] = learning_rate
        self._adam.step()
        for parameter in self._parameters.values():
            parameter.grad = None

    def state(self, prefix: str) -> dict[str, Tensor]:
        return {
            f"{prefix}/{name}/{key}": moment
            for name, parameter in self._parameters.items()
            for key, moment in self._adam.state.get(parameter, {}).items()
        }

    def restore(self, prefix: str, state: Mapping[str, Tensor]) -> None:
        for full_name, moment in state.items():
            owner, name, key = full_name.split("/")
            if owner == prefix:
                parameter = self._parameters[name]
                self._adam.state[parameter][key] = moment.to(parameter.device if _FUSED or key != "step" else "cpu")
