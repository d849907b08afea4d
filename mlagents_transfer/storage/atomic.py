"""Creates and deletes files and folders atomically, so that a killed run leaves none half written."""

import contextlib
import os
import shutil
import time
from collections.abc import Iterator
from pathlib import Path

UNFINISHED = ".unfinished"  # the suffix of anything that is half written or half deleted
PAUSES = (0.05, 0.2, 0.75, 2.0)  # seconds between retries: on Windows, a virus scanner briefly locks a new file


def _unfinished(path: Path, stage: str = "new") -> Path:
    return path.with_name(f".{path.name}.{stage}{UNFINISHED}")


def write_durably(path: Path, content: bytes) -> None:
    """Writes and syncs a file. This is not atomic, so use it only on a staged path, such as one in a `new_folder`."""
    with open(path, "wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def rename(source: Path, destination: Path) -> None:
    for pause in PAUSES:
        try:
            return os.replace(source, destination)
        except PermissionError:
            time.sleep(pause)
    os.replace(source, destination)


def _discard(leftover: Path) -> None:
    """Deletes a file or folder if it can. One that another program has open is left for the next `sweep`."""
    if leftover.is_dir():
        shutil.rmtree(leftover, ignore_errors=True)
    else:
        with contextlib.suppress(OSError):
            leftover.unlink()


def write_file(path: Path, content: bytes) -> None:
    staged = _unfinished(path)
    try:
        write_durably(staged, content)
        rename(staged, path)
    finally:
        _discard(staged)


@contextlib.contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """Yields a hidden folder to fill, which replaces `path` if the block succeeds."""
    staged = _unfinished(path)
    _discard(staged)
    try:
        staged.mkdir(parents=True)
        yield staged
        remove_folder(path)
        rename(staged, path)
    finally:
        _discard(staged)


def remove_folder(path: Path, patiently: bool = True) -> None:
    if path.exists():
        doomed = _unfinished(path, "old")
        _discard(doomed)
        (rename if patiently else os.replace)(path, doomed)
        _discard(doomed)


def sweep(folder: Path) -> None:
    """Removes what a killed run left unfinished."""
    for leftover in folder.glob(f".*{UNFINISHED}"):
        _discard(leftover)
