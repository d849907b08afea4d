"""The one place that decides where tensors are made. No other code names a device but the CPU."""

import contextlib

import torch
from mlagents.torch_utils import default_device, set_torch_config
from mlagents.trainers.settings import TorchSettings
from mlagents_envs.logging_util import get_logger

from mlagents_transfer.errors import Refusal

logger = get_logger(__name__)


def settle_device() -> None:
    """Sets torch's default device to the one that ML-Agents has chosen.

    On import, ML-Agents makes the GPU the default if there is one. It does not undo that for `--torch-device cpu`, and
    it drops the index from `cuda:1`.
    """
    device = default_device()
    if device.type not in ("cpu", "cuda"):
        logger.warning(
            f"This run trains on the CPU and not on {device}, since our trainers support only the CPU and CUDA. They "
            "need 64-bit numbers, which Apple's MPS lacks. Leave out --torch-device."
        )
        set_torch_config(TorchSettings(device="cpu"))
    if device.type != "cuda":
        torch.set_default_device(None)
        return
    if not torch.cuda.is_available():
        raise Refusal("This torch finds no CUDA device. Install torch for CUDA, or leave out --torch-device.")
    if (device.index or 0) >= (cards := torch.cuda.device_count()):
        known = ", ".join(f"cuda:{index}" for index in range(cards))
        raise Refusal(f"This machine has no {device}, only {known}. Give --torch-device one of those, or leave it out.")
    torch.cuda.set_device(device.index or 0)
    torch.set_default_device(device)


def in_another_thread() -> contextlib.AbstractContextManager:
    """Returns a context that sets the default device in another thread, since torch keeps it per thread."""
    return contextlib.nullcontext() if default_device().type == "cpu" else default_device()
