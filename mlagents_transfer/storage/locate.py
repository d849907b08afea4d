"""From what a user names as a source to its checkpoint, or to its ONNX file."""

import os
from pathlib import Path

import yaml

from mlagents_transfer.errors import Refusal, did_you_mean
from mlagents_transfer.storage.behavior_folder import HOST_MARKER, BehaviorFolder
from mlagents_transfer.storage.checkpoint import Checkpoint
from mlagents_transfer.storage.manifest import FILE_NAME
from mlagents_transfer.storage.onnx_source import OnnxSource

Source = Checkpoint | OnnxSource


def locate_source(named: str, behavior: str, results: Path) -> Source:
    """`named` is a run id, an ONNX file, a run's, a behaviour's or a .parts folder, or a file in one."""
    typed = Path(os.path.expanduser(named.replace("\\", "/")))
    path = next((each for each in (Path(named), typed, results / typed) if each.exists()), None)
    if path is None:
        runs = _subfolders(results)
        models = [each.name for each in typed.parent.glob("*.onnx")]
        raise Refusal(
            f"The source '{named}' does not exist.{did_you_mean(typed.name, runs + models)} Name a run's folder, a "
            f".parts folder or an .onnx file. The runs in {results}: {', '.join(runs) or 'none'}."
        )
    if path.is_file():
        if path.name not in (HOST_MARKER, FILE_NAME):
            return _source_for(path)
        path = path.parent
    if path.suffix == ".parts" or (path / FILE_NAME).is_file():
        return Checkpoint(path)
    for folder in (path / behavior, path):
        if source := _newest(BehaviorFolder(folder)):
            return source
    names = {*_subfolders(path), *(each.stem for each in path.glob("*.onnx"))}
    others = sorted(name for name in names if _holds_a_model(BehaviorFolder(path / name)))
    if others:
        other = path / others[0] if (path / others[0]).is_dir() else BehaviorFolder(path / others[0]).export
        raise Refusal(
            f"The source {path} has no behaviour '{behavior}', only: {', '.join(others)}. To start from one of them, "
            f"write `transfer_from: {other.as_posix()}` under hyperparameters, without --initialize-from."
        )
    raise Refusal(f"The source {path} holds no checkpoint. Name a run that trained long enough to save one.")


def _holds_a_model(folder: BehaviorFolder) -> bool:
    return bool(folder.checkpoints() or folder.newest_export())


def _newest(folder: BehaviorFolder) -> Source | None:
    if checkpoint := folder.newest():
        return checkpoint
    model = folder.newest_export()
    return OnnxSource(model, trainer_type=_trainer_type(folder.path)) if model else None


def _source_for(file: Path) -> Source:
    """An export of ours stands for its checkpoint, which holds more, while that lies beside it."""
    if file.with_suffix(".parts").is_dir():
        return Checkpoint(file.with_suffix(".parts"))
    if file.suffix == ".pt" and file.with_suffix(".onnx").is_file():  # a stock checkpoint, which is a pickle
        file = file.with_suffix(".onnx")
    if file.suffix == ".nn":
        raise Refusal(f"The source {file} is in Barracuda's format, which only Unity runs. Name an .onnx file.")
    beside = BehaviorFolder(file.with_suffix(""))
    if checkpoint := beside.newest():
        its_export = checkpoint.path.with_suffix(".onnx")
        if not its_export.is_file() or its_export.read_bytes() == file.read_bytes():
            return checkpoint
    return OnnxSource(file, trainer_type=_trainer_type(beside.path if beside.path.is_dir() else file.parent))


def _trainer_type(behavior_folder: Path) -> str | None:
    """From the settings that the host writes beside a run's behaviours when it ends."""
    try:
        saved = yaml.load((behavior_folder.parent / "configuration.yaml").read_bytes(), yaml.BaseLoader)
        return (saved["behaviors"].get(behavior_folder.name) or saved["default_settings"])["trainer_type"]
    except (OSError, yaml.YAMLError, LookupError, TypeError, AttributeError):
        return None


def _subfolders(folder: Path) -> list[str]:
    return sorted(child.name for child in folder.iterdir() if child.is_dir()) if folder.is_dir() else []
