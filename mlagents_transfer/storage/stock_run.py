"""What a stock trainer leaves in a behaviour's folder. Its .pt files are pickles, so none of them is ever loaded."""

import re
import zipfile
from pathlib import Path

HOST_MARKER = "checkpoint.pt"


def numbered(folder: Path, suffix: str) -> dict[int, Path]:
    """The files <Behavior>-<step><suffix> by step, oldest first."""
    pattern = re.compile(rf"{re.escape(folder.name)}-(\d+){re.escape(suffix)}")
    named = ((pattern.fullmatch(file.name), file) for file in folder.glob(f"*{suffix}"))
    return dict(sorted((int(match[1]), file) for match, file in named if match))


def last_step(folder: Path) -> int | None:
    """That of the checkpoint which checkpoint.pt repeats. The highest may be what --force left of an earlier run."""
    if not (last := _checksums(folder / HOST_MARKER)):
        return None
    return next((step for step, file in reversed(numbered(folder, ".pt").items()) if _checksums(file) == last), None)


def _checksums(file: Path) -> dict[str, int]:
    """torch.save writes a zip file. It holds each tensor under data/, in a folder that is named after the file."""
    try:
        with zipfile.ZipFile(file) as archive:
            members = {each.filename.partition("/")[2]: each.CRC for each in archive.infolist()}
    except (OSError, zipfile.BadZipFile):
        return {}
    return {name: checksum for name, checksum in members.items() if name.startswith("data/")}
