"""The environment parameters with which a model is played: its run's, at the lesson that it had reached."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import cattr
from mlagents.trainers.settings import ConstantSettings, ParameterRandomizationSettings

from mlagents_transfer.errors import Refusal, did_you_mean
from mlagents_transfer.storage.checkpoint import Checkpoint
from mlagents_transfer.storage.host_logs import Lesson, current_lessons, lessons_reached
from mlagents_transfer.training.shipped.model import Model


@dataclass(frozen=True)
class Parameters:
    samplers: dict[str, ParameterRandomizationSettings]
    words: dict[str, str]
    warnings: list[str]


def parameters_for(model: Model, given: Mapping[str, float]) -> Parameters:
    source, samplers, words = model.source, {}, {}
    # A file's own record is of its step, and goes with it. One beside a checkpoint can also name its lessons.
    own = {
        name: Lesson("", each, False) for name, each in (model.metadata.parameters if model.metadata else {}).items()
    }
    lessons = own | current_lessons(source) if isinstance(source, Checkpoint) else own or current_lessons(source)
    for name, lesson in lessons.items():
        sampler = samplers[name] = cattr.structure(lesson.value, ParameterRandomizationSettings)
        value = f"{sampler.value:g}" if isinstance(sampler, ConstantSettings) else str(sampler)
        words[name] = value + f", from the lesson '{lesson.name}'" * lesson.is_in_curriculum
    for name, constant in given.items():
        if not math.isfinite(constant):
            raise Refusal(f"The parameter {name} is {constant}. Give a number.")
        samplers[name], words[name] = ConstantSettings(value=float(constant)), f"{constant:g}"
    warnings = [
        f"The run had the parameter {name}, but its configuration.yaml is missing, so the game's own default is "
        f"used. Give --parameter {name}=<value>."
        for name in lessons_reached(source)
        if name not in samplers
    ]
    for name in given.keys() - lessons.keys():
        if near := did_you_mean(name, lessons):
            warnings.append(f"The run had no parameter '{name}', and a game ignores one that it does not know.{near}")
    return Parameters(samplers, words, warnings)
