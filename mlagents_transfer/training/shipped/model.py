"""An exported model, which decides as Unity's inference would."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mlagents_transfer.errors import Refusal
from mlagents_transfer.spec import Actions, Sensor
from mlagents_transfer.storage.behavior_folder import BehaviorFolder
from mlagents_transfer.storage.checkpoint import Checkpoint
from mlagents_transfer.storage.host_logs import run_folder, step_and_score
from mlagents_transfer.storage.lineage import shipped_by
from mlagents_transfer.storage.locate import Source, behavior_of, existing_source, export_of, locate_all
from mlagents_transfer.storage.onnx.contract import OLDER_VERSION
from mlagents_transfer.storage.onnx.metadata import Metadata
from mlagents_transfer.storage.onnx.run import OnnxPolicy
from mlagents_transfer.storage.onnx.source import NoModel, OnnxSource
from mlagents_transfer.storage.stock_run import numbered


class Decision(NamedTuple):
    """Each array has a row for each agent."""

    continuous: np.ndarray
    discrete: np.ndarray
    memory: np.ndarray  # to be given back with the same agents' next observations


class Model:
    def __init__(self, onnx: OnnxSource, source: Source, seed: int = 0) -> None:
        """`source` is the checkpoint that it is the export of, or else the file itself."""
        self.onnx, self.source, self._rng = onnx, source, np.random.default_rng(seed)
        self.path: Path = onnx.path
        self.behavior: str = behavior_of(source)
        self.sensors: tuple[Sensor, ...] = onnx.spec.sensors
        self.metadata = onnx.metadata
        if self.metadata is None and isinstance(source, Checkpoint):
            self.metadata = Metadata.of(source.manifest, source.graph())
        # The file's inputs are only numbered.
        self.source_sensors = tuple(each.sensor for each in self.metadata.sensors) if self.metadata else ()
        self.actions: Actions = self.metadata.agent(onnx.spec.actions).actions if self.metadata else onnx.spec.actions
        self.memory_size: int = onnx.memory_size
        self.step = self.metadata.step if self.metadata else step_and_score(onnx, self.behavior)[0]
        self._policy = None if onnx.version == OLDER_VERSION else OnnxPolicy(onnx.content, seed=seed)

    def act(
        self,
        observations: Sequence[np.ndarray],
        allowed: np.ndarray | None = None,
        memory: np.ndarray | None = None,
        deterministic: bool = False,
    ) -> Decision:
        """Takes an array for each sensor, with a row for each agent. `allowed` has a column for each option."""
        if (shapes := [np.shape(each)[1:] for each in observations]) != [each.shape for each in self.sensors]:
            raise Refusal(f"{self.path} reads {', '.join(map(str, self.sensors))}, but each agent's row has {shapes}.")
        agents, frames = len(observations[0]), list(map(np.asarray, observations))
        allowed = np.ones((agents, self.actions.options), bool) if allowed is None else allowed
        memory = np.zeros((agents, self.memory_size), np.float32) if memory is None else memory
        continuous, discrete, memory = self._decide(frames, allowed, memory, deterministic)
        if not np.isfinite(continuous).all():
            raise Refusal(f"{self.path} gives actions that are not numbers, so it is broken. Use an earlier export.")
        return Decision(continuous, discrete, memory.reshape(agents, self.memory_size))

    def _decide(
        self, observations: list[np.ndarray], allowed: np.ndarray, memory: np.ndarray, deterministic: bool
    ) -> list[np.ndarray]:
        nothing = np.zeros((len(allowed), 0))
        if self._policy is not None:
            outputs = self._policy.run(observations, allowed, memory[:, None])
            if not deterministic or any(name.startswith("deterministic_") for name in outputs):
                prefix = "deterministic_" if deterministic else ""
                actions = [outputs.get(f"{prefix}{kind}_actions", nothing) for kind in ("continuous", "discrete")]
                return [*actions, outputs.get("recurrent_out", memory)]
        # An older model has no output for what is asked, so the action is drawn here, from its distribution.
        answer, noise = self.onnx.answer(observations, allowed, memory), float(not deterministic)
        continuous = (answer.action + noise * answer.spread * self._rng.normal(size=answer.spread.shape)).clip(-1, 1)
        lots = answer.chances / self._rng.exponential(size=answer.chances.shape) ** noise
        choices = [branch.argmax(axis=1) for branch in self.actions.split(lots)]
        return [continuous, np.column_stack([nothing, *choices]), answer.memory]

    @property
    def folder(self) -> BehaviorFolder:
        return BehaviorFolder(run_folder(self.source) / self.behavior, self.behavior)

    @property
    def knows_its_behavior(self) -> bool:
        """Whether its behaviour's name is known for sure."""
        return self.metadata is not None or self.folder.path.is_dir()


def model_of(source: Source, seed: int = 0) -> Model:
    return Model(OnnxSource(export_of(source)) if isinstance(source, Checkpoint) else source, source, seed)


def load_model(
    model: str | Path, behavior: str | None = None, *, results_dir: str | Path = "results", seed: int = 0
) -> Model:
    """Opens an .onnx file, or the model that a run says to ship. A run with several behaviours needs a `behavior`."""
    path = existing_source(str(model), Path(results_dir))
    try:
        if path.suffix == ".onnx":
            onnx, parts = OnnxSource(path), path.with_suffix(".parts")
            return Model(onnx, Checkpoint(parts) if parts.is_dir() else onnx, seed)
        by_name = {behavior_of(each): each for each in locate_all(str(model), Path(results_dir))}
        if len(by_name) > 1 and behavior not in by_name:
            raise Refusal(f"{path} has several behaviours: {', '.join(by_name)}. Name one with --behavior.")
        source = by_name.get(behavior or "") or next(iter(by_name.values()))
        is_run = path.is_dir() and path.suffix != ".parts"
        return model_of(shipped_by(source) if isinstance(source, Checkpoint) and is_run else source, seed)
    except NoModel as fault:
        raise Refusal(f"{fault.path} cannot be played: {fault.why}. Name a model that mlagents-learn made.") from None


def exports_beside(model: Model) -> list[Path]:
    """Returns every export that the model's run has kept of its behaviour."""
    folder = model.folder
    found = [*numbered(folder.path, ".onnx").values(), *filter(Path.is_file, [folder.best_export])]
    if not found:
        raise Refusal(f"{model.path} lies in no run, so there is nothing to rank. Name a run, or leave out --all.")
    return found
