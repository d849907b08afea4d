"""Files and folders that appear, and vanish, whole."""

import os
import shutil
import time
from collections.abc import Mapping
from pathlib import Path

UNFINISHED = ".unfinished"  # ends the name of anything that is half written or half deleted


def _unfinished(path: Path, stage: str = "new") -> Path:
    return path.with_name(f".{path.name}.{stage}{UNFINISHED}")


def _write(path: Path, content: bytes) -> None:
    with open(path, "wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def _rename(source: Path, destination: Path) -> None:
    for pause in (0.05, 0.2, 1.0):  # on Windows, a virus scanner holds a new file for a moment
        try:
            return os.replace(source, destination)
        except PermissionError:
            time.sleep(pause)
    os.replace(source, destination)


def write_file(path: Path, content: bytes) -> None:
    staged = _unfinished(path)
    try:
        _write(staged, content)
        _rename(staged, path)
    finally:
        staged.unlink(missing_ok=True)


def write_folder(path: Path, files: Mapping[str, bytes]) -> None:
    staged = _unfinished(path)
    shutil.rmtree(staged, ignore_errors=True)
    try:
        staged.mkdir(parents=True)
        for name, content in files.items():
            _write(staged / name, content)
        remove_folder(path)
        _rename(staged, path)
    finally:
        shutil.rmtree(staged, ignore_errors=True)


def remove_folder(path: Path) -> None:
    if path.exists():
        doomed = _unfinished(path, "old")
        shutil.rmtree(doomed, ignore_errors=True)
        _rename(path, doomed)
        shutil.rmtree(doomed, ignore_errors=True)


def sweep(folder: Path) -> None:
    """Removes what a killed run left unfinished."""
    for leftover in folder.glob(f".*{UNFINISHED}"):
        if leftover.is_dir():
            shutil.rmtree(leftover, ignore_errors=True)
        else:
            leftover.unlink(missing_ok=True)
