"""Reads the configuration and the status file that ML-Agents writes into a run's folder when the run ends."""

import contextlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from mlagents_transfer.errors import Refusal
from mlagents_transfer.paths import tidied
from mlagents_transfer.storage.behavior_folder import behavior_folders, run_above, without_role
from mlagents_transfer.storage.checkpoint import Checkpoint
from mlagents_transfer.storage.manifest import FILE_NAME, amend
from mlagents_transfer.storage.onnx.source import OnnxSource

CONFIGURATION = "configuration.yaml"
STOPPED = "stopped"  # in a behaviour's status: why stop_at_score or stop_after_plateau ended it
STATUS = "run_logs/training_status.json"
SOURCE_NOTE = "run_logs/source.json"  # written by this plugin, not by ML-Agents
TRANSCRIPT = "run_logs/transfer.log"  # and so is this
_UNREADABLE = (OSError, ValueError, yaml.YAMLError, LookupError, TypeError, AttributeError)


class Lesson(NamedTuple):
    name: str
    value: Any  # a sampler as a config gives it, with its numbers as text
    is_in_curriculum: bool


def trainer_type(behavior_folder: Path) -> str | None:
    try:
        return _settings(behavior_folder.parent, behavior_folder.name)["trainer_type"]
    except _UNREADABLE:
        return None


def lessons_reached(source: Checkpoint | OnnxSource) -> dict[str, int]:
    """Returns the curriculum lesson that the source reached for each environment parameter."""
    if isinstance(source, Checkpoint):
        return source.manifest.lesson
    try:
        saved = _status(run_folder(source))
        return {name: int(status["lesson_num"]) for name, status in saved.items() if "lesson_num" in status}
    except _UNREADABLE:
        return {}


def step_and_score(source: OnnxSource, behavior: str) -> tuple[int | None, float | None]:
    """Returns the step and mean reward that ML-Agents logged for an export. Either is None if it is unknown."""
    try:
        status = _status(run_folder(source))[behavior]
        named = {tidied(each["file_path"]).name: each for each in [*status["checkpoints"], status["final_checkpoint"]]}
        found = named[source.path.name]
        return int(found["steps"]), None if found["reward"] is None else float(found["reward"])
    except _UNREADABLE:  # a killed run's last exports are not listed
        step = source.path.stem.removeprefix(f"{source.path.parent.name}-")
        return int(step) if step.isdecimal() and step != source.path.stem else None, None


def started_from(run: Path) -> str | None:
    """Returns the run's --initialize-from. ML-Agents' own record of it is lost with a resume."""
    with contextlib.suppress(*_UNREADABLE):
        return json.loads((run / SOURCE_NOTE).read_bytes())["initialize_from"]
    try:
        named = _configuration(run)["checkpoint_settings"]["initialize_from"]
        return None if named == "null" else named
    except _UNREADABLE:
        return None


def has_finished(run: Path) -> bool:
    """Whether each behaviour reached max_steps or stopped itself. mlagents-learn exits with 0 also after Ctrl-C."""
    try:
        saved, status = _configuration(run), _status(run)
        steps = {name: each["final_checkpoint"]["steps"] for name, each in status.items() if "final_checkpoint" in each}
        wanted = {name: (saved["behaviors"].get(name) or saved["default_settings"])["max_steps"] for name in steps}
        return bool(steps) and all(steps[name] >= int(wanted[name]) or STOPPED in status[name] for name in steps)
    except _UNREADABLE:
        return False


def engine_settings(source: Checkpoint | OnnxSource) -> dict[str, Any]:
    """Returns the engine settings that the source was trained with, such as time_scale."""
    try:
        return dict(_configuration(run_folder(source))["engine_settings"])
    except _UNREADABLE:
        return {}


def channels_last(source: Checkpoint | OnnxSource, behavior: str) -> bool | None:
    """Returns the `channels_last` hyperparameter from the source's saved configuration, if it is set."""
    try:
        return {"true": True, "false": False}[
            _settings(run_folder(source), behavior)["hyperparameters"]["channels_last"]
        ]
    except _UNREADABLE:
        return None


