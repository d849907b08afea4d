"""Rewords the user errors that ML-Agents raises before our code can check for them, and hides their tracebacks."""

import contextlib
import errno
import glob
import json
import re
import sys
import traceback
from collections.abc import Callable, Mapping
from enum import Enum
from pathlib import Path
from types import TracebackType
from typing import Any

import attr
import yaml
from mlagents.trainers import settings as host_settings
from mlagents.trainers.cli_utils import load_config
from mlagents.trainers.exception import TrainerConfigError, TrainerError, UnityTrainerException
from mlagents.trainers.settings import NetworkSettings, RunOptions, TrainerSettings
from mlagents_envs.exception import UnityException, UnityTimeOutException

from mlagents_transfer.errors import Faults, did_you_mean
from mlagents_transfer.storage.behavior_folder import run_above
from mlagents_transfer.storage.locate import NoSuchBehavior, locate_source
from mlagents_transfer.storage.stock_run import HOST_MARKER
from mlagents_transfer.training.checks.config_layout import wrong_layout
from mlagents_transfer.training.checks.typed_config import config_file, entries, read_config

_SAVED = "What was learnt is saved: go on with --resume."


def reword(error: BaseException | None, settings_classes: Mapping[str, type]) -> str | None:
    """Returns a better message for an error about one of our keys or about the source run, and otherwise None."""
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
        if takers and owner in ("PPOSettings", "SACSettings", "POCASettings") and "default_settings" in read_config():
            return f"A stock trainer has no key '{key}'. Move it from default_settings to the behaviours that use ours."
        misplaced = owner == TrainerSettings.__name__ and takers
        return f"The key '{key}' belongs under `hyperparameters:`. Move it there." if misplaced else None
    if takers:
        advice = f" It is a key of {takers[0]}: remove it, or set `trainer_type: {takers[0]}`."
    elif key in attr.fields_dict(NetworkSettings):
        advice = " Move it under `network_settings:`."
    elif key in attr.fields_dict(TrainerSettings):
        advice = " Move it out of `hyperparameters:`, beside trainer_type."
    else:
        advice = did_you_mean(key, keys[trainer]) or " Remove it; docs/reference.md lists every key."
    return f"{trainer} has no hyperparameter '{key}'.{advice}"


def _missing_source(error: str) -> str:
    """Explains a failed --initialize-from, which needs a run folder with a checkpoint.pt for each named behaviour."""
    usual = f"{error} Check the run id after --initialize-from, and that the run has this behaviour."
    named = re.match(r"Could not initialize from (.+?)\. (?:Make sure|file does not)", error)
    if named is None or not _names_one_of(["_transfer"]):
        return usual
    path, behaviors = Path(named[1]), [str(each) for each in read_config().get("behaviors") or ()]
    owner = next((each for each in behaviors if path.match(f"{glob.escape(each)}/{HOST_MARKER}")), None)
    source = run_above(path.parent, owner) if owner else path
    if not source.exists():
        return usual
    faults, behaviors = Faults(), behaviors or [""]
    for behavior in behaviors:
        with faults.gathered():
            locate_source(str(source), behavior, source.parent)
    lacks_one = any(isinstance(each, NoSuchBehavior) for each in faults.found)  # Its message has the advice below.
    if len(faults.found) < len(behaviors) and not lacks_one:
        faults.add(
            f"ML-Agents' --initialize-from takes only a run with a {HOST_MARKER} for each behaviour in the config, and "
            f"{source} is none. Our trainers need no such file: put `transfer_from: {source.as_posix()}` under each "
            "behaviour's hyperparameters, and run without --initialize-from."
        )
    return "\n".join(map(str, faults.found))


