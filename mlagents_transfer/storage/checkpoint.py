"""One .parts folder: a manifest, and a safetensors file for each part."""

import contextlib
import hashlib
import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

import safetensors.numpy
import torch
from torch import Tensor

from mlagents_transfer.networks.graph import Graph
from mlagents_transfer.storage import atomic
from mlagents_transfer.storage.frame_blocks import BLOCK, in_blocks
from mlagents_transfer.storage.manifest import FILE_NAME, Damage, Manifest
from mlagents_transfer.storage.migration.parts import OldParts, stored_name

Tensors = dict[str, Tensor]
Move = Callable[[Tensors], Tensors]  # from a state of the source's to the changed agent's


def within(tensors: Mapping[str, Tensor], prefix: str) -> Tensors:
    return {name.removeprefix(prefix): each for name, each in tensors.items() if name.startswith(prefix)}


def _file_name(part: str) -> str:
    return f"{part}.safetensors"


def write_checkpoint(
    path: Path, manifest: Manifest, parts: Mapping[str, Tensors], earlier: "Checkpoint | None" = None
) -> None:
    """Writes a checkpoint atomically. A block of frames that `earlier` also holds is hard-linked instead of written."""
    hashes = {}
    with atomic.new_folder(path) as folder:
        for part, tensors in in_blocks(parts):
            file = folder / _file_name(part)
            content = safetensors.numpy.save(
                {key: each.contiguous().numpy(force=True) for key, each in tensors.items()}
            )
            if earlier and earlier.has(part) and BLOCK.fullmatch(part) and _shared(earlier.path, file, content):
                hashes[file.name] = earlier.manifest.files[file.name]
            else:
                atomic.write_durably(file, content)
                hashes[file.name] = hashlib.sha256(content).hexdigest()
        atomic.write_durably(folder / FILE_NAME, replace(manifest, files=hashes).to_bytes())


def _shared(earlier: Path, file: Path, content: bytes) -> bool:
    """Tries to hard-link an identical earlier file. A hard link needs no rights on Windows, and copies as a file."""
    with contextlib.suppress(OSError):  # FAT and some network drives have no hard links
        if (earlier / file.name).read_bytes() == content:
            os.link(earlier / file.name, file)
            return True
    return False


class Checkpoint:
    """A read-only view of a saved checkpoint."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.manifest = Manifest.read(path / FILE_NAME)
        self._old = None
        if self.manifest.is_migrated:
            self._old = OldParts(self.manifest.blueprint, self.manifest.transfer, self._read_if_stored)

    def has(self, part: str) -> bool:
        return self._file_of(part) in self.manifest.files

    def _file_of(self, part: str) -> str:
        return _file_name(part if self._old is None else stored_name(part))

    def read(self, part: str) -> Tensors:
        """Returns a part's tensors on the CPU, whichever device is used for training."""
        return self._old.read(part) if self._old is not None and self.has(part) else self._read_stored(part)

    def _read_if_stored(self, part: str) -> Tensors:
        return self._read_stored(part) if self.has(part) else {}

    def _read_stored(self, part: str) -> Tensors:
        tensors, first = self._read_file(part), 0
        blocks = (BLOCK.fullmatch(Path(name).stem) for name in self.manifest.files)
        for number in sorted(int(block[2]) for block in blocks if block and block[1] == part):
            for name, frames in self._read_file(f"{part}_frames_{number}").items():
                if name not in tensors:
                    tensors[name] = frames.new_empty((len(tensors["next"]), *frames.shape[1:]))
                tensors[name][first : first + len(frames)] = frames
            first += len(frames)
        return tensors

    def _read_file(self, part: str) -> Tensors:
        try:
            arrays = safetensors.numpy.load(self._content(_file_name(part)))
        except safetensors.SafetensorError as error:
            raise Damage(self.path / _file_name(part)) from error
        return {name: torch.from_numpy(array) for name, array in arrays.items()}

    def _content(self, name: str) -> bytes:
        try:
            content = (self.path / name).read_bytes()
        except OSError as error:
            raise Damage(self.path / name) from error
        if hashlib.sha256(content).hexdigest() != self.manifest.files.get(name):
            raise Damage(self.path / name)
        return content

    def verify(self) -> None:
        """Checks file hashes. It skips frame blocks, since older checkpoints share them and would be damaged too."""
        for name in dict.fromkeys([*map(self._file_of, self.manifest.blueprint.parts), *self.manifest.files]):
            file, digest = self.path / name, hashlib.sha256()
            if BLOCK.fullmatch(file.stem):
                continue
            if not file.is_file():
                raise Damage(file)
            try:
                with open(file, "rb") as content:
                    while block := content.read(1 << 20):
                        digest.update(block)
            except OSError as error:
                raise Damage(file) from error
            if digest.hexdigest() != self.manifest.files.get(name):
                raise Damage(file)

    def graph(self) -> Graph:
        """Builds the networks from the manifest alone, and loads their saved weights."""
        try:
            graph = Graph(self.manifest.blueprint)
            for name, part in graph.parts.items():
                part.load_state_dict(self.read(name))
        except (RuntimeError, LookupError, ValueError) as error:
            raise Damage(self.path / FILE_NAME, "does not describe the weights beside it") from error
        return graph
