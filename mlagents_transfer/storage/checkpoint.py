"""One .parts folder: a manifest, and a safetensors file for each part."""

import hashlib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import safetensors.torch
from torch import Tensor

from mlagents_transfer.networks.graph import Graph
from mlagents_transfer.storage import atomic
from mlagents_transfer.storage.manifest import FILE_NAME, Manifest, damaged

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
            raise damaged(file) from error
        if hashlib.sha256(content).hexdigest() != self.manifest.files.get(file.name):
            raise damaged(file)
        return safetensors.torch.load(content)

    def graph(self) -> Graph:
        """The networks as they were saved, built from the manifest alone."""
        graph = Graph(self.manifest.blueprint)
        for name, part in graph.parts.items():
            part.load_state_dict(self.read(name))
        return graph
