"""Replaces ML-Agents' model saver, and records each checkpoint in ML-Agents' training status."""

import contextlib
import json
from typing import cast

import attr
import torch
from mlagents.trainers.policy.checkpoint_manager import ModelCheckpoint, ModelCheckpointManager
from mlagents.trainers.training_status import GlobalTrainingStatus, StatusMetaData, StatusType
from mlagents_envs.logging_util import get_logger

from mlagents_transfer.errors import Refusal
from mlagents_transfer.storage import atomic
from mlagents_transfer.storage.behavior_folder import BehaviorFolder, warn_once
from mlagents_transfer.storage.host_logs import CONFIGURATION, STATUS, note_lesson_names
from mlagents_transfer.storage.manifest import Damage, Manifest
from mlagents_transfer.storage.onnx.export import export_with_metadata
from mlagents_transfer.training.host import launch
from mlagents_transfer.training.host.lessons import todays_lessons
from mlagents_transfer.training.optimizer import TransferOptimizer
from mlagents_transfer.training.progress.best_model import BestModel, Snapshot
from mlagents_transfer.training.progress.progress import Progress
from mlagents_transfer.transfer.controller import TransferController
from mlagents_transfer.transfer.run import Run

logger = get_logger(__name__)


class PartsSaver:
    def __init__(self, folder: BehaviorFolder, keep: int) -> None:
        self.folder = folder
        self._keep = keep
        self.saved_step = self.exported_step = 0  # An export may fit on a disk that has no room for its checkpoint.
        self._configuration: bytes | None = launch.configuration()

    def save(self, controller: TransferController, progress: Progress, step: int, score: float | None) -> None:
        run = controller.run
        _check_finite(run)
        manifest = progress.manifest_at(step, score)
        manifest.transfer["progress"] = progress.state()
        parts, onnx = controller.parts(), export_with_metadata(run.graph, manifest)
        try:
            model = self.folder.save(manifest, parts, onnx, self._keep)
        except OSError:
            if self.folder.export.is_file() and self.folder.export.read_bytes() == onnx:
                self.exported_step = step
            raise
        logger.info(f"Exported {model}")

        # This avoids ML-Agents' add_checkpoint, which would delete old files by their stored paths.
        listed = ModelCheckpointManager.get_checkpoints(run.behavior)
        scores = {**{each["steps"]: each["reward"] for each in listed}, step: score}
        kept = [
            ModelCheckpoint(at, str(folder.with_suffix(".onnx")), scores.get(at), folder.stat().st_mtime, [str(folder)])
            for at, folder in self.folder.checkpoints().items()
        ]
        listed[:] = map(attr.asdict, kept)
        final = attr.evolve(next(each for each in kept if each.steps == step), file_path=str(self.folder.export))
        ModelCheckpointManager.track_final_checkpoint(run.behavior, final)
        self._write_logs()
        self.saved_step = step
        if progress.best.snapshot is None:  # The newest model stands in, until one has been scored.
            self._save_best(run, Snapshot(run.graph, manifest, parts["recent"]), onnx)
        else:
            self.save_best(run, progress.best)

    def save_best(self, run: Run, best: BestModel) -> None:
        if (new := best.unsaved) and self._save_best(run, new, export_with_metadata(new.graph, new.manifest)):
            best.note_saved()

    def _save_best(self, run: Run, best: Snapshot, onnx: bytes) -> bool:
        """Saves only what a transfer reads from its source. Returns False if it has to be tried again."""
        parts = {name: part.state_dict() for name, part in best.graph.parts.items()}
        parts |= {"probe": run.probe.state(best.graph.encoder), "recent": best.recent or {}}
        parts |= cast(TransferOptimizer, run.optimizer).heritage()
        try:
            self.folder.save_best(best.manifest, parts, onnx)
        except OSError as error:
            warn_once(f"{self.folder.best_export} could not be saved ({error.strerror}). Each save tries again.")
            return False
        return True

    def restore_best(self, resumed: Manifest, best: BestModel) -> None:
        if (saved := self.folder.best(resumed.run_uuid)) is None:
            return
        try:
            graph, recent = saved.graph(), saved.read("recent") if saved.has("recent") else None
        except Damage as damage:
            logger.warning(f"{damage.finding} So the best model is looked for anew.")
            return
        # A run that was killed while saving may have left an older export beside it.
        self.folder.mend_best(export_with_metadata(graph, saved.manifest))
        if "bar" in saved.manifest.progress:  # Otherwise it only stood in, and has no score.
            best.restore(Snapshot(graph, saved.manifest, recent), todays_lessons(saved), resumed.step)

    def why_not_saved(self, error: OSError) -> str:
        name = self.folder.behavior
        kept = f" The checkpoint of step {self.saved_step} is whole." if self.saved_step else ""
        if self.exported_step > self.saved_step:
            kept += f" The model of step {self.exported_step} did fit, and is {self.folder.export}."
        return f"{name} could not be saved ({error}).{kept} Free some space, or check the folder's rights."

    def export_again(self, run: Run, saved: Manifest) -> None:
        """Repairs the ONNX exports, since a run killed while saving may have a checkpoint but a stale or no export."""
        self.folder.mend_exports(saved.step, export_with_metadata(run.graph, saved))

    def _write_logs(self) -> None:
        """Writes the training status and the configuration now, since ML-Agents writes them only at exit."""
        file = self.folder.run / STATUS
        if file.parent.is_dir():
            status = {**GlobalTrainingStatus.saved_state, StatusType.STATS_METADATA.value: StatusMetaData().to_dict()}
            with contextlib.suppress(PermissionError):  # Another program has it open; the checkpoint has the lessons.
                atomic.write_file(file, json.dumps(status, indent=4).encode())
                if self._configuration is not None:
                    note_lesson_names(self.folder.run)
                    atomic.write_file(self.folder.run / CONFIGURATION, self._configuration)
                    self._configuration = None


def _check_finite(run: Run) -> None:
    for name, part in run.graph.parts.items():
        if not all(torch.isfinite(weights).all() for weights in part.parameters()):
            raise Refusal(
                f"{run.behavior}'s part '{name}' holds values that are not numbers, so nothing more is saved. Lower "
                "learning_rate, and go on from the last checkpoint with --resume."
            )
