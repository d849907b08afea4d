"""Saves a run in place of the host's model saver, and tells the host's training status about it."""

from pathlib import Path

import attr
from mlagents.trainers.policy.checkpoint_manager import ModelCheckpoint, ModelCheckpointManager
from mlagents.trainers.training_status import GlobalTrainingStatus, StatusType
from mlagents_envs.logging_util import get_logger

from mlagents_transfer.storage.behavior_folder import BehaviorFolder
from mlagents_transfer.storage.onnx_export import export_onnx
from mlagents_transfer.training.run import Run

logger = get_logger(__name__)


class PartsSaver:
    def __init__(self, path: Path, keep: int) -> None:
        self.folder = BehaviorFolder(path)
        self._keep = keep

    def save(self, run: Run, step: int, score: float | None) -> None:
        key = StatusType.LESSON_NUM.value
        lesson = {name: status[key] for name, status in GlobalTrainingStatus.saved_state.items() if key in status}
        model = self.folder.save(run.manifest(step, score, lesson), run.parts(), export_onnx(run.graph), self._keep)
        logger.info(f"Exported {model}")

        # Not through add_checkpoint, which would delete files by their stored paths.
        newest = ModelCheckpoint(step, str(model), score, model.stat().st_mtime, [str(model.with_suffix(".parts"))])
        kept = self.folder.checkpoints()
        listed = ModelCheckpointManager.get_checkpoints(run.behavior)
        listed[:] = [*(each for each in listed if each["steps"] in kept and each["steps"] < step), attr.asdict(newest)]
        ModelCheckpointManager.track_final_checkpoint(
            run.behavior, attr.evolve(newest, file_path=str(self.folder.export))
        )
