"""Records the kernels that some torch code runs, including its backward pass, and replays them directly.

With networks as small as an agent's, modules, autograd, views and allocation take most of an update's time. A tape
avoids them: it is a list of kernels on fixed buffers. It needs no compiler, and its results differ only by rounding.
"""

import functools
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode

from mlagents_transfer.accelerate.large_products import at_full_speed
from mlagents_transfer.accelerate.small_kernels import small_steps

MOST_BYTES = 100_000_000  # above this, the kernels dominate the time and a tape would only waste memory
MOST_INPUT_BYTES = 8_000_000  # above this, copying the inputs to the tape takes longer than the tape saves
# These kernels cannot be replayed, since Python branches on their results.
_UNREPEATABLE_TAGS = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}


class Place(NamedTuple):
    """A tensor, as a view of a numbered buffer."""

    buffer: int
    dtype: torch.dtype
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]


class Call(NamedTuple):
    kernel: Any
    arguments: list[Any]
    keywords: dict[str, Any]
    results: list[Place | None]  # empty for a kernel that works in place


def _mapped(value: Any, kind: type, change: Callable[[Any], Any]) -> Any:
    if isinstance(value, kind):
        return change(value)
    if isinstance(value, dict):
        return {key: _mapped(each, kind, change) for key, each in value.items()}
    return [_mapped(each, kind, change) for each in value] if isinstance(value, (list, tuple)) else value


def _places(*values: Any) -> list[Place]:
    found: list[Place] = []
    _mapped(values, Place, found.append)
    return found


class Recording(TorchDispatchMode):
    """Records one run. Tensors that it does not create and that are not `inputs`, such as weights, are `borrowed`."""

    def __init__(self, inputs: Sequence[Tensor]) -> None:
        super().__init__()
        self.calls: list[Call] = []
        self.sizes: list[int] = []  # of each buffer, in bytes
        self.borrowed: dict[int, Tensor] = {}
        self.is_repeatable = sum(each.numel() * each.element_size() for each in inputs) <= MOST_INPUT_BYTES
        self._seen: dict[int, tuple[int, torch.UntypedStorage]] = {}  # by address; kept alive so none is reused
        self._bytes = 0
        self.inputs = [self._place(each, is_own=True) for each in inputs]
        self.outputs: dict[Any, Place] = {}

    def run(self, work: Callable[[], Mapping[Any, Tensor]]) -> Mapping[Any, Tensor]:
        with self:
            outputs = work()
        self.outputs = {name: self._place(each) for name, each in outputs.items()}
        self._seen.clear()
        return outputs

    def __torch_dispatch__(self, kernel: Any, types: Any, arguments: Any = (), keywords: Any = None) -> Any:
        keywords = keywords or {}
        result = kernel(*arguments, **keywords)
        if self._bytes > MOST_BYTES or not _is_repeatable(kernel, arguments):
            self.is_repeatable = False
        if self.is_repeatable and torch.Tag.inplace_view not in kernel.tags:
            given = _mapped(arguments, Tensor, self._place), _mapped(keywords, Tensor, self._place)
            known = len(self.sizes)
            results = result if isinstance(result, (list, tuple)) else [result]
            made = [None if each is None else self._place(each, is_own=True) for each in results]
            if kernel._schema.is_mutable:
                self.calls.append(Call(kernel, *given, []))
            elif len(self.sizes) > known:  # otherwise it is a view of a fixed buffer, and needs no replay
                self.calls.append(Call(kernel, *given, made))
        return result

    def _place(self, tensor: Tensor, is_own: bool = False) -> Place:
        storage = tensor.untyped_storage()
        address = storage.data_ptr() if tensor.numel() else 0
        if address not in self._seen:
            self._seen[address] = len(self.sizes), storage
            if address and not is_own:
                self.borrowed[len(self.sizes)] = tensor
            self.sizes.append(storage.nbytes() if address else 0)
            self._bytes += self.sizes[-1] * is_own
        offset = int(tensor.storage_offset()) if address else 0
        return Place(self._seen[address][0], tensor.dtype, offset, tuple(tensor.shape), tensor.stride())

    def repeats(self, earlier: "Recording") -> bool:
        """Whether both runs match. A mismatch reveals code that reads tensor values without torch's knowledge."""
        return (
            self.is_repeatable
            and earlier.is_repeatable
            and (self.calls, self.inputs, self.outputs) == (earlier.calls, earlier.inputs, earlier.outputs)
            and self.borrowed.keys() == earlier.borrowed.keys()
            and all(_is_same(each, earlier.borrowed[number]) for number, each in self.borrowed.items())
        )


def _is_same(first: Tensor, second: Tensor) -> bool:
    return first.data_ptr() == second.data_ptr() or torch.equal(first, second)


def _is_repeatable(kernel: Any, arguments: Any) -> bool:
    if kernel.overloadpacket.__name__ == "index":  # only a boolean index makes the shape depend on values
        return all(each is None or each.dtype == torch.int64 for each in arguments[1])
    return _UNREPEATABLE_TAGS.isdisjoint(kernel.tags)


