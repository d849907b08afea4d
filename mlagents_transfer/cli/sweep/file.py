"""Reads a sweep file. docs/tools.md gives the format."""

import copy
import glob
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, dataclass, field, replace
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any

import yaml

from mlagents_transfer import converters
from mlagents_transfer.cli.learn import SHIPPED_CONFIGS, shipped_config
from mlagents_transfer.cli.sweep.ranges import Ranges, as_settings, ranges_in
from mlagents_transfer.errors import Refusal, did_you_mean
from mlagents_transfer.paths import find_path, tidied

DEFAULT_SEEDS, DEFAULT_TRIALS = 5, 20
MOST_SEEDS, HIGHEST_SEED = 1000, 2**31 - 1  # The seed travels to Unity in 32 bits.
_NAME = re.compile(r"\w[\w.+-]*")  # a variant's name must be a valid folder name on any system
_OWN_FLAGS = ("run-id", "seed", "results-dir", "base-port", "resume", "force", "initialize-from", "env", "env-args")


@dataclass(frozen=True)
class Job:
    """One training run: a variant with one seed."""

    variant: str
    seed: int
    config: dict[str, Any]
    env: str | None = None
    game: str | None = None
    sensors: str | None = None
    env_args: list[str] = field(default_factory=list)
    flags: list[str] = field(default_factory=list)
    after: str | None = None  # the run id of its source in this sweep
    source: str | None = None  # the folder of a source outside this sweep
    base_port: int | None = None

    @property
    def definition(self) -> dict[str, Any]:
        """What decides its result. Paths and ports are left out, so that the project can be moved."""
        return {key: value for key, value in asdict(self).items() if key not in ("env", "source", "base_port")}

    @property
    def run_id(self) -> str:
        return f"{self.variant}-seed{self.seed}"


def _words(value: Any) -> list[str]:
    if isinstance(value, Mapping) or (
        isinstance(value, list) and any(isinstance(each, (list, dict)) for each in value)
    ):
        raise ValueError("Write a list of words, such as [--no-graphics].")
    return [str(each) for each in value] if isinstance(value, list) else str(value).split()


def _flags(value: Any) -> list[str]:
    for flag in (words := _words(value)):
        if flag.partition("=")[0].removeprefix("--") in _OWN_FLAGS:
            raise ValueError(f"The sweep sets {flag.partition('=')[0]} itself. Remove it; docs/tools.md has the keys.")
    return words


def _block(value: Any) -> dict[str, Any]:
    if not isinstance(value, Mapping):
        raise ValueError("Write keys and values, as in a trainer's config.")
    return dict(value)


def _seeds(value: Any) -> list[int]:
    if isinstance(value, list) and value:
        if max(seeds := list(dict.fromkeys(map(converters.whole(0), value)))) > HIGHEST_SEED:
            raise ValueError(f"No seed may be above {HIGHEST_SEED}.")
        return seeds
    if (count := converters.whole(1)(value)) > MOST_SEEDS:
        raise ValueError(f"That is how many seeds to train, up to {MOST_SEEDS:,}. For that one seed, write [{count}].")
    return list(range(count))


_VARIANT_KEYS: dict[str, Callable[[Any], Any]] = {
    "config": lambda value: _block(value) if isinstance(value, Mapping) else converters.path(value),
    "settings": _block,
    "env": converters.path,
    "game": converters.path,
    "sensors": lambda value: ",".join(_words(value)),
    "env_args": _words,
    "flags": _flags,
    "initialize_from": converters.path,
}


_TOP_KEYS = {**_VARIANT_KEYS, "seeds": _seeds, "variants": _block, "tune": ranges_in, "trials": converters.whole(1)}


class SweepFile:
    """It has either `variants`, or `ranges` among which a search makes its own."""

    def __init__(self, path: Path, base_port: int | None = None) -> None:
        self._home, self._base_port = path.parent, base_port
        self._shared = top = _checked(_read_yaml(path), _TOP_KEYS, str(path))
        self.ranges: Ranges = top.pop("tune", {})
        self._variants = top.pop("variants", None)
        if self.ranges and self._variants:
            raise Refusal(f"{path} has both `variants` and `tune`. A search makes its own variants, so remove one.")
        if not (self.ranges or self._variants):
            raise Refusal(f"{path} has no `variants`, and nothing to `tune`. docs/tools.md shows how to write each.")
        if "trials" in top and not self.ranges:
            raise Refusal(f"{path} has `trials`, which is the budget of a search. Add `tune`, or remove it.")
        self.trials: int = top.pop("trials", DEFAULT_TRIALS)
        self._seeds = top.pop("seeds", range(1 if self.ranges else DEFAULT_SEEDS))

    @property
    def jobs(self) -> list[Job]:
        """They come seed by seed, so that a sweep stopped early covers every variant. Sources come first."""
        return self._jobs(self._variants or {"plain": None})

    def jobs_of(self, trial: str, values: Mapping[str, Any]) -> list[Job]:
        return self._jobs({trial: {"settings": as_settings(values)}})

    def _jobs(self, variants: Mapping[Any, Any]) -> list[Job]:
        top, resolved = self._shared, {}
        for name, own in variants.items():
            if not _NAME.fullmatch(str(name)):
                raise Refusal(f"A variant is called '{name}'. Use letters, digits, and - _ . + after the first.")
            own = _checked({} if own is None else own, _VARIANT_KEYS, f"The variant {name}")
            shared = {key: value for key, value in top.items() if not {key, *own} >= {"env", "game"}}
            resolved[str(name)] = {**shared, **own, "settings": [top.get("settings", {}), own.get("settings", {})]}
        sources = {name: {keys.get("initialize_from")} & {*resolved} for name, keys in resolved.items()}
        try:
            order = list(TopologicalSorter(sources).static_order())
        except CycleError as error:
            ring = ", ".join(error.args[1])
            raise Refusal(f"The variants start from each other: {ring}. Let one start afresh.") from None
        jobs = (_job(str(name), seed, resolved, self._home) for seed in self._seeds for name in order)
        return [replace(job, base_port=self._base_port) for job in jobs]


