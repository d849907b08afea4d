"""Hands large matrix products to oneDNN on the processors where MKL, torch's default, runs at half the speed."""

from collections.abc import Callable
from typing import Any

import torch

FEWEST_PRODUCTS = 2_000_000  # multiplications. Below that, oneDNN's set-up costs more than it saves.
_KERNELS = {"mm", "bmm", "addmm", "baddbmm"}


def gains_by_onednn() -> bool:
    """True for AMD's Zen 4 and later. With Intel's AMX, oneDNN would round to 16 bits, and MKL is fast there."""
    has_bfloat, has_amx = (getattr(torch.cpu, f"_is_{name}_supported", bool) for name in ("avx512_bf16", "amx_tile"))
    return has_bfloat() and not has_amx()


def at_full_speed(step: Callable[[], Any], kernel: Any, arguments: list[Any]) -> Callable[[], Any]:
    """`step` runs `kernel` on `arguments`."""
    is_product = kernel.overloadpacket.__name__ in _KERNELS
    if not (is_product and arguments[-2].numel() * arguments[-1].shape[-1] >= FEWEST_PRODUCTS and gains_by_onednn()):
        return step
    usual = torch.get_float32_matmul_precision()

    def by_onednn() -> None:
        torch.set_float32_matmul_precision("medium")  # This is the only switch by which torch gives it 32-bit numbers.
        try:
            step()
        finally:
            torch.set_float32_matmul_precision(usual)

    return by_onednn
