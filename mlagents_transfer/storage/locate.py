"""From what a user names as a source to its checkpoint."""

import os
from pathlib import Path

from mlagents_transfer.errors import Refusal, did_you_mean
from mlagents_transfer.storage.behavior_folder import HOST_MARKER, BehaviorFolder
from mlagents_transfer.storage.checkpoint import Checkpoint
from mlagents_transfer.storage.manifest import FILE_NAME

_NOT_YET = "This release transfers only from runs of ppo_transfer and sac_transfer."


def locate_source(named: str, behavior: str, results: Path) -> Checkpoint:
    """`named` is a run id, or the path of a run's, a behaviour's or a .parts folder, or of a file in or beside one."""
    typed = Path(os.path.expanduser(named.replace("\\", "/")))
    path = next((each for each in (Path(named), typed, results / typed) if each.exists()), None)
    if path is None:
        runs = _subfolders(results)
        raise Refusal(
            f"The source '{named}' does not exist.{did_you_mean(typed.name, runs)} Name a run's folder, or a .parts "
            f"folder. The runs in {results}: {', '.join(runs) or 'none'}."
        )
    if path.is_file():
        path = _folder_for(path)
    if path.suffix == ".parts" or (path / FILE_NAME).is_file():
        return Checkpoint(path)
    for folder in (path / behavior, path):
        if checkpoint := BehaviorFolder(folder).newest():
            return checkpoint
        if BehaviorFolder(folder).is_stock:
            raise Refusal(f"The source {folder} is a stock trainer's. {_NOT_YET}")
    others = [name for name in _subfolders(path) if BehaviorFolder(path / name).checkpoints()]
    if others:
        raise Refusal(
            f"The source {path} has no behaviour '{behavior}', only: {', '.join(others)}. To start from one of them, "
            f"write `transfer_from: {(path / others[0]).as_posix()}` under hyperparameters, without --initialize-from."
        )
    raise Refusal(f"The source {path} holds no checkpoint. Name a run that trained long enough to save one.")


def _folder_for(file: Path) -> Path:
    if file.name in (HOST_MARKER, FILE_NAME):
        return file.parent
    for folder in (file.with_suffix(".parts"), file.with_suffix("")):
        if folder.is_dir():
            return folder
    raise Refusal(f"The source {file} is a file with no .parts folder beside it. {_NOT_YET} Name such a run's folder.")


def _subfolders(folder: Path) -> list[str]:
    return sorted(child.name for child in folder.iterdir() if child.is_dir()) if folder.is_dir() else []
