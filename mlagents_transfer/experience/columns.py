"""A ring buffer of frames and steps, stored as preallocated columns."""

import math
from collections.abc import Collection, Mapping, Sequence

import numpy as np
import torch
from mlagents.torch_utils import default_device
from torch import Tensor

from mlagents_transfer.experience.batch import Batch
from mlagents_transfer.experience.chunk import LABEL, Chunk
from mlagents_transfer.spec import AgentSpec, Sensor, labels

NO_ROW = -1
SHADES = 255


def step_columns(spec: AgentSpec, memory_size: int) -> dict[str, tuple[tuple[int, ...], type]]:
    """Returns the shape and dtype of each column that is stored for a step, apart from its observations."""
    actions = spec.actions
    return {
        "continuous": ((actions.continuous,), np.float32),  # as the game received it
        "discrete": ((len(actions.branches),), np.int64),
        "sample": ((actions.continuous,), np.float32),  # the Gaussian sample, before the clip or tanh
        "log_prob": ((actions.continuous + len(actions.branches),), np.float32),
        "allowed": ((actions.options,), np.bool_),
        "memory": ((2 * memory_size,), np.float32),  # the policy's, then the value's
        "reward": ((), np.float32),
        "terminal": ((), np.bool_),
    }


def frame_columns(spec: AgentSpec, privileged: Sequence[Sensor]) -> dict[str, Sensor]:
    """A privileged sensor's column is named after it, since such sensors may come and go in the middle of a run."""
    own = {f"obs_{index}": sensor for index, sensor in enumerate(spec.sensors)}
    return own | {f"privileged/{name}/{each.shape}": each for name, each in zip(labels(privileged), privileged)}


def _layout(
    spec: AgentSpec, memory_size: int, floats: Collection[int] = (), privileged: Sequence[Sensor] = ()
) -> dict[str, tuple[tuple[int, ...], type]]:
    frames: dict[str, tuple[tuple[int, ...], type]] = {
        name: (sensor.shape, np.uint8 if sensor.kind == "camera" and index not in floats else np.float32)
        for index, (name, sensor) in enumerate(frame_columns(spec, privileged).items())
    }
    return {**frames, **step_columns(spec, memory_size), "next": ((), np.int64)}


def row_bytes(
    spec: AgentSpec, memory_size: int, floats: Collection[int] = (), privileged: Sequence[Sensor] = ()
) -> int:
    """`floats` lists the indices of the cameras that must be stored as floats, because their values are not 8-bit."""
    layout = _layout(spec, memory_size, floats, privileged)
    return sum(math.prod(shape) * np.dtype(kind).itemsize for shape, kind in layout.values())


def are_shades(frames: np.ndarray) -> bool:
    """Whether the values are 8-bit pixels, or means of three (greyscale). An uncompressed sensor's may be neither."""
    thirds = frames * (3 * SHADES)
    return bool(frames.min() >= 0 and frames.max() <= 1 and np.abs(thirds - np.rint(thirds)).max() < 0.01)


def to_tensor(array: np.ndarray) -> Tensor:
    """Converts to a tensor on the training device. Bytes are scaled to [0, 1], and booleans become floats."""
    tensor, device = torch.from_numpy(array.astype(np.float32) if array.dtype == np.bool_ else array), default_device()
    if device.type != "cpu":
        tensor = tensor.to(device)
    return unpacked(tensor)


def unpacked(stored: Tensor) -> Tensor:
    return stored.float().div_(SHADES) if stored.dtype == torch.uint8 else stored


