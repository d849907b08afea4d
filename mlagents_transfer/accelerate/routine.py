"""Decides when a repeated computation is recorded on a tape, and replays the tape from then on."""

from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

from mlagents_envs.logging_util import get_logger
from torch import Tensor

logger = get_logger(__name__)

RECORDED_CALLS = (4, 12)  # Recording is slow, so the two calls are spaced apart to avoid one long stall of the game.
MOST_SHAPES = 32

Work = Callable[[], Mapping[Any, Tensor]]


class Routine:
    def __init__(self, may_tape: bool = True) -> None:
        self._may_tape = may_tape
        self._state: Hashable = None
        self._calls: Counter[Hashable] = Counter()
        self._first_recordings: dict[Hashable, Any] = {}
        self.tapes: dict[Hashable, Any] = {}

    def __call__(self, work: Work, inputs: Sequence[Tensor], state: Hashable = None) -> Mapping[Any, Tensor]:
        """Returns the result of `work`. The next call may overwrite those tensors.

        Besides `inputs`, `work` may read tensors that are updated in place, such as weights. Anything else that affects
        it, including Python numbers, must be part of `state`, because a change of `state` discards the tapes.
        """
        shapes = tuple((each.shape, each.dtype) for each in inputs)
        tape = self.tapes.get(shapes)
        if state != self._state or (tape is not None and tape.is_stale):
            self._state, self._calls, self._first_recordings, self.tapes = state, Counter(), {}, {}
        elif tape is not None:
            return tape.play(inputs)
        if shapes in self._calls or len(self._calls) < MOST_SHAPES:
            self._calls[shapes] += 1
        if self._may_tape and self._calls[shapes] in RECORDED_CALLS and inputs[0].is_cpu:
            try:
                return self._record(work, inputs, shapes)
            except (ImportError, AttributeError, TypeError) as error:  # An error in `work` itself recurs below.
                self._may_tape = False
                logger.debug(f"The tape is switched off, since this torch lacks a private API that it uses: {error}")
        return work()

    def _record(self, work: Work, inputs: Sequence[Tensor], shapes: Hashable) -> Mapping[Any, Tensor]:
        from mlagents_transfer.accelerate.tape import Recording, Tape

        recording = Recording(inputs)
        outputs = recording.run(work)
        if (first := self._first_recordings.pop(shapes, None)) is None:
            self._first_recordings[shapes] = recording
        elif recording.repeats(first):
            self.tapes[shapes] = Tape(recording)
        return outputs
