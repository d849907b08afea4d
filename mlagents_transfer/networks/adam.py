"""Adam over named parameters, with a state that safetensors can hold."""

from collections import defaultdict
from collections.abc import Callable, Mapping

import torch
from torch import Tensor, nn

# Before torch 2.4, the fused kernel is for CUDA only.
_FUSED = torch.__version__ >= "2.4"
WIDEST_AT_FULL_RATE = 256


def rate_share(weights: Tensor) -> float:
    """Adam moves every weight alike, so a layer with many inputs, such as a large camera's, would move too far."""
    return min(1.0, WIDEST_AT_FULL_RATE / max(weights[0].numel(), 1))


class NamedAdam:
    """A parameter without a gradient, such as a frozen one, is left exactly as it is."""

    def __init__(self, parts: Mapping[str, nn.Module], share_of: Callable[[Tensor], float] = lambda _: 1.0) -> None:
        """`share_of` gives a parameter's share of its part's learning rate."""
        self._parameters = {key: each for name, part in parts.items() for key, each in part.named_parameters(name)}
        alike = defaultdict(list)
        for name, part in parts.items():
            for parameter in part.parameters():
                alike[name, share_of(parameter)].append(parameter)
        groups = [{"params": parameters, "part": name, "share": share} for (name, share), parameters in alike.items()]
        self._adam = torch.optim.Adam(groups, fused=_FUSED or None)

    def step(self, learning_rates: Mapping[str, float], in_full: bool = False) -> None:
        """By part. `in_full` passes over the shares."""
        for group in self._adam.param_groups:
            group["lr"] = (1.0 if in_full else group["share"]) * learning_rates.get(group["part"], 0.0)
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
