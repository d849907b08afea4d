"""The runs in a folder of results, as a tree of each behaviour's versions."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mlagents_transfer.errors import Refusal
from mlagents_transfer.spec import Actions, Sensor
from mlagents_transfer.storage import host_logs
from mlagents_transfer.storage.checkpoint import Checkpoint
from mlagents_transfer.storage.lineage import Results
from mlagents_transfer.storage.locate import behaviors_in
from mlagents_transfer.training.shipped.model import Model, load_model

# These say where a run came from, or were drawn by ML-Agents.
_UNTOLD = ("init_path", "transfer_from", "seed")


@dataclass(frozen=True, kw_only=True)
class Version:
    run: str
    behavior: str
    steps: int | None = None  # that the run has trained for
    model: str | None = None  # the file to ship
    score: dict[str, Any] | None = None  # of that file's own play, with its interval
    training_score: float | None = None  # at about its step
    agent_changes: list[str] = field(default_factory=list)  # since the version before it
    config_changes: list[str] = field(default_factory=list)
    fault: str | None = None  # why it cannot be read
    later: list["Version"] = field(default_factory=list)


def history(folder: Path) -> list[Version]:
    """Returns the first version of each line. A run whose source is no longer in the folder begins one."""
    results = Results(folder)
    keys = [(run, behavior) for run in results.runs for behavior in behaviors_in(run)]
    parents = {key: results.source_of(*key) for key in keys}
    waiting = set(keys)

    def grown(key: tuple[Path, str], before: tuple[Model, Path] | None) -> Version:
        waiting.remove(key)
        run, behavior = key
        try:
            model = load_model(run / behavior if (run / behavior).is_dir() else run, behavior)
        except Refusal as refusal:
            version, before = Version(run=run.name, behavior=behavior, fault=str(refusal)), None
        else:
            version, before = _version(run, behavior, model, before), (model, run)
        version.later.extend(grown(each, before) for each in keys if parents[each] == key and each in waiting)
        return version

    firsts = sorted(keys, key=lambda key: parents[key] in waiting)  # After --force, a line may lead back to itself.
    return [grown(key, None) for key in firsts if key in waiting]


def _version(run: Path, behavior: str, model: Model, before: tuple[Model, Path] | None) -> Version:
    source, agent, config = model.source, [], []
    if before is not None:
        agent = list(_agent_changes(before[0], model))
        config = _config_changes(host_logs.config_of(before[1], before[0].behavior), host_logs.config_of(run, behavior))
    is_ours = isinstance(source, Checkpoint)
    return Version(
        run=run.name,
        behavior=behavior,
        steps=max(model.folder.checkpoints(), default=model.step) if is_ours else model.step,
        model=str(model.path),
        score=model.metadata.score if model.metadata else None,
        training_score=(
            source.manifest.score if isinstance(source, Checkpoint) else host_logs.step_and_score(source, behavior)[1]
        ),
        agent_changes=agent,
        config_changes=config,
    )


def _agent_changes(old: Model, new: Model) -> Iterator[str]:
    if old.behavior != new.behavior:
        yield f"it was called {old.behavior}"
    are_named = old.source_sensors and new.source_sensors
    yield from _sensor_changes(*(each.source_sensors if are_named else each.sensors for each in (old, new)))
    maps = new.metadata.maps if new.metadata else {}
    yield from _action_changes(old.actions, new.actions, bool(maps.get("action_map")))


def _sensor_changes(old: tuple[Sensor, ...], new: tuple[Sensor, ...]) -> Iterator[str]:
    gone = {each.name: each for each in old if each not in new}
    for sensor in (each for each in new if each not in old):
        yield f"{was} became {sensor}" if (was := gone.pop(sensor.name, None)) else f"{sensor} is new"
    yield from (f"{each} is gone" for each in gone.values())


def _action_changes(old: Actions, new: Actions, is_mapped: bool) -> Iterator[str]:
    if old != new:
        yield f"its actions were {old}, and are {new}"
    elif is_mapped:
        yield "its actions are in another order"


def _config_changes(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    """A key that only one run has belongs to its trainer or its release, unless its section was switched on or off."""
    was, now = dict(_flat(old)), dict(_flat(new))
    changes = [f"{key}: {was[key]} to {value}" for key, value in now.items() if was.get(key, value) != value]
    for side, other, fate in [(now, was, "is new"), (was, now, "is gone")] if was and now else ():
        sections = (".".join(key.split(".")[:2]) for key in side if key not in other)
        changes += [
            f"{section} {fate}"
            for section in dict.fromkeys(sections)
            if not section.startswith("hyperparameters.") and not any(key.startswith(section) for key in other)
        ]
    return changes


def _flat(config: Any, key: str = "") -> Iterator[tuple[str, str]]:
    if not isinstance(config, (Mapping, list)):
        yield key, str(config)
        return
    for name, value in config.items() if isinstance(config, Mapping) else enumerate(config):
        if name not in _UNTOLD:
            yield from _flat(value, f"{key}.{name}".lstrip("."))
