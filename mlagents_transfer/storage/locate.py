"""Resolves the source that a user names to a checkpoint or an ONNX file."""

import re
from pathlib import Path

from mlagents_transfer.errors import Refusal, did_you_mean
from mlagents_transfer.paths import find_path, tidied
from mlagents_transfer.storage.behavior_folder import BehaviorFolder, behavior_folders, without_role
from mlagents_transfer.storage.checkpoint import Checkpoint
from mlagents_transfer.storage.host_logs import trainer_type
from mlagents_transfer.storage.manifest import FILE_NAME
from mlagents_transfer.storage.onnx.source import OnnxSource
from mlagents_transfer.storage.stock_run import HOST_MARKER, numbered

Source = Checkpoint | OnnxSource
TENSORFLOWS = "*.nn", "*.ckpt", "*.ckpt.*", "*.pb"


class NoSuchBehavior(Refusal):
    def __init__(self, run: Path, behavior: str, others: list[str]) -> None:
        self.run, self.others = run, others
        first = run / others[0] if (run / others[0]).is_dir() else BehaviorFolder(run / others[0]).export
        super().__init__(
            f"The old run {run} has no behaviour '{behavior}', only: {', '.join(others)}. List the behaviours in the "
            f"config, give each that has an old model `transfer_from: {first.as_posix()}` or the like under its "
            "hyperparameters, and run without --initialize-from."
        )

    def lone_source(self) -> Source:
        return locate_source(str(self.run), self.others[0], self.run)


class NoExport(Refusal):
    def __init__(self, checkpoint: Path) -> None:
        super().__init__(
            f"The old run has the stock checkpoint {checkpoint}, but no export (.onnx) of it. A .pt file can run code "
            "as it is opened, so it is not read. Run that run's own command once more with --resume, and its stock "
            "trainer_type. Stop it with Ctrl-C once the game has connected, and it writes the export."
        )


class FromTensorFlow(Refusal):
    def __init__(self, file: Path) -> None:
        super().__init__(
            f"{file} is from one of ML-Agents' TensorFlow releases, whose .nn files (Barracuda's format) and .ckpt "
            "files cannot be read. Name an .onnx file of that agent if you have one, or else train afresh."
        )


def existing_source(named: str, results: Path) -> Path:
    typed, path = tidied(named), find_path(named, results)
    if path is None:
        runs = _subfolders(results)
        models = [each.name for each in typed.parent.glob("*.onnx")]
        raise Refusal(
            f"The old run '{named}' does not exist.{did_you_mean(typed.name, runs + models)} Name a run's folder, a "
            f".parts folder or an .onnx file. The runs in {results}: {', '.join(runs) or 'none'}."
        )
    return path


def locate_source(named: str, behavior: str, results: Path) -> Source:
    """`named` is a run id, an ONNX file, the folder of a run, behaviour or checkpoint, or a file in such a folder."""
    path = existing_source(named, results)
    if path.is_file():
        if path.name not in (HOST_MARKER, FILE_NAME):
            return _source_for(path)
        path = path.parent
    if path.suffix == ".parts" or (path / FILE_NAME).is_file():
        return Checkpoint(path)
    for folder in (BehaviorFolder(path / behavior, behavior), BehaviorFolder(path)):
        if source := _newest(folder):
            return source
    if others := behaviors_in(path):
        raise NoSuchBehavior(path, behavior, others)
    if older := next((file for kind in TENSORFLOWS for depth in ("", "*/") for file in path.glob(depth + kind)), None):
        raise FromTensorFlow(older)
    raise Refusal(f"The old run {path} holds no checkpoint. Name a run that trained long enough to save one.")


def behaviors_in(run: Path) -> list[str]:
    return [folder.behavior for folder in behavior_folders(run) if _holds_a_model(folder)]


def locate_all(named: str, results: Path) -> list[Source]:
    """Works like `locate_source`, but returns a source for every behaviour if `named` is a run's folder."""
    path = existing_source(named, results)
    behaviors = behaviors_in(path) if path.is_dir() and not _holds_a_model(BehaviorFolder(path)) else []
    return [locate_source(named, behavior, results) for behavior in behaviors or [""]]


def export_of(checkpoint: Checkpoint) -> Path:
    """Returns a checkpoint's ONNX file. For the newest, that is the one beside the behaviour's folder, which ships."""
    folder = BehaviorFolder(checkpoint.path.parent)
    is_newest = list(folder.checkpoints().values())[-1:] == [checkpoint.path] and not folder.is_stock
    return folder.export if is_newest and folder.export.is_file() else checkpoint.path.with_suffix(".onnx")


def behavior_of(source: Source) -> str:
    """Returns the behaviour's name. For a file without our metadata, it is taken from the file's name."""
    if isinstance(source, Checkpoint):
        return source.manifest.behavior
    if source.metadata is not None:
        return source.metadata.behavior
    is_its_name = source.path.with_suffix("").is_dir()
    return source.path.stem if is_its_name else without_role(re.sub(r"-\d+$", "", source.path.stem))


def _holds_a_model(folder: BehaviorFolder) -> bool:
    return bool(folder.checkpoints() or folder.is_stock or numbered(folder.path, ".pt") or folder.newest_export())


def _newest(folder: BehaviorFolder) -> Source | None:
    if checkpoint := folder.newest():
        return checkpoint
    if model := folder.newest_export():
        return OnnxSource(model, trainer_type=trainer_type(folder.path))
    if pickles := [folder.path / HOST_MARKER] * folder.is_stock or list(numbered(folder.path, ".pt").values()):
        raise NoExport(pickles[-1])
    return None


def _source_for(file: Path) -> Source:
    """Resolves one of our exports to its checkpoint if that still exists, because the checkpoint holds more."""
    if file.with_suffix(".parts").is_dir():
        return Checkpoint(file.with_suffix(".parts"))
    if file.suffix == ".pt":
        if not file.with_suffix(".onnx").is_file():
            raise NoExport(file)
        file = file.with_suffix(".onnx")
    if any(map(file.match, TENSORFLOWS)):
        raise FromTensorFlow(file)
    beside = BehaviorFolder(file.with_suffix(""))
    if checkpoint := beside.newest():
        its_export = checkpoint.path.with_suffix(".onnx")
        if not its_export.is_file() or its_export.read_bytes() == file.read_bytes():
            return checkpoint
    return OnnxSource(file, trainer_type=trainer_type(beside.path if beside.path.is_dir() else file.parent))


def _subfolders(folder: Path) -> list[str]:
    return sorted(child.name for child in folder.iterdir() if child.is_dir()) if folder.is_dir() else []
