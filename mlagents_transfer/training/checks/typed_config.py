"""Re-reads the config file to catch what ML-Agents misses: misspelt keys, and "false" in quotes."""

from collections.abc import Iterator, Mapping
from typing import Any

import attr
from mlagents.trainers.cli_utils import StoreConfigFile, load_config
from mlagents.trainers.settings import RewardSignalType, RunOptions, TrainerSettings, deep_update_dict

from mlagents_transfer.converters import flag
from mlagents_transfer.errors import Faults, did_you_mean
from mlagents_transfer.training.configuration import check_host_settings

_NOT_WALKED = "hyperparameters", "framework"  # We validate the first elsewhere; ML-Agents warns about the second.


def config_file() -> str | None:
    return getattr(StoreConfigFile, "trainer_config_path", None)


def read_config() -> dict[str, Any]:
    return (load_config(file) if (file := config_file()) else None) or {}


def entries(typed: Any) -> Iterator[tuple[str, Any]]:
    """Yields every key with its value, at any depth."""
    if isinstance(typed, Mapping):
        for key, value in typed.items():
            yield str(key), value
            yield from entries(value)
    elif isinstance(typed, list):
        for value in typed:
            yield from entries(value)


def check(behavior: str, settings: TrainerSettings, options: RunOptions, config: Mapping[str, Any]) -> None:
    """Fixes quoted booleans in place, and refuses the keys that ML-Agents ignored or whose values are out of range."""
    faults = Faults()
    for fault in _mended(behavior, settings, options, config):
        faults.add(fault)
    with faults.gathered():
        check_host_settings(settings)
    faults.refuse()


def _mended(behavior: str, settings: TrainerSettings, options: RunOptions, config: Mapping[str, Any]) -> Iterator[str]:
    named = {str(name): each for name, each in (config.get("behaviors") or {}).items()}
    typed: dict[str, Any] = {}
    for layer in (config.get("default_settings"), named.get(behavior)):
        deep_update_dict(typed, _plain(layer or {}))
    was_even = settings.even_checkpoints
    yield from _walk(
        settings, {key: value for key, value in typed.items() if key not in _NOT_WALKED}, behavior, settings
    )
    if was_even and not settings.even_checkpoints:
        settings.checkpoint_interval = int(typed.get("checkpoint_interval", TrainerSettings().checkpoint_interval))
    for name, parameter in (config.get("environment_parameters") or {}).items():
        lessons = parameter.get("curriculum", ()) if isinstance(parameter, Mapping) else ()
        for lesson, as_read in zip(lessons, options.environment_parameters[name].curriculum):
            yield from _walk(
                as_read.completion_criteria, lesson.get("completion_criteria"), "completion_criteria", settings
            )


def _plain(typed: Any) -> Any:
    """Returns a copy in which no two keys share a mapping, as they do after a YAML alias."""
    return {key: _plain(value) for key, value in typed.items()} if isinstance(typed, Mapping) else typed


def _walk(as_read: Any, typed: Any, place: str, whole: TrainerSettings) -> Iterator[str]:
    if not isinstance(typed, Mapping) or as_read is None:
        return
    for key, value in typed.items():
        if place == "reward_signals":
            yield from _walk(as_read[RewardSignalType(key)], value, key, whole)
        elif key not in (known := attr.fields_dict(type(as_read))):
            yield f"`{place}` has no key '{key}'.{_advice(str(key), known, whole)}"
        elif known[key].type is bool and isinstance(value, str):
            try:
                setattr(as_read, key, flag(value))
            except ValueError as advice:
                yield f"The config has `{key}: {value!r}`. {advice}"
        else:
            yield from _walk(getattr(as_read, key), value, key, whole)


def _advice(key: str, known: Mapping[str, Any], whole: TrainerSettings) -> str:
    homes = {
        "under `hyperparameters:`": type(whole.hyperparameters),
        "beside trainer_type": TrainerSettings,
        "under `network_settings:`": type(whole.network_settings),
        "under `memory:`": whole.network_settings.MemorySettings,
    }
    home = next((place for place, owner in homes.items() if key in attr.fields_dict(owner)), None)
    return f" Move it {home}." if home else did_you_mean(key, known) or f" It takes: {', '.join(known)}."
