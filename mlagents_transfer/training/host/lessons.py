"""Which lesson a curriculum is in. It starts at the one that the source or a resumed checkpoint had reached."""

import contextlib
from pathlib import Path
from typing import Any

from mlagents.trainers.settings import Lesson, RunOptions
from mlagents.trainers.stats import StatsPropertyType, StatsWriter
from mlagents.trainers.training_status import GlobalTrainingStatus, StatusType

from mlagents_transfer.errors import Refusal
from mlagents_transfer.settings import TransferSettings
from mlagents_transfer.storage.behavior_folder import behavior_folders, has_saved
from mlagents_transfer.storage.host_logs import lesson_names, lessons_reached
from mlagents_transfer.storage.locate import NoSuchBehavior, Source, locate_source
from mlagents_transfer.training.host.launch import named_source

_words: list[str] = []
_last_lessons: dict[str, int] = {}


def current_lessons() -> dict[str, int]:
    key = StatusType.LESSON_NUM.value
    return {name: each[key] for name, each in list(GlobalTrainingStatus.saved_state.items()) if key in each}


def is_at_last_lesson() -> bool:
    return all(number >= _last_lessons.get(name, 0) for name, number in current_lessons().items())


def lesson_lines() -> list[str]:
    """Returns the lines about the curriculum that the transfer plan prints."""
    return list(_words)


class LessonCarrier(StatsWriter):
    """Carries the source's lesson over, though ML-Agents sends the first lesson's values before any trainer exists.

    The first lesson therefore holds the carried lesson's value, until the first trainer calls `add_property`.
    """

    def __init__(self, options: RunOptions) -> None:
        _words.clear()
        _last_lessons.clear()
        _last_lessons.update(
            {name: len(each.curriculum) - 1 for name, each in (options.environment_parameters or {}).items()}
        )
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
    reached: dict[str, int] = {}
    for folder in (
        behavior_folders(Path(options.checkpoint_settings.write_path)) if options.environment_parameters else ()
    ):
        with contextlib.suppress(Refusal):  # the trainer will say so
            if checkpoint := folder.newest():
                reached |= {name: max(at, reached.get(name, 0)) for name, at in checkpoint.manifest.lesson.items()}
    for name in reached.keys() & (options.environment_parameters or {}).keys():
        last = len(options.environment_parameters[name].curriculum) - 1
        GlobalTrainingStatus.set_parameter_state(name, StatusType.LESSON_NUM, min(reached[name], last))


def _lesson_to_carry(options: RunOptions, parameter: str, lessons: list[Lesson]) -> int:
    """Returns the lesson to start at, from the source of the behaviour whose progress ends the first lesson."""
    if len(lessons) < 2 or lessons[0].completion_criteria is None:
        return 0
    behavior = lessons[0].completion_criteria.behavior
    settings = options.behaviors.get(behavior) or options.default_settings
    if not (settings and isinstance(settings.hyperparameters, TransferSettings) and (named := named_source(settings))):
        return 0
    source = _source(named, behavior, Path(options.checkpoint_settings.results_dir))
    if source is None or not (reached := lessons_reached(source).get(parameter)):
        return 0
    if not settings.hyperparameters.carry_lesson:
        _words.append(f"{parameter} starts at its first lesson, since carry_lesson is false")
        return 0
    # The lesson is matched by name, since lessons may have been inserted after the source was trained.
    old_name, names = lesson_names(source, parameter)[reached:][:1], [lesson.name for lesson in lessons]
    number = names.index(old_name[0]) if old_name and names.count(old_name[0]) == 1 else min(reached, len(names) - 1)
    _words.append(f"{parameter} goes on at the old run's lesson, '{names[number]}' (`carry_lesson: false` starts over)")
    return number


def _source(named: str, behavior: str, results: Path) -> Source | None:
    try:
        try:
            return locate_source(named, behavior, results)
        except NoSuchBehavior as absence:
            return absence.lone_source() if len(absence.others) == 1 else None
    except Refusal:  # the trainer will say so
        return None
