"""numpy replacements for torch kernels. On small tensors call overhead dominates, and numpy's is a fifth of torch's."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

MOST_VALUES = 8192  # the largest tensor that is handed to numpy
MOST_PRODUCTS = 200_000  # the most multiplications in a matmul; above it, numpy's BLAS would start its own threads

Steps = list[Callable[[], Any]]


def _directly(function: Callable[..., Any]) -> Callable[..., Steps]:
    return lambda out, *operands: [partial(function, *operands, out)]


def _clamp(out: np.ndarray, x: np.ndarray, low: Any = None, high: Any = None) -> Steps:
    raised = [] if low is None else [partial(np.maximum, x, low, out=out)]
    return [*raised, *([] if high is None else [partial(np.minimum, out if raised else x, high, out=out)])]


def _power(out: np.ndarray, x: np.ndarray, exponent: Any) -> Steps:
    functions: dict[float, np.ufunc] = {1: np.positive, 2: np.square}
    function = functions.get(float(exponent))
    return [partial(function, x, out)] if function else []


def _affine(out: np.ndarray, bias: np.ndarray, x: np.ndarray, weights: np.ndarray) -> Steps:
    is_small = x.size * weights.shape[1] <= MOST_PRODUCTS
    return [partial(np.matmul, x, weights, out), partial(np.add, out, bias, out)] if is_small else []


def _logistic(out: np.ndarray, x: np.ndarray, numerator: np.ndarray) -> Steps:
    one = np.ones((), np.float32)
    exponential = [partial(np.negative, x, out), partial(np.exp, out, out)]
    return [*exponential, partial(np.add, out, one, out), partial(np.divide, numerator, out, out)]


def _log_softmax(out: np.ndarray, x: np.ndarray, axis: int, _: bool) -> Steps:
    def run() -> None:
        np.subtract(x, np.maximum.reduce(x, axis, keepdims=True), out)
        np.subtract(out, np.log(np.add.reduce(np.exp(out), axis, keepdims=True)), out)

    return [run]


def _cat(out: np.ndarray, pieces: list[np.ndarray], axis: int = 0) -> Steps:
    return [partial(np.concatenate, [each for each in pieces if each.size], axis, out)]


def _draw(out: np.ndarray, chances: np.ndarray, draws: int, *_: Any) -> Steps:
    """Samples like torch.multinomial, from the same random numbers, but skips its input checks."""
    noise = torch.empty(chances.shape)
    waits = noise.numpy()
    race: Steps = [
        noise.exponential_,
        partial(np.divide, chances, waits, waits),
        partial(waits.argmax, -1, out[..., 0]),
    ]
    return race if draws == 1 else []


def _gather(out: np.ndarray, x: np.ndarray, axis: int, index: np.ndarray) -> Steps:
    rows = np.arange(len(index))[:, None]
    return [lambda: np.copyto(out, x[rows, index])] if (x.ndim, axis) == (2, 1) else []


_WITH_INDICES: dict[str, Callable[..., Steps]] = {"multinomial.default": _draw, "gather.default": _gather}
_ARITHMETIC: dict[str, np.ufunc] = {"add": np.add, "sub": np.subtract, "mul": np.multiply, "div": np.divide}
# Each takes the output buffer and then torch's arguments. It returns no steps for a case that it leaves to torch.
STAND_INS: dict[str, Callable[..., Steps]] = {
    **{f"{name}.Tensor": _directly(function) for name, function in _ARITHMETIC.items()},
    **_WITH_INDICES,
    "mul.Scalar": _directly(np.multiply),
    "div.Scalar": _directly(np.divide),
    "rsub.Scalar": lambda out, x, y, *alpha: [] if alpha else [partial(np.subtract, y, x, out)],
    "pow.Tensor_Scalar": _power,
    "neg.default": _directly(np.negative),
    "exp.default": _directly(np.exp),
    "tanh.default": _directly(np.tanh),
    "sigmoid.default": lambda out, x: _logistic(out, x, np.ones((), np.float32)),
    "silu.default": lambda out, x: _logistic(out, x, x),
    "clamp.default": _clamp,
    "sum.default": lambda out, x: [partial(np.add.reduce, x, None, None, out)],
    "dot.default": _directly(np.matmul),
    "addmm.default": _affine,
    "_log_softmax.default": _log_softmax,
    "cat.default": _cat,
    "ones_like.default": lambda out, _: [partial(out.fill, 1)],
    "zeros_like.default": lambda out, _: [partial(out.fill, 0)],
}


def small_steps(name: str, arguments: list[Any], keywords: dict[str, Any], results: list[Any]) -> Steps:
    """Returns numpy calls that match torch's kernel `name` up to rounding, or an empty list if torch should run it."""
    given = [each for argument in arguments for each in (argument if isinstance(argument, list) else [argument])]
    tensors = [each for each in (*results, *given) if isinstance(each, Tensor)]
    kinds = (torch.float32, torch.int64) if name in _WITH_INDICES else (torch.float32,)
    is_small = all(each.dtype in kinds and each.numel() <= MOST_VALUES for each in tensors)
    if name not in STAND_INS or not is_small or keywords.keys() - {"pin_memory", "memory_format"}:
        return []
    return STAND_INS[name](*map(_for_numpy, (*results, *arguments)))


def _for_numpy(value: Any) -> Any:
    if isinstance(value, list):
        return [_for_numpy(each) for each in value]
    if isinstance(value, Tensor):
        return value.numpy()
    return np.array(value, np.float32) if isinstance(value, float) else value
