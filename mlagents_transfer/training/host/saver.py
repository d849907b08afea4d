"""Replaces ML-Agents' model saver, and records each checkpoint in ML-Agents' training status."""

import contextlib
import json

import attr
import torch
from mlagents.trainers.policy.checkpoint_manager import ModelCheckpoint, ModelCheckpointManager
from mlagents.trainers.training_status import GlobalTrainingStatus, StatusMetaData, StatusType
from mlagents_envs.logging_util import get_logger

from mlagents_transfer.errors import Refusal
from mlagents_transfer.storage import atomic
from mlagents_transfer.storage.behavior_folder import BehaviorFolder
from mlagents_transfer.storage.host_logs import STATUS
from mlagents_transfer.storage.onnx_export import export_onnx
from mlagents_transfer.transfer.controller import TransferController
from mlagents_transfer.transfer.run import Run

logger = get_logger(__name__)


class PartsSaver:
    def __init__(self, folder: BehaviorFolder, keep: int) -> None:
        self.folder = folder
        self._keep = keep
        self.saved_step = 0

    def save(self, controller: TransferController, step: int, score: float | None) -> None:
        run = controller.run
        _check_finite(run)
        key = StatusType.LESSON_NUM.value
        lesson = {name: each[key] for name, each in list(GlobalTrainingStatus.saved_state.items()) if key in each}
        manifest = controller.manifest(step, score, lesson)
        model = self.folder.save(manifest, controller.parts(), export_onnx(run.graph), self._keep)
        logger.info(f"Exported {model}")

        # This avoids ML-Agents' add_checkpoint, which would delete old files by their stored paths.
        listed = ModelCheckpointManager.get_checkpoints(run.behavior)
        scores = {**{each["steps"]: each["reward"] for each in listed}, step: score}
        kept = [
            ModelCheckpoint(at, str(parts.with_suffix(".onnx")), scores.get(at), parts.stat().st_mtime, [str(parts)])
            for at, parts in self.folder.checkpoints().items()
        ]
        listed[:] = map(attr.asdict, kept)
        final = attr.evolve(next(each for each in kept if each.steps == step), file_path=str(self.folder.export))
        ModelCheckpointManager.track_final_checkpoint(run.behavior, final)
        self._write_status()
        self.saved_step = step

    def why_not_saved(self, error: OSError) -> str:
        name = self.folder.behavior
        kept = f" The checkpoint of step {self.saved_step} is whole." if self.saved_step else ""
        return f"{name} could not be saved ({error}).{kept} Free some space, or check the folder's rights."

    def export_again(self, run: Run, step: int) -> None:
        """Repairs the ONNX exports, since a run killed while saving may have a checkpoint but a stale or no export."""
        self.folder.mend_exports(step, export_onnx(run.graph))

    def _write_status(self) -> None:
        """Writes the training status now, since ML-Agents writes it only at exit."""
        file = self.folder.run / STATUS
        if file.parent.is_dir():
            status = {**GlobalTrainingStatus.saved_state, StatusType.STATS_METADATA.value: StatusMetaData().to_dict()}
            with contextlib.suppress(PermissionError):  # Another program has it open; the checkpoint has the lessons.
                atomic.write_file(file, json.dumps(status, indent=4).encode())


def _check_finite(run: Run) -> None:
    for name, part in run.graph.parts.items():
        if not all(torch.isfinite(weights).all() for weights in part.parameters()):
            raise Refusal(
                f"{run.behavior}'s part '{name}' holds values that are not numbers, so nothing more is saved. Lower "
                "learning_rate, and go on from the last checkpoint with --resume."
            )
