"""The folder results/<run>/<Behavior>, which holds a behaviour's checkpoints, and the ONNX export beside it."""

import contextlib
import filecmp
import functools
import os
import re
import sys
import zipfile
from collections.abc import Mapping
from pathlib import Path, PurePath, PureWindowsPath

from mlagents_envs.logging_util import get_logger

from mlagents_transfer.errors import Refusal
from mlagents_transfer.storage import atomic, stock_run
from mlagents_transfer.storage.checkpoint import Checkpoint, Tensors, write_checkpoint
from mlagents_transfer.storage.manifest import Damage, Manifest
from mlagents_transfer.storage.stock_run import HOST_MARKER

warn_once = functools.cache(get_logger(__name__).warning)  # several readers look for the same checkpoint

MOST_LEVELS = 5  # the most path components in a behaviour's name; Enemies/Orc has two
BEST, LEVELS = "best", ("easy", "medium", "hard")  # as in <Behavior>-best.onnx
_MARKER_TEXT = b"mlagents-learn looks for this file before --initialize-from. The weights are in the .parts folders.\n"


def check_name(behavior: str, windows: bool = os.name == "nt") -> None:
    """Refuses a behaviour name that cannot be used as the name of a folder inside the run."""
    path = PureWindowsPath(behavior) if windows else PurePath(behavior)
    is_outside = not path.parts or bool(path.anchor) or ".." in path.parts or len(path.parts) > MOST_LEVELS
    is_forbidden = re.search(r'[<>:"|*\x00-\x1f]|[. ]($|[/\\])', behavior) or path.is_reserved()
    if is_outside or (windows and is_forbidden):
        raise Refusal(
            f"The behaviour's name '{behavior}' cannot be that of a folder in the run. In Behavior Parameters, give it "
            "a Behavior Name of letters, digits and _."
        )


def without_role(name: str) -> str:
    """Returns the behaviour's part of a file name such as Walker-best. Runs in format 5 may hold a Walker-style2."""
    return re.sub(rf"(?<=.)-({'|'.join([BEST, *LEVELS])}|style\d+)$", "", name)


def run_above(folder: Path, behavior: str) -> Path:
    """Returns the run's folder, one level up for each component of the name. For a renamed folder, it is the parent."""
    levels = PurePath(behavior).parts
    return folder.parents[len(levels) - 1] if levels and folder.parts[-len(levels) :] == levels else folder.parent


