"""A tape for a graphics card. Its kernels are captured in a CUDA graph, which the card runs from a single launch."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from mlagents_transfer.accelerate.tape import Recording, Tape

FREE_MEMORY_SHARE = 1 / 4  # the most that a recording may take, since the Unity Editor needs the card too


def start_recording(inputs: Sequence[Tensor]) -> Recording:
    """Launches take most of a card's time even for large networks, so only its memory limits a tape there."""
    most_bytes = FREE_MEMORY_SHARE * torch.cuda.mem_get_info()[0]
    return Recording(inputs, most_bytes, most_bytes)


class CudaGraph(Tape):
    """It captures the tape and not the work itself, since the tape has no autograd, and no copies from the CPU."""

    def __init__(self, recording: Recording, inputs: Sequence[Tensor]) -> None:
        super().__init__(recording)
        self._graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream), torch.inference_mode():
            with torch.random.fork_rng([stream.device]):  # cuBLAS and cuDNN cannot set themselves up in a capture.
                self._take(inputs)
                self._run()
            self._graph.capture_begin()
            try:
                self._run()
            finally:
                self._graph.capture_end()
        torch.cuda.current_stream().wait_stream(stream)

    def _take(self, inputs: Sequence[Tensor]) -> None:
        for buffer, each in zip(self._inputs, inputs):
            buffer.copy_(each)

    def play(self, inputs: Sequence[Tensor]) -> Mapping[Any, Tensor]:
        with torch.inference_mode():
            self._take(inputs)
        self._graph.replay()
        return self._outputs
