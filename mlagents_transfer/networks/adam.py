"""Adam over named parameters, with a state that safetensors can hold."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping

import torch
from mlagents_envs.logging_util import get_logger
from torch import Tensor, nn

logger = get_logger(__name__)

# Before torch 2.4, the fused kernel is for CUDA only.
_FUSED = torch.__version__ >= "2.4"
WIDEST_AT_FULL_RATE = 256
ABSURD_GRADIENT = 1e12  # Adam would remember its square for tens of thousands of updates


def rate_share(weights: Tensor) -> float:
    """Adam moves every weight alike, so a layer with many inputs, such as a large camera's, would move too far."""
    return min(1.0, WIDEST_AT_FULL_RATE / max(weights[0].numel(), 1))


class _Fuse:
    """Drops the gradients of an update in which any is absurd or not a number, so that the update does nothing."""

    def __init__(self) -> None:
        self._blown = 0

    def __call__(self, optimizer: torch.optim.Optimizer, *_: object) -> None:
        gradients = [each.grad for each in _parameters_of(optimizer) if each.grad is not None]
        if gradients and not torch.stack(torch._foreach_norm(gradients)).sum() < ABSURD_GRADIENT:
            optimizer.zero_grad()
            self._blown += 1
            if self._blown.bit_count() == 1:  # ever more rarely
                logger.warning(
                    f"An update was skipped ({self._blown} so far), since its loss was huge or not a number. The "
                    "networks are as they were. If this goes on, scale the rewards down, or lower learning_rate."
                )


def spare_from_absurd_gradients(optimizer: torch.optim.Optimizer) -> None:
    optimizer.register_step_pre_hook(_Fuse())


def _parameters_of(optimizer: torch.optim.Optimizer) -> Iterable[Tensor]:
    return (each for group in optimizer.param_groups for each in group["params"])


def moments_of(optimizer: torch.optim.Optimizer) -> dict[str, Tensor]:
    """For one of the host's optimisers, whose parameters have numbers and no names."""
    numbered = optimizer.state_dict()["state"].items()
    return {f"moments/{number}/{key}": moment for number, moments in numbered for key, moment in moments.items()}


def restore_moments(optimizer: torch.optim.Optimizer, state: Mapping[str, Tensor]) -> None:
    numbered: dict[int, dict[str, Tensor]] = defaultdict(dict)
    for name, moment in state.items():
        if name.startswith("moments/"):
            _, number, key = name.split("/")
            numbered[int(number)][key] = moment
    optimizer.load_state_dict({**optimizer.state_dict(), "state": numbered})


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
        spare_from_absurd_gradients(self._adam)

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
