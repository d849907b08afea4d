"""One .demo file's steps, each with the action that was chosen on its observation."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from mlagents_envs.logging_util import get_logger

from mlagents_transfer.spec import Actions
from mlagents_transfer.storage.demo_file import DemoFile, DemoFolder, Record, Unusable
from mlagents_transfer.training.recordings.frames import FrameReader
from mlagents_transfer.training.recordings.timing import find_timing
from mlagents_transfer.transfer.matching.teacher_sensors import GameSensors

logger = get_logger(__name__)


@dataclass(frozen=True)
class Take:
    """Each array has a row for each record. An episode's last record is no step, and only shows what followed one."""

    file: DemoFile
    frames: list[np.ndarray]  # without a teacher's sensors, and with pictures as bytes where they fit
    steps: dict[str, np.ndarray]  # continuous, discrete, allowed, reward and terminal, as in a chunk
    episodes: list[range]  # the rows of each one's steps
    is_known: np.ndarray  # whether it is a step whose observation and action are both sound
    # Some files lack each episode's last action. The one before stands in, for what must see episodes end.
    is_guessed: np.ndarray
    notes: list[str]  # on how the file was read
    faults: list[str]  # of the steps that are left out


def read_takes(
    folder: DemoFolder, game_sensors: GameSensors, actions: Actions, tell: Callable[[str], None] = logger.info
) -> Iterator[Take]:
    """After the last take, it tells what kinds of file it found, and warns of the steps that it left out."""
    kinds, left_out = defaultdict(list), []
    for take in folder.read_each(lambda file: _take(file, game_sensors, actions)):
        for note in take.notes:
            kinds[note].append(take.file.path)
        left_out += [f"\n  - {take.file.path}: {fault}" for fault in take.faults]
        yield take
    for note, (first, *others) in kinds.items():
        tell(f"In {first}{f' and {len(others):,} more' * bool(others)}, {note}.")
    if left_out:
        logger.warning(
            "These steps of the demonstrations are left out. Check what the agent's Heuristic writes: each branch "
            f"takes a number from 0 to its size less one.{''.join(left_out)}"
        )


def _take(file: DemoFile, game_sensors: GameSensors, actions: Actions) -> Take:
    if (count := len(file)) < 2:
        raise Unusable("is empty: it holds no whole step")
    reader, rows = FrameReader(file, game_sensors, actions), np.arange(count)
    frames, sensor_faults = reader.frames(range(count))
    recorded = _Recorded(file, actions)
    timing, done = find_timing(recorded.actions, recorded.done, frames, recorded.is_old_format), recorded.done

    lasts = np.union1d(np.flatnonzero(done), [count - 1])
    last = lasts[np.searchsorted(lasts, rows)]
    holder = np.minimum(rows + timing.lag, last)  # the record that holds each row's action
    is_step, is_recorded = rows < last, rows + timing.lag <= last - (done[last] & (not timing.has_last_action))
    faults = [sensor_faults.get(row) or recorded.faults.get(holder[row]) for row in rows]
    is_sound = is_step & np.array([each is None for each in faults])
    counts = Counter(faults[row] for row in np.flatnonzero(is_step & is_recorded & ~is_sound))
    lines = [f"{times:,} of {is_step.sum():,} steps have {fault}" for fault, times in counts.most_common()]
    if not (is_sound & is_recorded).any():
        why = "its episodes have one decision each, and it does not hold an episode's last action"
        raise Unusable(f"has no sound step: {'; '.join(lines) or why}")

    chosen = np.nan_to_num(recorded.actions[holder])
    steps = {
        "continuous": chosen[:, : actions.continuous],
        "discrete": chosen[:, actions.continuous :].astype(np.int64),
        "allowed": recorded.allowed,
        "reward": np.roll(np.nan_to_num(recorded.reward, posinf=0, neginf=0), -1),
        "terminal": np.roll(done & ~recorded.timed_out, -1),
    }
    episodes = [range(first, stop) for first, stop in zip([0, *(lasts + 1)], lasts) if stop > first]
    notes = [str(timing), *filter(None, [reader.layout_note])]
    return Take(file, frames, steps, episodes, is_sound & is_recorded, is_sound & ~is_recorded, notes, lines)


class _Recorded:
    """All but the observations of a file's records, as they were written."""

    def __init__(self, file: DemoFile, actions: Actions) -> None:
        count = len(file)
        self.actions = np.full((count, actions.continuous + len(actions.branches)), np.nan, np.float32)
        self.allowed, self.reward = np.ones((count, actions.options), bool), np.zeros(count, np.float32)
        self.done, self.timed_out = np.zeros((2, count), bool)
        self.faults: dict[int, str] = {}  # by record, of its action
        self.is_old_format = True  # with one field for either kind of action, as before package 1.7
        for row, record in enumerate(file.records(range(count))):
            info, action = record.agent_info, record.action_info
            self.done[row], self.timed_out[row], self.reward[row] = info.done, info.max_step_reached, info.reward
            self.is_old_format &= not (action.continuous_actions or action.discrete_actions)
            if len(info.action_mask) == actions.options:
                self.allowed[row] = np.logical_not(info.action_mask)
            if fault := _action_fault(values := _action_of(record), actions):
                self.faults[row] = fault
            else:
                self.actions[row] = values


def _action_of(record: Record) -> list[float]:
    action = record.action_info
    return [*action.continuous_actions, *action.discrete_actions] or list(action.vector_actions_deprecated)


def _action_fault(values: list[float], actions: Actions) -> str | None:
    if len(values) != actions.continuous + len(actions.branches):
        return "another number of actions"
    for branch, (option, size) in enumerate(zip(values[actions.continuous :], actions.branches)):
        if not 0 <= option < size:
            return f"the value {option:g} in branch {branch}, whose size is {size}"
    return None if all(map(math.isfinite, values)) else "a continuous action that is not a number"


def frame_bytes(file: DemoFile, game_sensors: GameSensors) -> int:
    """Returns the memory that the file's frames take in a take, going by its first record. It is 0 if it is skipped."""
    any_layout = game_sensors.with_layout(False, None)  # Both take the same memory, so the pixels need no look.
    try:
        return len(file) * sum(each.nbytes for each in FrameReader(file, any_layout, None).frames([0])[0])
    except Unusable:
        return 0
