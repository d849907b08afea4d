"""Removes the run that --force overwrites, so that no resume and no tool takes a part of it for the new run's."""

import contextlib
from collections.abc import Iterable
from pathlib import Path

from mlagents_transfer.storage import atomic
from mlagents_transfer.storage.behavior_folder import LEVELS, behavior_folders
from mlagents_transfer.storage.host_logs import CONFIGURATION, STATUS, TRANSCRIPT
from mlagents_transfer.storage.stock_run import HOST_MARKER, numbered


def holds_ours(run: Path) -> bool:
    return any(folder.checkpoints() for folder in behavior_folders(run))


def files_of_run(run: Path) -> list[Path]:
    """Returns what trainers and tools have saved, and no file of the user's own. The checkpoints come last, so that a
    run whose removal was cut off still resumes."""
    files, checkpoints = [run / CONFIGURATION, run / STATUS, run / TRANSCRIPT], list[Path]()
    for folder in (each for each in behavior_folders(run) if each.path.is_dir()):
        files += [folder.export, folder.best_export, folder.best_parts, *map(folder.level, LEVELS)]
        files += [*numbered(folder.path, ".onnx").values(), *numbered(folder.path, ".pt").values()]
        files += [folder.path / HOST_MARKER, *folder.path.glob("events.out.*")]
        checkpoints += folder.checkpoints().values()
    return [path for path in files + checkpoints if path.exists()]


def remove(paths: Iterable[Path]) -> None:
    for path in paths:
        with contextlib.suppress(OSError):  # Another program has it open. The new run's saves try again.
            if path.is_dir():
                atomic.remove_folder(path)
            else:
                path.unlink()
