"""Which lesson a curriculum is in. It starts at the one that the source or a resumed checkpoint had reached."""

import contextlib
from dataclasses import replace
from pathlib import Path
from typing import Any

import cattr
from mlagents.trainers.settings import Lesson, RunOptions
from mlagents.trainers.stats import StatsPropertyType, StatsWriter
from mlagents.trainers.training_status import GlobalTrainingStatus, StatusType
from mlagents_envs.logging_util import get_logger

from mlagents_transfer.errors import Refusal
from mlagents_transfer.settings import TransferSettings
from mlagents_transfer.storage.behavior_folder import behavior_folders, has_saved
from mlagents_transfer.storage.checkpoint import Checkpoint
from mlagents_transfer.storage.host_logs import find_lesson, lesson_name, lessons_reached
from mlagents_transfer.storage.lineage import starting_point
from mlagents_transfer.storage.locate import NoSuchBehavior, Source
from mlagents_transfer.storage.manifest import Manifest
from mlagents_transfer.training.host.launch import named_source

logger = get_logger(__name__)

_words: list[str] = []
_names: dict[str, list[str]] = {}  # of each parameter's lessons, in today's config
_values: dict[str, list[Any]] = {}  # of the same lessons


def current_lessons() -> dict[str, int]:
    return {name: GlobalTrainingStatus.get_parameter_state(name, StatusType.LESSON_NUM) or 0 for name in _names}


def is_at_last_lesson() -> bool:
    return all(number >= len(_names[name]) - 1 for name, number in current_lessons().items())


def with_lesson_values(manifest: Manifest) -> Manifest:
    lessons = manifest.lesson.items()
    names = {name: _names[name][number] for name, number in lessons}
    return replace(manifest, lesson_names=names, parameters={name: _values[name][number] for name, number in lessons})


def todays_lessons(saved: Checkpoint) -> dict[str, int]:
    """Returns a checkpoint's lessons by their numbers in today's config."""
    lessons = saved.manifest.lesson
    return lessons | {name: find_lesson(saved, name, _names[name])[0] for name in lessons.keys() & _names.keys()}


def lesson_lines() -> list[str]:
    """Returns the lines about the curriculum that the transfer plan prints."""
    return list(_words)


class LessonCarrier(StatsWriter):
    """Carries the source's lesson over, though ML-Agents sends the first lesson's values before any trainer exists.

    The first lesson therefore holds the carried lesson's value, until the first trainer calls `add_property`.
    """

    def __init__(self, options: RunOptions) -> None:
        _words.clear()
        _names.clear()
        _values.clear()
        for parameter, settings in (options.environment_parameters or {}).items():
            _names[parameter] = [str(lesson.name) for lesson in settings.curriculum]
            _values[parameter] = [cattr.unstructure(lesson.value) for lesson in settings.curriculum]
        self._carried: dict[str, tuple[list[Lesson], int]] = {}
        checkpoints = options.checkpoint_settings
        if checkpoints.resume and has_saved(Path(checkpoints.write_path)):
            _resume_lessons(options)
        else:
            for parameter, settings in (options.environment_parameters or {}).items():
                GlobalTrainingStatus.set_parameter_state(parameter, StatusType.LESSON_NUM, 0)
                if number := _lesson_to_carry(options, parameter, settings.curriculum):
                    self._carried[parameter] = settings.curriculum, number
        self._swap_values()

    def _swap_values(self) -> None:
        for lessons, number in self._carried.values():
            lessons[0].value, lessons[number].value = lessons[number].value, lessons[0].value

    def add_property(self, category: str, property_type: StatsPropertyType, value: Any) -> None:
        self._swap_values()
        for parameter, (_, number) in self._carried.items():
            GlobalTrainingStatus.set_parameter_state(parameter, StatusType.LESSON_NUM, number)
        self._carried = {}

    def write_stats(self, category: str, values: Any, step: int) -> None:
        pass


def _resume_lessons(options: RunOptions) -> None:
    """Restores the lessons from checkpoints, since ML-Agents' own record may be missing or ahead of them."""
    saved: list[Checkpoint] = []
    for folder in behavior_folders(Path(options.checkpoint_settings.write_path)) if _names else ():
        with contextlib.suppress(Refusal):  # the trainer will say so
            saved += filter(None, [folder.newest()])
    for parameter, names in _names.items() if saved else ():
        had_it = [each for each in saved if parameter in each.manifest.lesson]
        furthest = max(had_it, key=lambda each: find_lesson(each, parameter, names), default=saved[0])
        number, words, is_guess = _going_on(furthest, parameter)
        GlobalTrainingStatus.set_parameter_state(parameter, StatusType.LESSON_NUM, number)
        if words:
            (logger.warning if is_guess else logger.info)(f"{words}.")


def _going_on(source: Source, parameter: str) -> tuple[int, str | None, bool]:
    """Returns the lesson to go on at, what there is to say of it, and whether it is a guess."""
    names = _names[parameter]
    if parameter not in lessons_reached(source):
        return 0, f"{parameter} is new" + f", so it starts at its first lesson, '{names[0]}'" * (len(names) > 1), False
    if len(names) == 1:
        return 0, None, False
    (number, is_guess), was = find_lesson(source, parameter, names), lesson_name(source, parameter)
    if not is_guess:
        return number, f"{parameter} goes on at the old run's lesson, '{was}'", False
    why = f"no one lesson is called '{was}', as the old run's was" if was else "the old run does not name its lesson"
    return number, f"{parameter} goes on at '{names[number]}', which is a guess by its number: {why}", True


def _lesson_to_carry(options: RunOptions, parameter: str, lessons: list[Lesson]) -> int:
    """Returns the lesson to start at, from the source of the behaviour whose progress ends the first lesson."""
    if len(lessons) < 2 or lessons[0].completion_criteria is None:
        return 0
    behavior = lessons[0].completion_criteria.behavior
    settings = options.behaviors.get(behavior) or options.default_settings
    if not (settings and isinstance(settings.hyperparameters, TransferSettings) and (named := named_source(settings))):
        return 0
    if isinstance(named, list):  # Which of them will be chosen is not known yet.
        return 0
    source = _source(named, behavior, Path(options.checkpoint_settings.results_dir))
    if source is None:
        return 0
    number, words, _ = _going_on(source, parameter)
    if number and not settings.hyperparameters.carry_lesson:
        _words.append(f"{parameter} starts at its first lesson, since carry_lesson is false")
        return 0
    _words.append(f"{words}{' (`carry_lesson: false` starts over)' * bool(number)}")
    return number


def _source(named: str, behavior: str, results: Path) -> Source | None:
    try:
        try:
            return starting_point(named, behavior, results)
        except NoSuchBehavior as absence:
            return absence.lone_source() if len(absence.others) == 1 else None
    except Refusal:  # the trainer will say so
        return None