class Tape:
    @torch.inference_mode()
    def __init__(self, recording: Recording) -> None:
        buffers = _allocate(recording)

        def view(place: Place) -> Tensor:
            return torch.empty(0, dtype=place.dtype).set_(buffers[place.buffer], *place[2:])

        self._borrowed = list(recording.borrowed.values())
        self._addresses = [each.data_ptr() for each in self._borrowed]
        self._inputs = [view(place).numpy() for place in recording.inputs]
        self._outputs = {name: view(place) for name, place in recording.outputs.items()}
        self._steps: list[Callable[[], Any]] = []
        for kernel, *given in recording.calls:
            given = _mapped(given, Place, view)
            self._steps += small_steps(kernel.__name__, *given) or [
                at_full_speed(_step(kernel, *given), kernel, given[0])
            ]

    @property
    def is_stale(self) -> bool:
        """Whether a borrowed tensor has been reallocated since it was recorded."""
        return [each.data_ptr() for each in self._borrowed] != self._addresses

    def play(self, inputs: Sequence[Tensor]) -> Mapping[Any, Tensor]:
        for array, each in zip(self._inputs, inputs):
            array[...] = each.numpy()
        with torch.inference_mode(), np.errstate(all="ignore"):  # torch does not warn of overflow either
            for step in self._steps:
                step()
        return self._outputs


def _allocate(recording: Recording) -> dict[int, torch.UntypedStorage]:
    """Allocates the buffers, reusing each after its last use so that the working set stays in the CPU cache."""
    buffers = {number: tensor.untyped_storage() for number, tensor in recording.borrowed.items()}
    uses = [recording.inputs, *(_places(*call[1:]) for call in recording.calls), list(recording.outputs.values())]
    last_use = {place.buffer: moment for moment, places in enumerate(uses) for place in places}
    free: dict[int, list[torch.UntypedStorage]] = defaultdict(list)
    for moment, places in enumerate(uses):
        numbers = dict.fromkeys(place.buffer for place in places)
        for number in numbers:
            if number not in buffers:
                size = recording.sizes[number]
                buffers[number] = free[size].pop() if free[size] else torch.UntypedStorage(size)
        for number in numbers:
            if last_use[number] == moment and number not in recording.borrowed:
                free[recording.sizes[number]].append(buffers[number])
    return buffers


def _step(kernel: Any, arguments: list[Any], keywords: dict[str, Any], results: list[Any]) -> Callable[[], Any]:
    arguments = list(_with_numbers_as_tensors(kernel, arguments))
    if not results:
        return functools.partial(kernel.op, *arguments, **keywords)
    run = kernel.op
    writer, names = _writing_form(kernel)
    if kernel.overloadpacket.__name__ == "mkldnn_rnn_layer":  # It fills its workspace only while autograd is on.
        run, writer = torch.set_grad_enabled(results[-1] is not None)(run), None
    if writer is not None and all(each is not None for each in results):
        taken = {each.name for each in writer._schema.arguments}  # the buffer has the dtype and the device already
        keywords = {name: value for name, value in keywords.items() if name in taken}
        return functools.partial(writer.op, *arguments, **keywords, **dict(zip(names, results)))

    def run_and_copy() -> None:
        made = run(*arguments, **keywords)
        for buffer, each in zip(results, made if isinstance(made, (list, tuple)) else [made]):
            if buffer is not None:
                buffer.copy_(each)

    return run_and_copy


def _with_numbers_as_tensors(kernel: Any, arguments: list[Any]) -> Iterator[Any]:
    """Converts scalar operands, as in `x * 2`, to tensors once. Converting on each call costs more than the product."""
    is_float = all(each.dtype == torch.float32 for each in arguments if isinstance(each, Tensor))
    for declared, each in zip(kernel._schema.arguments, arguments):
        is_number = isinstance(declared.type, torch.TensorType) and isinstance(each, (int, float))
        yield torch.tensor(each, dtype=torch.float32) if is_number and is_float else each


@functools.cache
def _writing_form(kernel: Any) -> tuple[Any, list[str]]:
    """Returns the kernel's `out=` overload, or None if it has none, and the names of the output arguments."""

    def reads(form: Any) -> list[tuple[str, str]]:
        given = (each for each in form._schema.arguments if not each.is_out)
        return [(each.name, str(each.type)) for each in given if each.name not in factory_options]

    is_factory = any(each.name == "pin_memory" for each in kernel._schema.arguments)
    factory_options = ("dtype", "layout", "device", "pin_memory") if is_factory else ()
    if kernel.overloadpacket.__name__ != "_to_copy":  # its target dtype is given only by these options
        for form in (getattr(kernel.overloadpacket, name) for name in kernel.overloadpacket.overloads()):
            written = [each for each in form._schema.arguments if each.is_out]
            if written and reads(form) == reads(kernel) and all(str(each.type) == "Tensor" for each in written):
                return form, [each.name for each in written]
    return None, []
