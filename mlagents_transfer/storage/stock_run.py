"""Reads the files of ML-Agents' own trainers. Their .pt files are pickles, which can run code, so none is loaded."""

import re
import zipfile
from pathlib import Path

HOST_MARKER = "checkpoint.pt"


def numbered(folder: Path, suffix: str) -> dict[int, Path]:
    """Returns the files <Behavior>-<step><suffix> by step, oldest first."""
    pattern = re.compile(rf"{re.escape(folder.name)}-(\d+){re.escape(suffix)}")
    named = ((pattern.fullmatch(file.name), file) for file in folder.glob(f"*{suffix}"))
    return dict(sorted((int(match[1]), file) for match, file in named if match))


def last_step(folder: Path) -> int | None:
    """Returns the step whose weights match checkpoint.pt. A higher step may be left over from before a --force."""
    if not (last := _checksums(folder / HOST_MARKER)):
        return None
    return next((step for step, file in reversed(numbered(folder, ".pt").items()) if _checksums(file) == last), None)


def _checksums(file: Path) -> dict[str, int]:
    """Returns each tensor's CRC. torch.save writes a zip file, with the tensors under <file name>/data/."""
    try:
        with zipfile.ZipFile(file) as archive:
            members = {each.filename.partition("/")[2]: each.CRC for each in archive.infolist()}
    except (OSError, zipfile.BadZipFile):
        return {}
    return {name: checksum for name, checksum in members.items() if name.startswith("data/")}
