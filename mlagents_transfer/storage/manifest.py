"""manifest.json, which describes a checkpoint. docs/checkpoints.md gives the format."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from mlagents_transfer.errors import Refusal
from mlagents_transfer.networks.blueprint import Blueprint

FORMAT_VERSION = 1
FILE_NAME = "manifest.json"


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
    transfer: dict[str, Any]  # what resuming needs of the plan and of its method
    files: dict[str, str] = field(default_factory=dict)  # name: SHA-256
    model_error: float | None = None  # over several steps of held-out play

    def to_bytes(self) -> bytes:
        data = asdict(self)
        del data["blueprint"]
        flat = {"format_version": FORMAT_VERSION, **data, **self.blueprint.to_json()}
        return json.dumps(flat, indent=2).encode()

    @staticmethod
    def read(path: Path) -> "Manifest":
        try:
            data = json.loads(path.read_bytes())  # as bytes, so that an editor's BOM does no harm
            if data["format_version"] > FORMAT_VERSION:
                raise Refusal(
                    f"{path.parent} has format {data['format_version']}, and this release reads up to format "
                    f"{FORMAT_VERSION}. Upgrade mlagents-transfer."
                )
            plain = ("run_uuid", "behavior", "trainer_type", "step", "lesson", "score", "source", "transfer", "files")
            given = {key: data[key] for key in plain}
            return Manifest(blueprint=Blueprint.from_json(data), model_error=data.get("model_error"), **given)
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise damaged(path) from error


def damaged(file: Path) -> Refusal:
    return Refusal(
        f"{file} is damaged or missing. Restore it, or move the folder {file.parent.name} away to use the checkpoint "
        "before it."
    )
