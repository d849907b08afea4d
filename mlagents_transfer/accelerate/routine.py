"""Decides when work that comes again and again is put on tape."""

from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

from torch import Tensor

from mlagents_transfer.accelerate.tape import Recording, Tape

RECORDED_CALLS = (4, 12)  # a recording costs a few plain runs. They lie apart, so that the game never waits for both.
MOST_SHAPES = 32


class Routine:
    def __init__(self, may_tape: bool = True) -> None:
        self._may_tape = may_tape
        self._state: Hashable = None
        self._calls: Counter[Hashable] = Counter()
        self._first_takes: dict[Hashable, Recording] = {}
        self.tapes: dict[Hashable, Tape] = {}

    def __call__(
        self, work: Callable[[], Mapping[Any, Tensor]], inputs: Sequence[Tensor], state: Hashable = None
    ) -> Mapping[Any, Tensor]:
        """What `work` gives, which holds until the next call.

        Beside its `inputs`, the work may read tensors that change in place, such as weights. Whatever else decides what
        it does, a Python number too, must show in `state`.
        """
        shapes = tuple((each.shape, each.dtype) for each in inputs)
        tape = self.tapes.get(shapes)
        if state != self._state or (tape is not None and tape.is_stale):
            self._state, self._calls, self._first_takes, self.tapes = state, Counter(), {}, {}
        elif tape is not None:
            return tape.play(inputs)
        if self._may_tape and (shapes in self._calls or len(self._calls) < MOST_SHAPES):
            self._calls[shapes] += 1
        if self._calls[shapes] not in RECORDED_CALLS or not inputs[0].is_cpu:
            return work()
        recording = Recording(inputs)
        outputs = recording.run(work)
        if (first := self._first_takes.pop(shapes, None)) is None:
            self._first_takes[shapes] = recording
        elif recording.repeats(first):
            self.tapes[shapes] = Tape(recording)
        return outputs
