"""Resolves the paths that users type."""

import contextlib
import os
from pathlib import Path

from mlagents_transfer.errors import Refusal

BACKSLASH_ADVICE = "Between double quotes, YAML turns \\r or \\n into a control character. Write / for each \\."


def has_control_character(text: str) -> bool:
    return any(ord(character) < 32 or character in "\x85\u2028\u2029" for character in text)


def tidied(typed: str) -> Path:
    return Path(os.path.expanduser(typed.strip().replace("\\", "/")))


def find_path(typed: str, *folders: Path) -> Path | None:
    """Looks for the path relative to the working directory first, and then to each of `folders`."""
    if has_control_character(typed):
        raise Refusal(f"The path {typed!r} cannot be meant. {BACKSLASH_ADVICE}")
    spellings = [typed]
    with contextlib.suppress(UnicodeError):  # On Windows, ML-Agents reads a UTF-8 config in the system's code page.
        spellings.append(typed.encode("cp1252").decode("utf-8"))
    for spelling in spellings:
        for path in (Path(spelling), tidied(spelling), *(folder / tidied(spelling) for folder in folders)):
            if os.path.exists(path):
                return path
    return None