def explain(error: BaseException, trainers: list[str]) -> str | None:
    """Returns a message for a user's mistake, or None. Most cases need a config that names one of our `trainers`."""
    text, frames = str(error), {frame.name for frame in traceback.extract_tb(error.__traceback__)}
    if unknown := re.match(r"(?:Invalid|Settings for) trainer type (\S+)", text):
        near = did_you_mean(unknown[1], trainers)
        return f"There is no trainer_type '{unknown[1]}'.{near}" if "tr" in unknown[1].lower() and near else None
    if "from_argparse" in frames and (fault := wrong_layout(_typed())):
        return f"{config_file()} {fault}"
    if text.startswith("Config file could not be found"):
        return f"{text} Check its name, and the folder that this command runs in."
    if not _names_one_of(trainers):
        return None
    if "parse_command_line" in frames:
        return unreadable_config(error)
    if "load_state" in frames and isinstance(error, (json.JSONDecodeError, UnicodeError, TrainerError, TypeError)):
        return "The run's run_logs/training_status.json is damaged. Delete it: the checkpoints hold the lessons too."
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EFBIG):
        return "The disk is full. Free some space, and go on from the last checkpoint with --resume."
    if isinstance(error, MemoryError) or re.search(r"CUDA out of memory|DefaultCPUAllocator", text):
        advice = "Close other programs, or lower batch_size and buffer_size."
        return (
            f"The run ran out of memory ({text.partition('. ')[0] or 'no size is known'}). {advice} Then use --resume."
        )
    if re.match(r"The (observations|rewards|group_rewards) provided had (NaN|Infinite) values", text):
        return f"{text} ML-Agents stops at these before any trainer sees them. Mend the game. {_SAVED}"
    if missing := re.match(r"The behavior name (.*) has not been specified", text):
        return text + did_you_mean(missing[1], map(str, read_config().get("behaviors") or ()))
    if isinstance(error, UnityTimeOutException):
        return f"{text.rstrip()}\nFor an Editor that is paused or slow, raise --timeout-wait."
    return text if isinstance(error, (UnityException, TrainerError, TrainerConfigError)) else None


def _names_one_of(trainers: list[str]) -> bool:
    try:
        content = Path(config_file() or "").read_bytes().replace(b"\0", b"")  # Dropping NULs makes UTF-16 match too.
    except OSError:
        return False
    return any(name.encode() in content for name in trainers)


def _typed() -> Any:
    """Returns the config as loaded. Unlike `read_config`, it returns None for an empty file."""
    try:
        return load_config(config_file())
    except (TrainerConfigError, yaml.YAMLError):  # This is the error being explained, so it is not raised again.
        return {}


def unreadable_config(error: BaseException, typed: Callable[[], Any] = read_config) -> str:
    text, cause = str(error), error.__cause__ or error
    if "\u00ef\u00bb\u00bf" in f"{text}{cause}":
        return "The config starts with a BOM, which ML-Agents cannot read here. Save it as UTF-8 without one."
    if isinstance(cause, yaml.YAMLError):
        advice = "Write / for each \\ in a path." if "escape" in str(cause) else "Indent with spaces, and never a tab."
        return f"The config is not valid YAML: {' '.join(str(cause).split())}. {advice}"
    if key := re.match(r"The option (.*) was specified in your YAML file(?: for (\w+))?,", text):
        owner = getattr(host_settings, key[2] or RunOptions.__name__, None)
        return text + (did_you_mean(key[1], attr.fields_dict(owner)) if owner else "")
    if choice := re.match(r"'?(.*?)'? is not a valid (\w+)$", text):
        kind = getattr(host_settings, choice[2], None)
        choices = [each.value for each in kind] if isinstance(kind, type) and issubclass(kind, Enum) else []
        listed = f" Write one of: {', '.join(choices)}." if choices else ""
        return f"The config has '{choice[1]}', which is no {choice[2]}.{did_you_mean(choice[1], choices)}{listed}"
    if number := re.match(r"(?:invalid literal for int|could not convert string).*: '(.*)'$", text):
        keys = [key for key, value in entries(typed()) if value == number[1] and key != "max_steps"]
        return f"The config has `{(keys or ['max_steps'])[0]}: {number[1]}`. Write the number out, as in 50000 or 0.5."
    if needed := re.search(r"missing \d+ required .*: '(\w+)'", text):
        return f"The config lacks `{needed[1]}`. Add it."
    return text if isinstance(error, TrainerConfigError) else f"ML-Agents cannot read the config: {text}"


def _free_run_id(frames: TracebackType | None) -> None:
    """ML-Agents makes a run's folder before it looks for each behaviour's source, and no plugin is called between."""
    by_name = {frame.f_code.co_name: frame for frame, _ in traceback.walk_tb(frames)}
    if "setup_init_path" in by_name and "run_training" in by_name:
        checkpoints = by_name["run_training"].f_locals["options"].checkpoint_settings
        with contextlib.suppress(OSError):  # Only empty folders are removed.
            Path(checkpoints.run_logs_dir).rmdir()
            Path(checkpoints.write_path).rmdir()


def install(settings_classes: Mapping[str, type]) -> None:
    """Changes how an uncaught error is printed. ML-Agents still raises it, and the exit status stays 1."""
    previous = sys.excepthook

    def report(kind: type[BaseException], error: BaseException, frames: TracebackType | None) -> None:
        _free_run_id(frames)
        message = reword(error, settings_classes) or explain(error, list(settings_classes))
        if message is None or "--debug" in sys.argv:
            previous(kind, error, frames)
        if message is not None:
            print(f"[ERROR] {message}", file=sys.stderr)

    sys.excepthook = report
