"""An agent's line of versions: which run each one started from."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mlagents_transfer.errors import Refusal
from mlagents_transfer.paths import tidied
from mlagents_transfer.storage import host_logs
from mlagents_transfer.storage.behavior_folder import BehaviorFolder, behavior_folders
from mlagents_transfer.storage.checkpoint import Checkpoint
from mlagents_transfer.storage.locate import Source, behaviors_in, existing_source, locate_source
from mlagents_transfer.storage.manifest import Manifest
from mlagents_transfer.storage.stock_run import HOST_MARKER


def shipped_by(newest: Checkpoint) -> Checkpoint:
    """Returns the checkpoint of the model that a run says to ship."""
    folder = BehaviorFolder(newest.path.parent)
    return (folder.best_export.is_file() and folder.best(newest.manifest.run_uuid)) or newest


def is_whole_run(named: str, results: Path) -> bool:
    """Whether the user has named a run or a behaviour's folder, and so has left the choice of a model to us."""
    path = existing_source(named, results)
    return path.name == HOST_MARKER or (path.is_dir() and path.suffix != ".parts")


def starting_point(named: str, behavior: str, results: Path, as_shipped: bool = False) -> Source:
    """A transfer starts from a run's newest weights, unless its best are clearly better."""
    source = locate_source(named, behavior, results)
    if not (isinstance(source, Checkpoint) and is_whole_run(named, results)):
        return source
    if as_shipped or source.manifest.progress.get("is_behind_best"):
        with contextlib.suppress(Refusal):
            (best := shipped_by(source)).verify()
            return best
    return source


def line_through(source: Source) -> list[dict[str, Any]]:
    """Returns the run and the step of a source and of its own sources, with no path."""
    if isinstance(source, Checkpoint):
        saved = source.manifest
        own = {"run": saved.run_id or host_logs.run_folder(source).resolve().name, "step": saved.step}
        return [{**own, "run_uuid": saved.run_uuid}, *(saved.source or {}).get("line", [])]
    if (about := source.metadata) is not None:
        return [{"run": about.run, "step": about.step, "run_uuid": about.run_uuid}, *about.sources]
    return [{"run": source.path.name, "step": None, "run_uuid": None}]


class Results:
    """A folder of runs. A source is known by its run's UUID where it has one, so runs may be moved and renamed."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.runs = sorted(each for each in folder.glob("*") if each.is_dir())
        self._saved: dict[tuple[Path, str], Manifest] = {}
        for run in self.runs:
            for each in behavior_folders(run):
                with contextlib.suppress(Refusal):
                    if paths := list(each.checkpoints().values()):
                        self._saved[run, each.behavior] = Checkpoint(paths[-1]).manifest

    def source_of(self, run: Path, behavior: str) -> tuple[Path, str] | None:
        """Returns the run and the behaviour that this one started from, if they are in the folder."""
        saved = self._saved.get((run, behavior))
        source: dict[str, Any] = (saved.source or {}) if saved else {"path": host_logs.started_from(run)}
        if not source.get("path"):
            return None
        parts = tidied(source["path"]).parts
        if uuid := (source.get("line") or [source])[0].get("run_uuid"):
            found = [key for key, each in self._saved.items() if each.run_uuid == uuid]
        else:
            found = [(each, behavior) for each in self.runs if each.name in parts and behavior in behaviors_in(each)]
        # A copy of a run has the same UUID.
        return max((key for key in found if key[0] != run), key=lambda key: key[0].name in parts, default=None)

    def earlier_runs(self, name: str) -> Iterator[Path]:
        """Yields the runs that this one goes back to, the latest first."""
        seen = [self._folder / name]
        for run in seen:
            typed = host_logs.started_from(run)
            sources = [source[0] for each in behaviors_in(run) if (source := self.source_of(run, each))]
            for earlier in [*sources, *(each for each in self.runs if each.name == typed)]:
                if earlier not in seen:
                    seen.append(earlier)
                    yield earlier


def earlier_runs(run: Path) -> Iterator[Path]:
    return Results(run.parent).earlier_runs(run.name)


def forerunner_with(behavior: str, run: Path) -> Path | None:
    return next((each for each in earlier_runs(run) if behavior in behaviors_in(each)), None)