class Columns:
    """One row holds a frame and the step that was taken from it. `next` is the row of the following frame.

    A chunk's last frame gets a row with no step, which the agent's next chunk fills in. Each frame is thus stored once,
    and an episode's rows form one chain however ML-Agents split it. Links only point to newer rows, so overwriting the
    oldest row breaks no chain.
    """

    def __init__(self, spec: AgentSpec, memory_size: int, capacity: int, privileged: Sequence[Sensor] = ()) -> None:
        self.capacity = capacity
        self._frames, self._own_sensors = list(frame_columns(spec, privileged)), len(spec.sensors)
        layout = _layout(spec, memory_size, privileged=privileged)
        self.data: dict[str, np.ndarray] = {
            name: np.zeros((capacity, *shape), kind) for name, (shape, kind) in layout.items()
        }
        self._steps = [name for name in step_columns(spec, memory_size) if self.data[name][:1].size]
        self.extras: list[str] = []
        self.label_size = 0  # the leading numbers of each label that it keeps
        self.clear()

    def keep_extras(self, names: Collection[str]) -> None:
        """Also stores these columns of a chunk, which have a number for each step, and puts them into each batch."""
        self.extras += names
        self._steps += names
        self.data.update({name: np.zeros(self.capacity, np.float32) for name in names})

    def clear(self) -> None:
        self.data["next"][:] = NO_ROW
        self.steps = 0  # the number of steps currently stored
        self._written = 0  # the total number of rows written, including overwritten ones
        self._waiting: dict[str, tuple[int, int, int]] = {}  # agent: episode, step, and `_written` before the row

    @property
    def rows(self) -> int:
        return min(self._written, self.capacity)

    @property
    def row_bytes(self) -> int:
        return sum(column[:1].nbytes for column in self.data.values())

    def add(self, chunk: Chunk) -> np.ndarray:
        """Stores a chunk, and returns the rows of its steps."""
        episode, step, serial = self._waiting.pop(chunk.agent, (None, None, 0))
        survives = self._written + len(chunk) - serial <= self.capacity
        joins = (episode, step) == (chunk.episode, chunk.start) and survives
        rows = np.arange(self._written - joins, self._written + len(chunk) + 1 - joins)
        self._written = int(rows[-1]) + 1
        if joins:
            rows[0] = serial
        rows %= self.capacity

        for name, frames in zip(self._frames, chunk.observations + chunk.privileged):
            stored = self._storable(name, frames)
            self.data[name][rows] = stored
        steps = rows[:-1]
        for name in self._steps:
            self.data[name][steps] = chunk.steps[name]
        if self.label_size:
            self._add_labels(chunk, steps)
        # ML-Agents drops the last frame's action mask, so the previous one is used until the next chunk, if any, comes.
        for name in ("allowed", *self.extras):
            self.data[name][rows[-1]] = chunk.steps[name][-1]
        links = self.data["next"]
        self.steps += len(chunk) - np.count_nonzero(links[rows] != NO_ROW)
        links[steps], links[rows[-1]] = rows[1:], NO_ROW
        if not chunk.ended:
            self._waiting[chunk.agent] = (chunk.episode, chunk.start + len(chunk), self._written - 1)
            oldest = next(iter(self._waiting))
            if self._written - self._waiting[oldest][2] > self.capacity:  # overwritten; its agent may have left
                del self._waiting[oldest]
        return steps

    def _add_labels(self, chunk: Chunk, steps: np.ndarray) -> None:
        """Their column is made when the first come, since most runs have none."""
        has_labels = LABEL in chunk.steps and chunk.steps[LABEL].shape[1] >= self.label_size
        if has_labels and LABEL not in self.data:
            self.data[LABEL] = np.zeros((self.capacity, self.label_size), np.float32)
        if LABEL in self.data:
            self.data[LABEL][steps] = chunk.steps[LABEL][:, : self.label_size] if has_labels else 0

    def _storable(self, name: str, frames: np.ndarray) -> np.ndarray:
        if self.data[name].dtype != np.uint8:
            return frames
        if are_shades(frames):
            return np.rint(frames * SHADES).astype(np.uint8)
        exact = np.zeros(self.data[name].shape, np.float32)
        np.divide(self.data[name][: self.rows], np.float32(SHADES), out=exact[: self.rows])
        self.data[name] = exact
        return frames

    def observations(self, rows: np.ndarray) -> list[Tensor]:
        """Returns the frames of every sensor, the privileged ones last."""
        return [to_tensor(self.data[name].take(rows, axis=0)) for name in self._frames]

    def chains(self, starts: np.ndarray, length: int) -> tuple[np.ndarray, np.ndarray]:
        """Returns the rows of the sequences' frames, time-major, and for each step whether it is real or padding."""
        chain, masks = [starts], []
        for _ in range(length):
            following = self.data["next"][chain[-1]]
            masks.append(following != NO_ROW)
            chain.append(np.where(masks[-1], following, chain[-1]))
        return np.concatenate(chain), np.concatenate(masks)

    def batch(self, starts: np.ndarray, length: int = 1, extras: Mapping[str, np.ndarray] | None = None) -> Batch:
        """Returns the sequences that begin at these rows. One that ends early is padded with its last frame, masked."""
        frames, is_step = self.chains(starts, length)
        steps = frames[: -len(starts)]
        policy_memory, value_memory = to_tensor(self.data["memory"][starts]).tensor_split(2, dim=1)
        extras = {**{name: self.data[name] for name in (*self.extras, LABEL) if name in self.data}, **(extras or {})}
        observations = self.observations(frames)
        return Batch(
            length=length,
            width=len(starts),
            observations=observations[: self._own_sensors],
            privileged=observations[self._own_sensors :],
            allowed=to_tensor(self.data["allowed"][frames]),
            policy_memory=policy_memory,
            value_memory=value_memory,
            mask=to_tensor(is_step),
            extras={name: to_tensor(column[steps]) for name, column in extras.items()},
            **{name: to_tensor(self.data[name][steps]) for name in ("continuous", "discrete", "reward", "terminal")},
        )

    def state(self, most_rows: int | None = None) -> dict[str, Tensor]:
        """Returns the newest rows, oldest first. They may be views, which are valid only until the buffer changes."""
        oldest = self._written - min(self.rows, self.capacity if most_rows is None else most_rows)
        order = np.arange(oldest, self._written) % self.capacity if oldest else slice(self.rows)
        columns = {name: column[order] for name, column in self.data.items()}
        columns["next"] = np.where(columns["next"] == NO_ROW, NO_ROW, (columns["next"] - oldest) % self.capacity)
        return {name: torch.from_numpy(column) for name, column in columns.items()}

    def restore(self, state: Mapping[str, Tensor]) -> None:
        """Loads saved rows. If they exceed the capacity, the newest are kept."""
        self.clear()
        dropped = max(len(state["next"]) - self.capacity, 0)
        self._written = len(state["next"]) - dropped
        if self.label_size and LABEL in state:
            self.data[LABEL] = np.zeros((self.capacity, self.label_size), np.float32)
        for name, column in self.data.items():
            if name.startswith("privileged/") and name not in state:  # It is new, so the critic gives it no weight yet.
                continue
            saved = state[name].numpy()[dropped:]
            if saved.dtype != column.dtype:
                self.data[name] = np.zeros(column.shape, saved.dtype)
            self.data[name][: self._written] = np.maximum(saved - dropped, NO_ROW) if name == "next" else saved
        self.steps = int(np.count_nonzero(self.data["next"] != NO_ROW))


def batch_of(chunk: Chunk, spec: AgentSpec, memory_size: int, length: int = 1) -> Batch:
    """Returns a whole chunk as a batch of sequences of this length."""
    play = Columns(spec, memory_size, len(chunk) + 1)
    return play.batch(play.add(chunk)[::length], length)
