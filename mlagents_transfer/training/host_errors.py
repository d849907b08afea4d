"""Rewords the mistakes that the host finds before any of our code can, and drops their tracebacks."""

import re
import sys
from collections.abc import Mapping
from pathlib import Path
from types import TracebackType

import attr
from mlagents.trainers.exception import TrainerConfigError, UnityTrainerException
from mlagents.trainers.settings import NetworkSettings, TrainerSettings

from mlagents_transfer.errors import Refusal, did_you_mean
from mlagents_transfer.storage.locate import NoSuchBehavior, locate_source


def reword(error: BaseException | None, settings_classes: Mapping[str, type]) -> str | None:
    """None for an error that is not about one of our keys, or about a source."""
    if isinstance(error, UnityTrainerException) and str(error).startswith("Could not initialize from"):
        return _missing_source(str(error))
    unknown = re.match(r"The option (.*) was specified in your YAML file for (\w+),", str(error))
    if not (isinstance(error, TrainerConfigError) and unknown):
        return None
    key, owner = unknown.groups()
    keys = {name: attr.fields_dict(settings) for name, settings in settings_classes.items()}
    takers = [name for name in keys if key in keys[name]]
    trainer = next((name for name, settings in settings_classes.items() if settings.__name__ == owner), None)
    if trainer is None:
        misplaced = owner == TrainerSettings.__name__ and takers
        return f"The key '{key}' belongs under `hyperparameters:`. Move it there." if misplaced else None
    if takers:
        advice = f" It is a key of {takers[0]}: remove it, or set `trainer_type: {takers[0]}`."
    elif key in attr.fields_dict(NetworkSettings):
        advice = " Move it under `network_settings:`."
    elif key in attr.fields_dict(TrainerSettings):
        advice = " Move it out of `hyperparameters:`, beside trainer_type."
    else:
        advice = did_you_mean(key, keys[trainer]) or " Remove it; docs/settings.md lists every key."
    return f"{trainer} has no hyperparameter '{key}'.{advice}"


def _missing_source(error: str) -> str:
    if named := re.match(r"Could not initialize from (.+\.pt)\. file does not", error):
        folder = Path(named[1]).parent
        try:
            locate_source(str(folder.parent), folder.name, folder.parent)
        except NoSuchBehavior as absence:
            return str(absence)
        except Refusal:
            pass
    return f"{error} Check the run id after --initialize-from, and that the run has this behaviour."


def install(settings_classes: Mapping[str, type]) -> None:
    """Only the report of an uncaught error changes. The host raises as before, and the exit status stays 1."""
    previous = sys.excepthook

    def report(kind: type[BaseException], error: BaseException, traceback: TracebackType | None) -> None:
        message = reword(error, settings_classes)
        if message is None:
            previous(kind, error, traceback)
        else:
            print(f"[ERROR] {message}", file=sys.stderr)

    sys.excepthook = report