def _read_yaml(path: Path) -> Any:
    try:
        content = path.read_bytes()
        for first, second in _twins(yaml.compose(content, yaml.SafeLoader), set()):
            lines = f"{first.start_mark.line + 1} and {second.start_mark.line + 1}"
            raise Refusal(f"{path} has '{second.value}' twice, in lines {lines}. Rename or remove one.")
        return yaml.safe_load(content)
    except OSError as error:
        raise Refusal(f"{path} cannot be read ({error.strerror}). Name a .yaml file.") from None
    except yaml.YAMLError as error:
        advice = "Save it as UTF-8, indent with spaces, and write / for each \\ in a path."
        raise Refusal(f"{path} is not valid YAML: {' '.join(str(error).split())}. {advice}") from None


def _twins(node: Any, walked: set[int]) -> Iterator[tuple[Any, Any]]:
    """Yields duplicate keys, which YAML would silently drop. Case is ignored, as it is in Windows folder names."""
    if isinstance(node, yaml.MappingNode) and id(node) not in walked:
        walked.add(id(node))
        seen: dict[str, Any] = {}
        for key, value in node.value:
            if (first := seen.setdefault(str(key.value).lower(), key)) is not key:
                yield first, key
            yield from _twins(value, walked)


def _checked(block: Any, keys: Mapping[str, Callable[[Any], Any]], place: str) -> dict[str, Any]:
    if not isinstance(block, Mapping):
        raise Refusal(f"{place} must hold keys and values, as docs/tools.md shows.")
    clean = {}
    for key, value in block.items():
        if key not in keys:
            advice = (
                did_you_mean(str(key), keys) or f" It takes: {', '.join(keys)}. A trainer's keys go under settings."
            )
            raise Refusal(f"{place} has no key '{key}'.{advice}")
        try:
            clean.update({} if value is None else {key: keys[key](value)})
        except ValueError as advice:
            raise Refusal(f"{place} has `{key}: {value}`. {advice}") from None
    return clean


def _job(name: str, seed: int, variants: Mapping[str, dict[str, Any]], home: Path) -> Job:
    keys, start = variants[name], variants[name].get("initialize_from")
    config = _config(name, keys, home)
    if ("env" in keys or bool((config.get("env_settings") or {}).get("env_path"))) == ("game" in keys):
        raise Refusal(f"Give the variant {name} either `env`, a build, or `game`. A sweep cannot use the Editor.")
    given: dict[str, Any] = {key: keys[key] for key in ("game", "sensors", "env_args", "flags") if key in keys}
    if "env" in keys:  # ML-Agents also accepts a build's path without its extension
        beside = home / tidied(keys["env"])
        given["env"] = str(
            (beside if any(beside.parent.glob(f"{glob.escape(beside.name)}*")) else tidied(keys["env"])).resolve()
        )
    if start in variants:
        given["after"] = f"{start}-seed{seed}"
    elif start is not None:
        if (found := find_path(start, home, Path("results"))) is None or not found.is_dir():
            raise Refusal(
                f"The variant {name} starts from '{start}', which is no variant and no run's folder."
                f"{did_you_mean(start, variants)} For an .onnx file, set transfer_from under its settings."
            )
        given["source"] = str(found.resolve())
    return Job(name, seed, config, **given)


def _config(name: str, keys: Mapping[str, Any], home: Path) -> dict[str, Any]:
    config = keys.get("config")
    if config is None:
        raise Refusal(f"The variant {name} has no `config`. Name a file, or {' or '.join(SHIPPED_CONFIGS)} for ours.")
    if isinstance(config, str):
        file = find_path(config, home)
        if file is None and config not in SHIPPED_CONFIGS:
            raise Refusal(f"The config '{config}' does not exist.{did_you_mean(config, SHIPPED_CONFIGS)} Name a file.")
        config = _read_yaml(file) if file else shipped_config(config)
    if not isinstance(config, dict) or not isinstance(config.get("behaviors") or {}, dict):
        raise Refusal(f"The config of the variant {name} is none that mlagents-learn takes. Name another.")
    config = copy.deepcopy(config)
    for changes in keys["settings"]:
        named = config.get("behaviors") or {}
        config.update({"behaviors": {each: _merged(named[each], changes) for each in named}} if named else {})
        if "default_settings" in config or not named:
            config["default_settings"] = _merged(config.get("default_settings"), changes)
    return config


def _merged(settings: Any, changes: Mapping[str, Any]) -> dict[str, Any]:
    """Merges `changes` into `settings` recursively. A null removes its key."""
    merged = dict(settings) if isinstance(settings, Mapping) else {}
    for key, value in changes.items():
        merged[key] = _merged(merged.get(key), value) if isinstance(value, Mapping) else value
        if value is None:
            del merged[key]
    return merged
