"""One .parts folder: a manifest, and a safetensors file for each part."""

import hashlib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import safetensors.torch
from torch import Tensor

from mlagents_transfer.networks.graph import Graph
from mlagents_transfer.storage import atomic
from mlagents_transfer.storage.manifest import FILE_NAME, Damage, Manifest

Tensors = dict[str, Tensor]


def _file_name(part: str) -> str:
    return f"{part}.safetensors"


def write_checkpoint(path: Path, manifest: Manifest, parts: Mapping[str, Tensors]) -> None:
    files = {
        _file_name(part): safetensors.torch.save({key: value.cpu().contiguous() for key, value in tensors.items()})
        for part, tensors in parts.items()
    }
    hashes = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
    atomic.write_folder(path, {**files, FILE_NAME: replace(manifest, files=hashes).to_bytes()})


class Checkpoint:
    """Only ever reads."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.manifest = Manifest.read(path / FILE_NAME)

    def has(self, part: str) -> bool:
        return _file_name(part) in self.manifest.files

    def read(self, part: str) -> Tensors:
        file = self.path / _file_name(part)
        try:
            content = file.read_bytes()
        except OSError as error:
            raise Damage(file) from error
        if hashlib.sha256(content).hexdigest() != self.manifest.files.get(file.name):
            raise Damage(file)
        try:
            return safetensors.torch.load(content)
        except safetensors.SafetensorError as error:
            raise Damage(file) from error

    def verify(self) -> None:
        for name in dict.fromkeys([*map(_file_name, self.manifest.blueprint.parts), *self.manifest.files]):
            file, digest = self.path / name, hashlib.sha256()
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
        """The networks as they were saved, built from the manifest alone."""
        try:
            graph = Graph(self.manifest.blueprint)
            for name, part in graph.parts.items():
                part.load_state_dict(self.read(name))
        except (RuntimeError, LookupError, ValueError) as error:
            raise Damage(self.path / FILE_NAME, "does not describe the weights beside it") from error
        return graph
