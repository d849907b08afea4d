"""Holds the config's `entity_branches` against the agent that the game sends."""

from collections.abc import Mapping
from dataclasses import replace

from mlagents_envs.logging_util import get_logger

from mlagents_transfer.errors import Refusal, did_you_mean
from mlagents_transfer.spec import Actions, AgentSpec, EntityBranch, labels

logger = get_logger(__name__)


def with_entity_branches(spec: AgentSpec, stated: Mapping[int, str] | None) -> Actions:
    """`stated` gives a sensor's name for each branch that chooses among its rows."""
    lists, sizes, found = _buffer_sensors(spec), spec.actions.branches, []
    for branch, name in sorted((stated or {}).items()):
        entry = f"The config has `entity_branches: {{{branch}: {name}}}`, but"
        if branch >= len(sizes):
            raise Refusal(f"{entry} the agent's actions are {spec.actions}. Name one of its branches, counted from 0.")
        if name not in lists:
            fix = f"Name one of these: {', '.join(lists)}." if lists else "Give it one, or remove the key."
            raise Refusal(f"{entry} the agent reads no Buffer Sensor of that name.{did_you_mean(name, lists)} {fix}")
        if sizes[branch] < (rows := spec.sensors[lists[name]].shape[0]):
            raise Refusal(
                f"{entry} that branch has {sizes[branch]} options and the sensor has {rows} rows. Make the branch's "
                "size at least the sensor's Max Num Observables."
            )
        found.append(EntityBranch(branch, lists[name], rows))
    return replace(spec.actions, entity_branches=tuple(found))


def suggest_entity_branches(behavior: str, spec: AgentSpec) -> None:
    """A branch may have one option more than the sensor has rows, for "none"."""
    fitting = {
        branch: name
        for name, index in _buffer_sensors(spec).items()
        for branch, size in enumerate(spec.actions.branches)
        if size - spec.sensors[index].shape[0] in (0, 1)
    }
    if fitting and not spec.actions.entity_branches:
        entries = ", ".join(f"{branch}: {name}" for branch, name in sorted(fitting.items()))
        logger.info(
            f"{behavior} has a branch that is as long as a Buffer Sensor. If it picks one of that sensor's rows, put "
            f"`entity_branches: {{{entries}}}` under hyperparameters. Without that, it cannot tell the rows apart."
        )


def _buffer_sensors(spec: AgentSpec) -> dict[str, int]:
    return {name: index for index, name in enumerate(labels(spec.sensors)) if spec.sensors[index].kind == "entities"}