def lesson_name(source: Checkpoint | OnnxSource, parameter: str) -> str | None:
    """Returns the name of the lesson that the source had reached, if that is known."""
    if isinstance(source, Checkpoint) and parameter in source.manifest.lesson_names:
        return source.manifest.lesson_names[parameter]
    try:
        curriculum = _configuration(run_folder(source))["environment_parameters"][parameter]["curriculum"]
        return curriculum[lessons_reached(source)[parameter]]["name"]
    except _UNREADABLE:
        return None


def find_lesson(source: Checkpoint | OnnxSource, parameter: str, names: Sequence[str]) -> tuple[int, bool]:
    """Returns the place of the source's lesson among these `names`, and whether it had to be guessed by its number."""
    name, number = lesson_name(source, parameter), min(lessons_reached(source).get(parameter, 0), len(names) - 1)
    if names[number] == name:
        return number, False
    return (names.index(name), False) if names.count(name) == 1 else (number, True)


def note_lesson_names(run: Path) -> None:
    """Writes the names into checkpoints that have only numbers, while the run's configuration still gives them."""
    for folder in behavior_folders(run):
        for path in [*folder.checkpoints().values(), folder.best_parts]:
            with contextlib.suppress(Refusal):
                manifest = (checkpoint := Checkpoint(path)).manifest
                names = {each: name for each in manifest.lesson if (name := lesson_name(checkpoint, each))}
                if names != manifest.lesson_names:
                    amend(path / FILE_NAME, lesson_names=names)


def current_lessons(source: Checkpoint | OnnxSource) -> dict[str, Lesson]:
    """Returns each environment parameter of the source's run, in the lesson that the source had reached."""
    try:
        saved, lessons = _configuration(run_folder(source))["environment_parameters"], {}
        for name, curriculum in ((name, each["curriculum"]) for name, each in saved.items()):
            lesson = curriculum[find_lesson(source, name, [each["name"] for each in curriculum])[0]]
            lessons[name] = Lesson(lesson["name"], lesson["value"], len(curriculum) > 1)
        return lessons
    except _UNREADABLE:
        return {}


def elo(source: Checkpoint | OnnxSource, behavior: str) -> float | None:
    """Returns the self-play rating that ML-Agents logged at the run's end."""
    try:
        return float(_status(run_folder(source))[behavior]["elo"])
    except _UNREADABLE:
        return None


def source_elo(source: Checkpoint | OnnxSource, behavior: str) -> float | None:
    """Returns a checkpoint's own rating if it has one, and else the one with which the source's run ended."""
    if isinstance(source, Checkpoint):
        behavior, score = source.manifest.behavior, source.manifest.progress.get("score")
        if score and score["basis"] == "ELO":
            return score["value"]
    return elo(source, behavior)


def config_of(run: Path, behavior: str) -> dict[str, Any]:
    """Returns a behaviour's settings and the environment parameters, with all values as text."""
    try:
        return {**_settings(run, behavior), "environment_parameters": _configuration(run)["environment_parameters"]}
    except _UNREADABLE:
        return {}


def _settings(run: Path, behavior: str) -> Any:
    saved = _configuration(run)
    return saved["behaviors"].get(behavior) or saved["default_settings"]


def _status(run: Path) -> Any:
    return json.loads((run / STATUS).read_bytes())


def _configuration(run: Path) -> Any:
    return yaml.load((run / CONFIGURATION).read_bytes(), yaml.BaseLoader)


def run_folder(source: Checkpoint | OnnxSource) -> Path:
    """Returns the run's folder. The newest and the best model lie beside the behaviour's folder, others in it."""
    folder = source.path.parent
    if isinstance(source, Checkpoint):
        behavior, beside = source.manifest.behavior, source.path.with_name(without_role(source.path.stem))
        return run_above(folder if beside.name == source.path.stem else beside, behavior)
    return folder.parent if source.path.stem.rpartition("-")[0] == folder.name else folder
