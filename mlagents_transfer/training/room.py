"""Whether the machine can hold what the config asks for."""

import psutil
import torch
from mlagents.torch_utils import default_device
from mlagents.trainers.settings import TrainerSettings
from mlagents_envs.logging_util import get_logger

from mlagents_transfer.errors import Refusal
from mlagents_transfer.experience.columns import row_bytes
from mlagents_transfer.spec import AgentSpec

logger = get_logger(__name__)

COPIES_WHILE_SAVING = 4  # the buffer, its rows in order, and safetensors' two


def check_device() -> None:
    if default_device().type == "cuda" and not torch.cuda.is_available():
        raise Refusal("This torch finds no CUDA device. Install torch for CUDA, or leave out --torch-device.")


def check_memory(behavior: str, spec: AgentSpec, settings: TrainerSettings, rows: int) -> None:
    memory, options = settings.network_settings.memory, settings.hyperparameters
    size = rows * row_bytes(spec, memory.memory_size if memory else 0)
    needed = size * (COPIES_WHILE_SAVING if getattr(options, "save_replay_buffer", False) else 1)
    machine = psutil.virtual_memory()
    if needed > machine.available:
        saving = f", and {_gigabytes(needed)} while save_replay_buffer writes it" if needed > size else ""
        fitting = int(min(options.buffer_size, rows) * 0.8 * machine.available / needed)
        message = (
            f"{behavior}'s buffer of {rows:,} steps takes {_gigabytes(size)}{saving}. This machine has "
            f"{_gigabytes(machine.total)} of memory, of which {_gigabytes(machine.available)} is free. Lower "
            f"buffer_size to {fitting} or less, or shrink the sensors."
        )
        if needed > machine.total:
            raise Refusal(message)
        logger.warning(message)


def _gigabytes(size: int) -> str:
    return f"{size / 1e9:,.1f} GB"
