"""An ONNX file of any ML-Agents release, as the source of a transfer."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx

from mlagents_transfer.errors import Refusal
from mlagents_transfer.spec import Actions, AgentSpec, Sensor
from mlagents_transfer.storage.onnx.distribution import NOISE, expose_logits, take_noise_as_input
from mlagents_transfer.storage.onnx.metadata import Metadata
from mlagents_transfer.storage.onnx.run import open_session

JOINED_VECTORS = "vector_observation"  # version 2 takes all vector sensors as this one input
_SENSOR = re.compile(rf"{JOINED_VECTORS}|(?:obs|visual_observation)_(\d+)")
_OTHER_INPUTS = {"action_masks", "recurrent_in", "epsilon", NOISE}


@dataclass(frozen=True)
class Answer:
    """A policy's action distribution and next LSTM state, with a row for each agent."""

    action: np.ndarray  # the mean continuous action, as the game receives it
    spread: np.ndarray  # half the distance between the actions at mean + σ and mean - σ
    chances: np.ndarray  # the probability of each discrete option
    memory: np.ndarray


class _Lack(Exception):
    """Its message says why the file is not a usable model."""


class NoModel(Refusal):
    def __init__(self, path: Path, why: str) -> None:
        self.path, self.why = path, why
        super().__init__(
            f"The old model {path} is no ML-Agents model that can teach: {why}. Name an .onnx file that "
            "mlagents-learn exported, or a run's folder."
        )


