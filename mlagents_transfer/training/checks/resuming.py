"""Finds the checkpoint to resume, and refuses it if the agent or the config no longer fits it."""

from pathlib import Path

from mlagents.trainers.settings import RunOptions, TrainerSettings
from mlagents_envs.logging_util import get_logger

from mlagents_transfer.errors import ChangedSizes, Refusal
from mlagents_transfer.settings import TransferSettings
from mlagents_transfer.storage.behavior_folder import BehaviorFolder, behavior_folders, run_above
from mlagents_transfer.storage.checkpoint import Checkpoint
from mlagents_transfer.storage.manifest import FILE_NAME, Damage
from mlagents_transfer.training.checks.retry import transfer_command
from mlagents_transfer.training.checks.typed_config import config_file
from mlagents_transfer.training.host import launch
from mlagents_transfer.transfer.controller import TransferController
from mlagents_transfer.transfer.matching.renaming import rearrangements
from mlagents_transfer.transfer.matching.teacher_sensors import GameSensors
from mlagents_transfer.transfer.planning.run_builder import RunBuilder

logger = get_logger(__name__)


def checkpoint_to_resume(folder: BehaviorFolder) -> Checkpoint | None:
    """Returns the newest checkpoint, or None if the behaviour had saved nothing when its run stopped."""
    if checkpoint := folder.newest():
        return checkpoint
    way_on = f"go on under a new --run-id with --initialize-from={folder.run.name}."
    if folder.has_saved or folder.export.is_file():
        raise Refusal(
            f"There is nothing to resume: {folder.path} holds no checkpoint of ours. If a stock trainer made it, "
            f"resume it with that trainer_type, or {way_on}"
        )
    others = [each.behavior for each in behavior_folders(folder.run) if each.has_saved or each.export.is_file()]
    if others and not folder.path.is_dir() and not any(map(launch.is_in_use, others)):
        raise Refusal(
            f"There is nothing to resume: the run has no behaviour '{folder.behavior}', only {', '.join(others)}. If "
            f"it was renamed, {way_on} If it is one more, list them all under `behaviors` in the config."
        )
    absent = [each for each in others if not launch.is_in_use(each)]
    logger.warning(
        f"{folder.behavior} had saved nothing yet, so it starts again{' while the others resume' * bool(others)}."
        + f" If it is {' or '.join(absent)} under a new name, stop, and {way_on}" * bool(absent)
    )
    return None


def refuse_stock_trainers(options: RunOptions) -> None:
    """One of ML-Agents' own cannot read our checkpoints. It would fail, and then save an untrained model over ours."""
    checkpoints = options.checkpoint_settings
    if not (run := checkpoints.write_path if checkpoints.resume else checkpoints.maybe_init_path):
        return
    unnamed = options.default_settings or (None if config_file() else TrainerSettings())
    for folder in behavior_folders(Path(run)):
        settings = options.behaviors.get(folder.behavior) or (unnamed if checkpoints.resume else None)
        if settings is None or isinstance(settings.hyperparameters, TransferSettings):
            continue
        if checkpoint := folder.newest():
            raise Refusal(
                f"{folder.path} was trained by {checkpoint.manifest.trainer_type}, and the stock trainer "
                f"{settings.trainer_type} cannot read that. It is left as it was. Give {folder.behavior} "
                f"`trainer_type: {checkpoint.manifest.trainer_type}`, or start afresh under a new --run-id."
            )


def resume(controller: TransferController, checkpoint: Checkpoint) -> None:
    _refuse(checkpoint, _changes(controller.builder, checkpoint))
    try:
        controller.resume(checkpoint)
    except ChangedSizes as change:
        _refuse(checkpoint, [str(change)])
    except (LookupError, TypeError, ValueError, AttributeError) as error:  # Only the manifest has no checksum.
        raise Damage(checkpoint.path / FILE_NAME) from error
    logger.info(f"{controller.run.behavior} resumes from {checkpoint.path}, at step {checkpoint.manifest.step}.")


def _changes(builder: RunBuilder, checkpoint: Checkpoint) -> list[str]:
    old, old_sensors = checkpoint.manifest.blueprint, GameSensors.of_saved(checkpoint.manifest)
    new = builder.make_blueprint(old)
    changes, is_taught = new.changes_since(old), checkpoint.manifest.transfer.get("stage") == "distillation"
    if old.spec.sensors != new.spec.sensors:
        was, now = (", ".join(map(str, spec.sensors)) for spec in (old.spec, new.spec))
        changes.insert(0, f"sensors changed from {was} to {now}")
    elif builder.trains and is_taught and old_sensors.sensors != builder.game_sensors.sensors:
        was, now = (
            ", ".join(map(str, game_sensors.teacher_sensors)) or "none"
            for game_sensors in (old_sensors, builder.game_sensors)
        )
        changes.insert(0, f"it is still being taught, and its teacher sensors changed from {was} to {now}")
    return changes or rearrangements(old.spec, new.spec)


def _refuse(checkpoint: Checkpoint, changes: list[str]) -> None:
    if changes:
        run = run_above(checkpoint.path.parent, checkpoint.manifest.behavior)
        raise Refusal(
            f"The run {run.name} cannot be resumed, and is left as it was:"
            + "".join(f"\n  - {change}" for change in changes)
            + f"\nUndo the change, or transfer to a new run:\n  {transfer_command(run)}"
        )
