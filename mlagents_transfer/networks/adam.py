"""Adam over named parameters, with a state that safetensors can hold."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import torch
from mlagents_envs.logging_util import get_logger
from torch import Tensor, nn
from torch.optim.adam import adam

logger = get_logger(__name__)

# Before torch 2.4, the fused kernel is for CUDA only.
_FUSED = torch.__version__ >= "2.4" and hasattr(torch, "_fused_adam_")
_OPTIONS: dict[str, Any] = dict(beta1=0.9, beta2=0.999, eps=1e-8, weight_decay=0.0, amsgrad=False, maximize=False)
MOMENTS = ("exp_avg", "exp_avg_sq")  # as torch names them, and so our checkpoints
WIDEST_AT_FULL_RATE = 256
ABSURD_GRADIENT = 1e12  # Adam would remember its square for tens of thousands of updates


def rate_share(weights: Tensor) -> float:
    """Adam moves every weight alike, so a layer with many inputs, such as a large camera's, would move too far."""
    return min(1.0, WIDEST_AT_FULL_RATE / max(weights[0].numel(), 1))


def gradients_of(loss: Tensor, parameters: list[Tensor], retain_graph: bool = False) -> dict[int, Tensor]:
    """By each parameter's id, and in the layout that the fused kernel takes for granted."""
    if not (parameters and loss.requires_grad):
        return {}
    found = torch.autograd.grad(loss, parameters, retain_graph=retain_graph, allow_unused=True)
    return {id(each): gradient.contiguous() for each, gradient in zip(parameters, found) if gradient is not None}


class _GradientCheck:
    """Tells of an update in which any gradient is absurd or not a number. That update must do nothing."""

    def __init__(self) -> None:
        self._blown = 0

    def is_absurd(self, gradients: list[Tensor]) -> bool:
        if not gradients:
            return False
        every = torch._utils._flatten_dense_tensors(gradients)
        if every.dot(every).item() < ABSURD_GRADIENT**2:
            return False
        self._blown += 1
        if self._blown.bit_count() == 1:  # ever more rarely
            logger.warning(
                f"An update was skipped ({self._blown} so far), since its loss was huge or not a number. The "
                "networks are as they were. If this goes on, scale the rewards down, or lower learning_rate."
            )
        return True


def spare_from_absurd_gradients(optimizer: torch.optim.Optimizer) -> None:
    check = _GradientCheck()

    def before_step(*_: object) -> None:
        parameters = (each for group in optimizer.param_groups for each in group["params"])
        if check.is_absurd([each.grad for each in parameters if each.grad is not None]):
            optimizer.zero_grad()

    optimizer.register_step_pre_hook(before_step)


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


@dataclass
class _Entry:
    parameter: Tensor
    part: str
    share: float
    step: int = 0
    moments: tuple[Tensor, ...] = ()  # by MOMENTS, from the first step on


class NamedAdam:
    """A parameter without a gradient, such as a frozen one, is left exactly as it is.

    It calls torch's kernel, since torch.optim.Adam adds a tenth to an update, and a second to the start.
    """

    def __init__(self, parts: Mapping[str, nn.Module], share_of: Callable[[Tensor], float] = lambda _: 1.0) -> None:
        """`share_of` gives a parameter's share of its part's learning rate."""
        self._entries = {
            key: _Entry(each, name, share_of(each))
            for name, part in parts.items()
            for key, each in part.named_parameters(name)
        }
        self._check = _GradientCheck()

    @property
    def learning(self) -> list[Tensor]:
        return [entry.parameter for entry in self._entries.values() if entry.parameter.requires_grad]

    @property
    def steps(self) -> int:
        return max(entry.step for entry in self._entries.values())

    @torch.no_grad()
    def step(
        self,
        learning_rates: Mapping[str, float],
        gradients: Mapping[Any, Tensor] | None = None,
        gains: Mapping[Tensor, float] | None = None,
    ) -> bool:
        """The rates are by part. `gains` multiply single parameters' rates.

        Without `gradients`, it takes and clears each parameter's own. Returns False if it has skipped the update.
        """
        gain_of = {id(parameter): gain for parameter, gain in (gains or {}).items()}
        if gradients is None:
            gradients = self._take_gradients()
        due = [(each, gradients[key]) for each in self._entries.values() if (key := id(each.parameter)) in gradients]
        if self._check.is_absurd([gradient for _, gradient in due]):
            return False
        alike: dict[tuple[float, int], list[tuple[Tensor, ...]]] = defaultdict(list)
        for entry, gradient in due:
            entry.step += 1
            entry.moments = entry.moments or tuple(torch.zeros_like(entry.parameter) for _ in MOMENTS)
            share = entry.share * gain_of.get(id(entry.parameter), 1.0)
            rate = share * learning_rates.get(entry.part, 0.0)
            alike[rate, entry.step].append((entry.parameter, gradient, *entry.moments))
        for (rate, step), rows in alike.items():
            _move(list(map(list, zip(*rows))), rate, step)
        return True

    def _take_gradients(self) -> dict[int, Tensor]:
        taken = {}
        for parameter in (entry.parameter for entry in self._entries.values()):
            if parameter.grad is not None:
                taken[id(parameter)], parameter.grad = parameter.grad, None
        return taken

    def state(self, prefix: str) -> dict[str, Tensor]:
        return {
            f"{prefix}/{name}/{key}": moment
            for name, entry in self._entries.items()
            if entry.moments
            for key, moment in [("step", torch.tensor(float(entry.step))), *zip(MOMENTS, entry.moments)]
        }

    def restore(self, prefix: str, state: Mapping[str, Tensor]) -> None:
        for name, entry in self._entries.items():
            moments = [state[key] for moment in MOMENTS if (key := f"{prefix}/{name}/{moment}") in state]
            if moments and moments[0].shape == entry.parameter.shape:  # The critic's sensors may have changed.
                entry.step = int(state[f"{prefix}/{name}/step"])
                entry.moments = tuple(each.to(entry.parameter.device) for each in moments)


def _move(columns: list[list[Any]], rate: float, step: int) -> None:
    """The columns are the parameters, their gradients, and each of their moments."""
    (parameters, gradients, means, squares), options = columns, {**_OPTIONS, "lr": rate}
    if _FUSED:
        steps = [parameters[0].new_full((), step)] * len(parameters)
        torch._fused_adam_(parameters, gradients, means, squares, [], steps, **options)
    else:  # which counts the step itself
        steps = [torch.tensor(step - 1.0, device="cpu") for _ in parameters]
        adam(parameters, gradients, means, squares, [], steps, **options)
