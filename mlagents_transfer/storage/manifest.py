"""manifest.json, which describes a checkpoint. docs/reference.md gives the format."""

import json
import re
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from mlagents_transfer.errors import Refusal
from mlagents_transfer.networks.blueprint import Blueprint
from mlagents_transfer.storage import atomic
from mlagents_transfer.storage.migration import manifests

FORMAT_VERSION = 6
FILE_NAME = "manifest.json"
MOST_BYTES = 20_000_000
_PART_FILE = re.compile(r"[a-z_0-9]+\.safetensors")
_KINDS = {"run_uuid": str, "behavior": str, "trainer_type": str, "step": int, "lesson": dict, "transfer": dict}
# Networks are allocated before their weights are read, so sizes far too large for the files are refused first.
FEW_WEIGHTS, WEIGHTS_PER_BYTE = 20_000_000, 50


class Damage(Refusal):
    def __init__(self, file: Path, fault: str = "is damaged or missing") -> None:
        self.finding = f"{file} {fault}."
        super().__init__(f"{self.finding} Restore it, or move the folder {file.parent.name} away.")


@dataclass(frozen=True)
class Manifest:
    run_uuid: str
    behavior: str
    trainer_type: str
    step: int
    blueprint: Blueprint
    lesson: dict[str, int]  # by environment parameter
    score: float | None
    source: dict[str, Any] | None  # the checkpoint that this run was transferred from
    transfer: dict[str, Any]  # the state of the transfer's plan and method, for --resume
    files: dict[str, str] = field(default_factory=dict)  # name: SHA-256
    model_error: float | None = None  # the world model's multi-step prediction error on held-out experience
    lesson_names: dict[str, str] = field(default_factory=dict)  # A number alone goes stale when lessons are inserted.
    parameters: dict[str, Any] = field(default_factory=dict)  # each environment parameter's value in that lesson
    run_id: str = ""
    is_migrated: bool = field(default=False, compare=False)  # whether its parts have to be migrated as they are read

    def to_bytes(self) -> bytes:
        data = asdict(self)
        del data["blueprint"], data["is_migrated"]
        return json.dumps({"format_version": FORMAT_VERSION, **data, **self.blueprint.to_json()}, indent=2).encode()

    @property
    def progress(self) -> dict[str, Any]:
        """What the run knew of this model's score. A checkpoint of an earlier release has none."""
        return self.transfer.get("progress") or {}

    @property
    def _blueprints(self) -> list[Blueprint]:
        """The agent's own, and those of the old models that an unfinished transfer or self-play keeps."""
        state = self.transfer.get("state") or {}
        copies = ((state.get(key) or {}).get("blueprint") for key in manifests.NESTED_MODELS)
        return [self.blueprint, *map(Blueprint.from_json, filter(None, copies))]

    @staticmethod
    def read(path: Path) -> "Manifest":
        try:
            with open(path, "rb") as file:  # as bytes, so that an editor's BOM does no harm
                data = json.loads(file.read(MOST_BYTES))
            if data["format_version"] > FORMAT_VERSION:
                raise Refusal(
                    f"{path.parent} has format {data['format_version']}, and this release reads up to format "
                    f"{FORMAT_VERSION}. Upgrade mlagents-transfer."
                )
            data = manifests.migrated(data) if (is_old := manifests.is_old(data)) else data
            given = {key: data[key] for key in (*_KINDS, "score", "source", "files", "model_error")}
            given |= {"lesson_names": dict(data["lesson_names"]), "is_migrated": is_old}
            given |= {"parameters": dict(data.get("parameters", {})), "run_id": str(data.get("run_id", ""))}
            manifest = Manifest(blueprint=Blueprint.from_json(data), **given)
            manifest._check(path)
            return manifest
        except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            raise Damage(path) from error

    def _check(self, path: Path) -> None:
        if not all(isinstance(getattr(self, key), kind) for key, kind in _KINDS.items()):
            raise Damage(path)
        if not all(isinstance(count, int) and count >= 0 for count in (self.step, *self.lesson.values())):
            raise Damage(path)
        if not isinstance(self.score, (int, float, type(None))):
            raise Damage(path)
        for name in self.files.keys() - filter(_PART_FILE.fullmatch, self.files):
            raise Damage(path, f"names {name!r}, which is no part in its own folder")
        held = sum(file.stat().st_size for name in self.files if (file := path.with_name(name)).is_file())
        for blueprint in self._blueprints:
            if not blueprint.is_well_formed or blueprint.rough_size > max(FEW_WEIGHTS, WEIGHTS_PER_BYTE * held):
                raise Damage(path, "gives sizes that its files cannot hold")


def amend(path: Path, **fields: Any) -> None:
    """Sets fields in a stored manifest. The rest stays as it was stored, since it must go on describing its parts."""
    atomic.write_file(path, json.dumps(json.loads(path.read_bytes()) | fields, indent=2).encode())
