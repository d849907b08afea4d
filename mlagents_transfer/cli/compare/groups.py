"""Resolves the command's arguments to groups of runs that differ only in their seed."""

import glob
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from mlagents_transfer.cli.compare.curves import EVENT_FILES
from mlagents_transfer.errors import Refusal, did_you_mean
from mlagents_transfer.paths import find_path, tidied
from mlagents_transfer.storage.behavior_folder import behavior_folders

_SEED = re.compile(r"[-_. ]seed[-_]?\d+$", re.IGNORECASE)


def behaviors_of(run: Path) -> set[str]:
    return {folder.behavior for folder in behavior_folders(run) if any(folder.path.glob(EVENT_FILES))}


def find_groups(typed: Sequence[str], results: Path) -> dict[str, list[Path]]:
    """Each of `typed` is a run, a folder of runs or a pattern, and may have `name=` before it."""
    groups: dict[tuple[Path, str], list[Path]] = defaultdict(list)
    for each in typed:
        label, _, named = each.partition("=") if "=" in each and not find_path(each, results) else ("", "", each)
        for run in _runs(named, results):
            key = (Path(), label) if label else (run.parent, _SEED.sub("", run.name))
            groups[key] += [] if run in groups[key] else [run]
    names = [name for _, name in groups]
    if len({(folder.name, name) for folder, name in groups}) < len(groups):
        return {(folder / name).as_posix(): runs for (folder, name), runs in groups.items()}
    return {
        name if names.count(name) == 1 else Path(folder.name, name).as_posix(): runs
        for (folder, name), runs in groups.items()
    }


def _runs(named: str, results: Path) -> list[Path]:
    if path := find_path(named, results):
        paths = [path]
    else:  # shells on Windows do not expand patterns
        pattern = str(tidied(named))
        paths = sorted(
            [*map(Path, glob.glob(pattern))] or [results / each for each in glob.glob(pattern, root_dir=results)]
        )
    if not paths:
        known = [each.name for each in results.glob("*") if each.is_dir()]
        raise Refusal(f"There is no run '{named}'.{did_you_mean(named, known)} Name a run's id or its folder.")
    runs = [run.resolve() for path in paths for run in _runs_in(path)]
    if not runs:
        raise Refusal(f"{named} holds no TensorBoard files. Name a run's folder, or a folder of runs.")
    return runs


def _runs_in(path: Path) -> list[Path]:
    if any(path.glob(EVENT_FILES)):  # a behaviour's own folder
        return [path.resolve().parent]
    return [path] if behaviors_of(path) else [child for child in sorted(path.glob("*")) if behaviors_of(child)]
