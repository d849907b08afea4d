"""Runs an exported model as a game would."""

from pathlib import Path

import numpy as np
import torch  # noqa: F401  (first: after onnxruntime, torch can find the system's older libstdc++ already loaded)

# isort: split
import onnxruntime


def open_session(content: bytes) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4  # Unity's models declare shapes that they do not keep to. Errors are still raised.
    return onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])


class OnnxPolicy:
    """Runs a version 3 model, ours or ML-Agents'. With an LSTM, each agent must keep the same row in every call."""

    def __init__(self, model: Path | bytes, deterministic: bool = False, seed: int = 0) -> None:
        onnxruntime.set_seed(seed)
        self._session = open_session(model if isinstance(model, bytes) else model.read_bytes())
        self.inputs = {each.name: tuple(each.shape[1:]) for each in self._session.get_inputs()}
        self._outputs = [each.name for each in self._session.get_outputs()]
        self._prefix = "deterministic_" if deterministic else ""
        self._memory: np.ndarray | None = None

    def run(
        self, observations: list[np.ndarray], allowed: np.ndarray | None = None, memory: np.ndarray | None = None
    ) -> dict[str, np.ndarray]:
        """Returns every output by name."""
        agents = len(observations[0])
        feed = {f"obs_{index}": observation for index, observation in enumerate(observations)}
        for name, given, filler in [("action_masks", allowed, 1), ("recurrent_in", memory, 0)]:
            if name in self.inputs:
                feed[name] = np.full((agents, *self.inputs[name]), filler) if given is None else given
        feed = {name: value.astype(np.float32, copy=False) for name, value in feed.items()}
        return dict(zip(self._outputs, self._session.run(None, feed)))

    def __call__(self, observations: list[np.ndarray], allowed: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        """Returns the continuous and the discrete actions."""
        outputs = self.run(observations, allowed, self._memory)
        self._memory = outputs.get("recurrent_out")
        nothing = np.zeros((len(observations[0]), 0))
        continuous = outputs.get(f"{self._prefix}continuous_actions", nothing)
        return continuous, outputs.get(f"{self._prefix}discrete_actions", nothing)
