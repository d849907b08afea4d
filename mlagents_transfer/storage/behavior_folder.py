"""results/<run>/<Behavior>: its checkpoints, and the export beside it."""

import functools
import itertools
import re
import zipfile
from collections.abc import Mapping
from pathlib import Path

from mlagents_envs.logging_util import get_logger

from mlagents_transfer.errors import Refusal
from mlagents_transfer.storage import atomic
from mlagents_transfer.storage.checkpoint import Checkpoint, Tensors, write_checkpoint
from mlagents_transfer.storage.manifest import Damage, Manifest

_warn_once = functools.cache(get_logger(__name__).warning)  # several readers look for the same checkpoint

HOST_MARKER = "checkpoint.pt"
_MARKER_TEXT = b"mlagents-learn looks for this file before --initialize-from. The weights are in the .parts folders.\n"


class BehaviorFolder:
    """Finds checkpoints by listing the folder, never by a stored path, so a copied run stands on its own."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.export = path.with_name(f"{path.name}.onnx") if path.name else path

    def checkpoints(self) -> dict[int, Path]:
        """The .parts folders by step, oldest first."""
        children = self.path.iterdir() if self.path.is_dir() else ()
        named = ((re.fullmatch(r".+-(\d+)\.parts", child.name), child) for child in children)
        return dict(sorted((int(match[1]), child) for match, child in named if match and child.is_dir()))

    @property
    def is_stock(self) -> bool:
        """Whether a stock trainer saved here last. Any .parts folders are then an earlier run's."""
        marker = self.path / HOST_MARKER
        if not (marker.is_file() and zipfile.is_zipfile(marker)):  # torch.save writes a zip file
            return False
        # One that is told to resume a run of ours fails to, and saves its untrained networks all the same.
        numbered = {each.name for each in self.path.glob("*-*.pt")}
        return not (self.checkpoints() and numbered == {f"{self.path.name}-0.pt"})

    def newest(self) -> Checkpoint | None:
        """The newest that is whole."""
        damages = []
        for path in () if self.is_stock else reversed(self.checkpoints().values()):
            try:
                checkpoint = Checkpoint(path)
                checkpoint.verify()
            except Damage as damage:
                damages.append(damage)
            else:
                for each in damages:
                    _warn_once(f"{each.finding} The checkpoint {path.name} is used in its place.")
                return checkpoint
        if damages:
            raise damages[0]
        return None

    def newest_export(self) -> Path | None:
        """Of any trainer. A stock run that was killed has none beside its folder."""
        if self.export.is_file():
            return self.export
        named = (
            (re.fullmatch(rf"{re.escape(self.path.name)}-(\d+)", each.stem), each) for each in self.path.glob("*.onnx")
        )
        by_step = {int(match[1]): model for match, model in named if match}
        return by_step[max(by_step)] if by_step else None

    def save(self, manifest: Manifest, parts: Mapping[str, Tensors], onnx: bytes, keep: int) -> Path:
        """Nothing old is removed before the new checkpoint is whole. Gives the path of its ONNX file."""
        self.path.mkdir(parents=True, exist_ok=True)
        for leftover in self.path.glob(f".*.parts.*{atomic.UNFINISHED}"):  # its export was written before it
            cut_off = self.path / leftover.name[1:].rsplit(".", 2)[0]
            if not cut_off.exists():
                cut_off.with_suffix(".onnx").unlink(missing_ok=True)
        atomic.sweep(self.path)
        model = self._model(manifest.step)
        atomic.write_file(model, onnx)
        try:
            write_checkpoint(model.with_suffix(".parts"), manifest, parts)
        except OSError:  # on a full disk, each failed try would leave one more
            if not model.with_suffix(".parts").exists():
                model.unlink()
            raise
        atomic.write_file(self.path / HOST_MARKER, _MARKER_TEXT)
        self._prune(manifest, keep)
        atomic.write_file(self.export, onnx)
        return model

    def mend_exports(self, step: int, onnx: bytes) -> None:
        """Writes what a save has after its checkpoint, where that is missing or different."""
        for path, content in [(self._model(step), onnx), (self.path / HOST_MARKER, _MARKER_TEXT), (self.export, onnx)]:
            if not path.is_file() or path.read_bytes() != content:
                atomic.write_file(path, content)

    def keep_before_drop(self, onnx: bytes) -> Path:
        """No checkpoint's pruning touches it. A later drop leaves an earlier one's model alone."""
        self.path.mkdir(parents=True, exist_ok=True)
        names = (f"{self.path.name}.before_drop{number if number > 1 else ''}.onnx" for number in itertools.count(1))
        model = next(path for name in names if not (path := self.path / name).exists())
        atomic.write_file(model, onnx)
        return model

    def _model(self, step: int) -> Path:
        return self.path / f"{self.path.name}-{step}.onnx"

    def _prune(self, newest: Manifest, keep: int) -> None:
        # The others are what --force left of an earlier run. Its later steps would be resumed in place of ours.
        checkpoints = self.checkpoints()
        own = [step for step, path in checkpoints.items() if step <= newest.step and not _is_foreign(path, newest)]
        kept = own[-keep:] if keep > 0 else own
        for step, path in checkpoints.items():
            if step not in kept:
                atomic.remove_folder(path)
                path.with_suffix(".onnx").unlink(missing_ok=True)


def _is_foreign(path: Path, ours: Manifest) -> bool:
    try:
        return Checkpoint(path).manifest.run_uuid != ours.run_uuid
    except Refusal:
        return False
