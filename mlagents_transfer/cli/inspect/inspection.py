"""What a run, a model or a recording holds, as data."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mlagents_transfer.cli.inspect.history import Version, history
from mlagents_transfer.paths import find_path
from mlagents_transfer.scoring.score import Basis, Score
from mlagents_transfer.spec import Actions, AgentSpec, Sensor
from mlagents_transfer.storage import host_logs
from mlagents_transfer.storage.behavior_folder import BehaviorFolder
from mlagents_transfer.storage.checkpoint import Checkpoint
from mlagents_transfer.storage.demo_file import DemoFolder, Recording, demo_files
from mlagents_transfer.storage.locate import Source, behavior_of, behaviors_in, export_of, locate_all
from mlagents_transfer.storage.manifest import FILE_NAME
from mlagents_transfer.storage.onnx.contract import why_unity_refuses
from mlagents_transfer.storage.onnx.metadata import Metadata
from mlagents_transfer.storage.onnx.source import NoModel, OnnxSource
from mlagents_transfer.transfer.matching.teacher_sensors import GameSensors


@dataclass(frozen=True)
class UnityVerdict:
    model: str
    loads: bool
    problems: list[str]

    @staticmethod
    def on(model: Path, problems: list[str]) -> "UnityVerdict":
        return UnityVerdict(str(model), not problems, problems)


@dataclass(frozen=True)
class Part:
    weights: int
    loaded: bool


@dataclass(frozen=True)
class Best:
    model: str
    step: int
    score: float | None
    elo: float | None
    measured: dict[str, Any] | None  # the score of the file's own play, with its interval


@dataclass(frozen=True, kw_only=True)
class Behavior:
    behavior: str
    path: str
    lessons: dict[str, int]
    lesson_names: dict[str, str]  # for the parameters that have a curriculum
    trainer_type: str | None
    step: int | None
    score: float | None
    score_so_far: float | None = None  # where too few episodes had ended for a score
    elo: float | None
    best: Best | None = None
    sensors: tuple[Sensor, ...]
    actions: Actions
    teacher_sensors: tuple[Sensor, ...] = ()
    memory_size: int
    parts: dict[str, Part]
    source: dict[str, Any] | None
    unity: UnityVerdict
    metadata: Metadata | None = None  # what a model by itself says of itself


@dataclass(frozen=True)
class Inspection:
    behaviors: list[Behavior]
    recordings: list[Recording]
    versions: list[Version] = field(default_factory=list)  # of a folder of runs


def inspect(run_or_file: str | Path, *, results_dir: str | Path = "results") -> Inspection:
    """Takes whatever can be a source, or a .demo file, or a folder of those, or a folder of runs."""
    named, path = str(run_or_file), find_path(str(run_or_file))
    if (path or Path(named)).suffix == ".demo" or (path and any(path.glob("*.demo")) and not any(path.rglob("*.onnx"))):
        takes = DemoFolder(demo_files(named, label := f"'{named}'"), label)
        return Inspection([], list(takes.read_each(lambda file: file.header)))
    if path and path.is_dir() and not _is_run(path) and (versions := history(path)):
        return Inspection([], [], versions)
    return Inspection(list(map(_described, locate_all(named, Path(results_dir)))), [])


def _is_run(path: Path) -> bool:
    """Also says so of a behaviour's folder, and of a checkpoint's."""
    has_own_files = any((path / each).exists() for each in ("run_logs", host_logs.CONFIGURATION, FILE_NAME))
    return has_own_files or any(path.glob("*.onnx")) or any(path.glob("*.parts")) or bool(behaviors_in(path))


def _described(source: Source) -> Behavior:
    names = {name: each.name for name, each in host_logs.current_lessons(source).items() if each.is_in_curriculum}
    own = _of_checkpoint(source) if isinstance(source, Checkpoint) else _of_model(source)
    lessons = host_logs.lessons_reached(source)
    return Behavior(behavior=behavior_of(source), path=str(source.path), lessons=lessons, lesson_names=names, **own)


def _of_checkpoint(checkpoint: Checkpoint) -> dict[str, Any]:
    checkpoint.verify()
    manifest, parts = checkpoint.manifest, checkpoint.graph().parts
    spec, loaded = manifest.blueprint.spec, manifest.transfer.get("loaded", ())
    folder = BehaviorFolder(host_logs.run_folder(checkpoint) / manifest.behavior, manifest.behavior)
    best = folder.best(manifest.run_uuid)
    return {
        **{key: getattr(manifest, key) for key in ("trainer_type", "step", "score")},
        "score_so_far": _saved_score(checkpoint, Basis.STRETCH),
        "elo": _saved_score(checkpoint, Basis.ELO) or host_logs.elo(checkpoint, manifest.behavior),
        "best": best and _best(folder, best),
        "sensors": spec.sensors,
        "actions": spec.actions,
        "teacher_sensors": tuple(GameSensors.of_saved(manifest).teacher_sensors),
        "memory_size": manifest.blueprint.sizes.memory_size,
        "parts": {
            name: Part(sum(each.numel() for each in parts[name].parameters()), name in loaded)
            for name in manifest.blueprint.own_parts
        },
        "source": manifest.source and {**manifest.source, "method": manifest.transfer.get("method")},
        "unity": _export_verdict(export_of(checkpoint), spec),
    }


def _best(folder: BehaviorFolder, best: Checkpoint) -> Best:
    saved = best.manifest
    measured = saved.progress.get("measured")
    return Best(str(folder.best_export), saved.step, saved.score, _saved_score(best, Basis.ELO), measured)


def _saved_score(checkpoint: Checkpoint, basis: Basis) -> float | None:
    score = Score.from_json(checkpoint.manifest.progress.get("score"))
    return score.value if score and score.basis == basis else None


def _export_verdict(export: Path, spec: AgentSpec) -> UnityVerdict:
    if not export.is_file():
        return UnityVerdict.on(export, ["the file is missing (--resume writes it again)"])
    try:
        return UnityVerdict.on(export, why_unity_refuses(OnnxSource(export), spec))
    except NoModel as fault:
        return UnityVerdict.on(export, [fault.why])


def _of_model(model: OnnxSource) -> dict[str, Any]:
    (step, score), about = host_logs.step_and_score(model, behavior_of(model)), model.metadata
    earlier = None if about else host_logs.started_from(host_logs.run_folder(model))
    return {
        "metadata": about,
        "trainer_type": about.trainer_type if about else model.trainer_type,
        "step": about.step if about else step,
        "score": score,
        "elo": host_logs.elo(model, behavior_of(model)),
        "sensors": tuple(each.sensor for each in about.sensors) if about else model.spec.sensors,
        "actions": model.spec.actions,
        "memory_size": model.memory_size,
        "parts": {},
        "source": earlier and {"path": earlier},
        "unity": UnityVerdict.on(model.path, why_unity_refuses(model)),
    }