class BehaviorFolder:
    """Finds checkpoints by listing the folder, never by a stored path, so a copied run does not touch the original."""

    def __init__(self, path: Path, behavior: str | None = None) -> None:
        self.path, self.behavior = path, path.name if behavior is None else behavior
        self.run = run_above(path, self.behavior)
        self.export = path.with_name(f"{path.name}.onnx") if path.name else path
        self.best_export = self.export.parent / f"{path.name}-{BEST}.onnx"
        self.best_parts = self.best_export.with_suffix(".parts")

    def checkpoints(self) -> dict[int, Path]:
        """Returns the .parts folders by step, oldest first."""
        named = ((re.fullmatch(r".+-(\d+)\.parts", child.name), child) for child in self.path.glob("*.parts"))
        return dict(sorted((int(match[1]), child) for match, child in named if match and child.is_dir()))

    @property
    def is_stock(self) -> bool:
        """Whether one of ML-Agents' own trainers saved here last. Any .parts folders are then from an earlier run."""
        marker = self.path / HOST_MARKER
        if not (marker.is_file() and zipfile.is_zipfile(marker)):  # torch.save writes a zip file
            return False
        # An ML-Agents trainer that fails to resume one of our runs still saves untrained networks at step 0. Skip that.
        return not (self.checkpoints() and list(stock_run.numbered(self.path, ".pt")) == [0])

    @property
    def has_saved(self) -> bool:
        return bool(self.checkpoints() or any(self.path.glob("*.pt")))

    def newest(self) -> Checkpoint | None:
        """Returns the newest undamaged checkpoint, with a warning about any damaged ones that are newer."""
        damages = []
        for path in () if self.is_stock else reversed(self.checkpoints().values()):
            try:
                checkpoint = Checkpoint(path)
                checkpoint.verify()
            except Damage as damage:
                damages.append(damage)
            else:
                for each in damages:
                    warn_once(f"{each.finding} The checkpoint {path.name} is used in its place.")
                return checkpoint
        if damages:
            raise damages[0]
        return None

    def newest_export(self) -> Path | None:
        """Returns any trainer's newest ONNX file. ML-Agents writes the one beside the folder only on a clean exit."""
        last, beside = stock_run.last_step(self.path), self.export if self.export.is_file() else None
        exports = stock_run.numbered(self.path, ".onnx")
        step = max((step for step in exports if last is None or step <= last), default=None)
        if step is None:
            return beside
        copied = [at for at, model in exports.items() if beside and filecmp.cmp(model, beside, shallow=False)]
        if last is not None and step < last:
            if beside and not copied:  # it must be the only remaining export of the last step
                return beside
            warn_once(
                f"{self.path} got to step {last}, but its newest export is of step {step}, so that is used. One "
                "--resume of that run, with its own trainer_type, writes the missing one."
            )
        return beside if step in copied else exports[step]

    def save(self, manifest: Manifest, parts: Mapping[str, Tensors], onnx: bytes, keep: int) -> Path:
        """Saves a checkpoint and returns its ONNX file's path. Older ones are pruned only once it is complete."""
        self.path.mkdir(parents=True, exist_ok=True)
        for leftover in self.path.glob(f".*.parts.*{atomic.UNFINISHED}"):  # an interrupted save orphans its export
            cut_off = self.path / leftover.name[1:].rsplit(".", 2)[0]
            if not cut_off.exists():
                with contextlib.suppress(OSError):
                    cut_off.with_suffix(".onnx").unlink()
        atomic.sweep(self.path)
        model = self.model(manifest.step)
        atomic.write_file(model, onnx)
        try:
            write_checkpoint(model.with_suffix(".parts"), manifest, parts, self._checkpoint_before(manifest.step))
        except OSError:  # On a full disk, the model takes the last one's place, which needs no room.
            if not model.with_suffix(".parts").exists():
                atomic.rename(model, self.export)
            raise
        self._replace(self.path / HOST_MARKER, _MARKER_TEXT)
        self._prune(manifest, keep)
        self._replace(self.export, onnx)
        return model

    def best(self, run_uuid: str) -> Checkpoint | None:
        """Returns the best model's checkpoint, unless it is damaged or --force has left it from an earlier run."""
        with contextlib.suppress(Refusal):
            checkpoint = Checkpoint(self.best_parts)
            return checkpoint if checkpoint.manifest.run_uuid == run_uuid else None
        return None

    def save_best(self, manifest: Manifest, parts: Mapping[str, Tensors], onnx: bytes) -> None:
        newest = self._checkpoint_before(sys.maxsize)
        write_checkpoint(self.best_parts, manifest, parts, newest)
        atomic.write_file(self.best_export, onnx)

    def level(self, name: str) -> Path:
        return self.export.parent / f"{self.path.name}-{name}.onnx"

    def mend_best(self, onnx: bytes) -> None:
        self._replace(self.best_export, onnx)

    def remove_best(self) -> None:
        self.best_export.unlink(missing_ok=True)
        atomic.remove_folder(self.best_parts)

    def _checkpoint_before(self, step: int) -> Checkpoint | None:
        earlier = [path for at, path in self.checkpoints().items() if at < step]
        with contextlib.suppress(Refusal):
            return Checkpoint(earlier[-1]) if earlier else None
        return None

    def mend_exports(self, step: int, onnx: bytes) -> None:
        """Rewrites the ONNX files and the marker file where they are missing or stale, as after an interrupted save."""
        for path, content in [(self.model(step), onnx), (self.path / HOST_MARKER, _MARKER_TEXT), (self.export, onnx)]:
            self._replace(path, content)

    @staticmethod
    def _replace(path: Path, content: bytes) -> None:
        """Only warns if the file is locked, as an open file is on Windows, since the checkpoint does not need it."""
        try:
            if not path.is_file() or path.read_bytes() != content:
                atomic.write_file(path, content)
        except PermissionError:
            warn_once(
                f"{path} stays as it was, since it is read-only or open in another program. Each save tries again."
            )

    def newest_model(self, step: int) -> Path:
        """Returns the export beside the folder, or this step's own ONNX file if that export is out of date."""
        if not self.model(step).exists():  # Its checkpoint could not be saved.
            return self.export
        with contextlib.suppress(OSError):
            if self.export.read_bytes() == self.model(step).read_bytes():
                return self.export
        return self.model(step)

    def model(self, step: int) -> Path:
        return self.path / f"{self.path.name}-{step}.onnx"

    def _prune(self, newest: Manifest, keep: int) -> None:
        # Checkpoints that --force left from an earlier run are deleted too, or --resume could pick one of them.
        checkpoints = self.checkpoints()
        own = [step for step, path in checkpoints.items() if step <= newest.step and not _is_foreign(path, newest)]
        kept = own[-keep:] if keep > 0 else own
        for step in sorted(checkpoints.keys() - kept):
            try:
                checkpoints[step].with_suffix(".onnx").unlink(missing_ok=True)
            except PermissionError:
                if step in own:  # a later save retries both the export and the checkpoint
                    continue
            try:
                atomic.remove_folder(checkpoints[step], patiently=step not in own)
            except PermissionError:
                if step > newest.step:
                    warn_once(
                        f"{checkpoints[step]} is an earlier run's, and open in another program. If it is still there "
                        "when this run has ended, delete it, or --resume would take it."
                    )


def _is_foreign(path: Path, ours: Manifest) -> bool:
    try:
        return Checkpoint(path).manifest.run_uuid != ours.run_uuid
    except Refusal:
        return False


def behavior_folders(run: Path) -> list[BehaviorFolder]:
    """Returns candidate behaviour folders: one for each subfolder or export, and nested ones with our checkpoints."""
    names = {each.name for each in run.glob("*") if each.is_dir() and each.suffix != ".parts"}
    exports = {each.stem for each in run.glob("*.onnx")}
    names |= {name for name in exports if without_role(name) == name or without_role(name) not in names | exports}
    for level in range(2, MOST_LEVELS + 1):
        for parts in run.glob("*/" * level + "*.parts"):
            with contextlib.suppress(Refusal):
                behavior = Checkpoint(parts).manifest.behavior
                names.update([behavior] if run / behavior == parts.parent else [])
    return [BehaviorFolder(run / name, name) for name in sorted(names)]


def has_saved(run: Path) -> bool:
    return any(folder.has_saved for folder in behavior_folders(run))


def holds_files(run: Path) -> bool:
    """Empty folders, which a refused or interrupted start leaves, do not make a run."""
    return any(each.is_file() for each in run.rglob("*"))