class OnnxSource:
    def __init__(self, path: Path, content: bytes | None = None, trainer_type: str | None = None) -> None:
        """`trainer_type` is the ML-Agents trainer that exported the file, if that is known."""
        self.path, self.trainer_type = path, trainer_type
        try:
            self.content = path.read_bytes() if content is None else content
            self._open()
            self._ask_blindly(agents=2)
        except OSError as error:
            raise Refusal(f"The old model {path} cannot be read ({error.strerror}). Copy it elsewhere.") from None
        except Exception as error:  # the errors of onnx and onnxruntime share no narrower base class
            why = error if isinstance(error, _Lack) else f"it does not run ({str(error).strip().splitlines()[0]})"
            raise NoModel(path, str(why)) from None

    def _open(self) -> None:
        model = _parse(self.content)
        graph, self.metadata = model.graph, Metadata.read(model)
        # The releases that trained with TensorFlow end names in ":0", and put a camera's channels last.
        self._channels_last = any(each.name.endswith(":0") for each in graph.input)
        self._names = {each.name.removesuffix(":0"): each.name for each in [*graph.input, *graph.output]}
        self._logits = expose_logits(graph, self._names.get("discrete_actions", ""))
        take_noise_as_input(graph)
        self._session = open_session(model.SerializeToString())
        self._shapes = {each.name.removesuffix(":0"): tuple(each.shape[1:]) for each in self._session.get_inputs()}
        self._sensors = self._find_sensors()
        self.memory_size = int(np.prod(self._shapes.get("recurrent_in", 0)))

        constants = {each.name.removesuffix(":0"): onnx.numpy_helper.to_array(each) for each in graph.initializer}
        self.spec = AgentSpec(self._sensors, self._find_actions({**constants, **self._run(self._blank(1))}))

    def _find_sensors(self) -> tuple[Sensor, ...]:
        if strange := [name for name in self._shapes if not (name in _OTHER_INPUTS or _SENSOR.fullmatch(name))]:
            raise _Lack(f"it has the input '{strange[0]}', which is no sensor's")
        numbered = sorted((int(match[1] or -1), name) for name in self._shapes if (match := _SENSOR.fullmatch(name)))
        sensors = []
        for _, name in numbered:
            shape = self._shapes[name]
            if not (1 <= len(shape) <= 3 and all(isinstance(size, int) for size in shape)):
                raise _Lack(f"its input '{name}' has no sensor's shape")
            sensors.append(Sensor(name, (shape[2], *shape[:2]) if len(shape) == 3 and self._channels_last else shape))
        if not sensors:
            raise _Lack("it has no input for a sensor")
        return tuple(sensors)

    def _find_actions(self, tensors: dict[str, np.ndarray]) -> Actions:
        if "version_number" not in tensors:
            raise _Lack("it has no version_number")
        self.version = int(tensors["version_number"].item())
        self._continuous, self._discrete = "continuous_actions", "discrete_actions"
        if not {self._continuous, self._discrete} & tensors.keys() and "action" in tensors:
            if tensors["is_continuous_control"].item():
                self._continuous = "action"
            else:
                self._discrete = "action"
        continuous = tensors[self._continuous].shape[1] if self._continuous in tensors else 0
        branches: tuple[int, ...] = ()
        if self._discrete in tensors and self.version >= 3:
            branches = tuple(int(size) for size in tensors["discrete_action_output_shape"].ravel())
        elif self._discrete in tensors:
            branches = self._branches_by_masking(tensors[self._discrete].shape[1])
        if not (continuous or branches):
            raise _Lack("it has no output for actions")
        return Actions(continuous, branches)

    def _branches_by_masking(self, options: int) -> tuple[int, ...]:
        """Finds the branch sizes, which version 2 omits. A mask stops working exactly when it covers a whole branch."""
        sizes: list[int] = []
        for stop in range(1, options + 1):
            first = sum(sizes)
            allowed = np.ones((1, options))
            allowed[:, first:stop] = 0
            blocked = np.exp(self._run(self._blank(1), allowed)[self._discrete][0, first:stop]).sum()
            if stop == options or not 0 < np.nan_to_num(blocked, nan=1) + 1e-9 < 0.5:
                sizes.append(stop - first)
        return tuple(sizes)

    def answer(self, observations: list[np.ndarray], allowed: np.ndarray, memory: np.ndarray) -> Answer:
        outputs, agents = self._run(observations, allowed, memory), len(allowed)
        action = spread = chances = np.zeros((agents, 0), np.float32)
        if self.spec.actions.continuous:
            low, high = (self._run(observations, allowed, memory, noise)[self._continuous] for noise in (-1, 1))
            action, spread = outputs[self._continuous], np.abs(high - low) / 2
        if self._logits:
            weights = [np.exp(outputs[name] - outputs[name].max(axis=1, keepdims=True)) for name in self._logits]
            chances = np.hstack([each / each.sum(axis=1, keepdims=True) for each in weights])
        elif self.spec.actions.branches and self.version >= 3:
            choices = outputs[self._discrete].astype(int)
            chances = np.hstack([np.eye(size)[choices[:, i]] for i, size in enumerate(self.spec.actions.branches)])
        elif self.spec.actions.branches:
            chances = np.exp(outputs[self._discrete])
        remembered = outputs["recurrent_out"].reshape(memory.shape) if self.memory_size else memory
        return Answer(action, spread, chances.reshape(agents, self.spec.actions.options), remembered)

    def _ask_blindly(self, agents: int) -> None:
        self.answer(
            self._blank(agents), np.ones((agents, self.spec.actions.options)), np.zeros((agents, self.memory_size))
        )

    def _blank(self, agents: int) -> list[np.ndarray]:
        return [np.zeros((agents, *sensor.shape)) for sensor in self._sensors]

    def _run(
        self,
        observations: list[np.ndarray],
        allowed: np.ndarray | None = None,
        memory: np.ndarray | None = None,
        noise: float = 0.0,
    ) -> dict[str, np.ndarray]:
        feed = {NOISE: np.array([noise])}
        for sensor, frames in zip(self._sensors, observations):
            turned = self._channels_last and sensor.kind == "camera"
            feed[sensor.name] = frames.transpose(0, 2, 3, 1) if turned else frames
        for name, given, filler in [
            ("action_masks", allowed, 1),
            ("recurrent_in", memory, 0),
            ("epsilon", None, noise),
        ]:
            if name in self._shapes:
                shape = (len(observations[0]), *self._shapes[name])
                feed[name] = np.full(shape, filler) if given is None else given.reshape(shape)
        named = {self._names.get(name, name): np.ascontiguousarray(value, np.float32) for name, value in feed.items()}
        outputs = [each.name.removesuffix(":0") for each in self._session.get_outputs()]
        return dict(zip(outputs, self._session.run(None, named)))


def _parse(content: bytes) -> onnx.ModelProto:
    if content.startswith(b"version https://git-lfs"):
        raise _Lack("it is only a Git LFS pointer (run `git lfs pull`)")
    try:
        model = onnx.load_from_string(content)
    except Exception:
        raise _Lack("it is not ONNX, or it is damaged") from None
    if not model.graph.node:
        raise _Lack("it is empty")
    return model
