"""Prints the transfer plan for the user."""

from collections.abc import Mapping, Sequence

from mlagents_envs.logging_util import get_logger

from mlagents_transfer.figures import titled_lines
from mlagents_transfer.networks.blueprint import Blueprint
from mlagents_transfer.storage.checkpoint import Checkpoint
from mlagents_transfer.storage.locate import Source
from mlagents_transfer.storage.onnx.source import OnnxSource
from mlagents_transfer.transfer.matching.match import is_picture
from mlagents_transfer.transfer.matching.teacher_sensors import GameSensors
from mlagents_transfer.transfer.planning.plan import Plan, TransferRequest

logger = get_logger(__name__)

_TEACHERS = "for training alone, and not in the export"


def announce_fresh_start(
    behavior: str, blueprint: Blueprint, request: TransferRequest, game_sensors: GameSensors, notes: Sequence[str]
) -> None:
    idle = request.method != "auto" or request.sensor_map or request.action_map or request.load
    spec, privileged = blueprint.spec, ", ".join(map(str, game_sensors.teacher_sensors))
    reader = (
        "Only the critic reads" if blueprint.privileged else "With no teacher and no critic of its own, nothing reads"
    )
    logger.info(
        " ".join([f"{behavior} starts afresh.", *notes])
        + f" Sensors: {', '.join(map(str, spec.sensors))}. Actions: {spec.actions}."
        + " With no old model, transfer_method, sensor_map, action_map and load_* have no effect." * bool(idle)
        + f" {reader} {privileged}, which the export leaves out." * bool(privileged)
    )


def announce_transfer(
    behavior: str,
    plan: Plan,
    request: TransferRequest,
    source: Source,
    blueprint: Blueprint,
    game_sensors: GameSensors,
    more: Mapping[str, Sequence[str]],
) -> None:
    """`more` adds lines by section title. Parts are listed only with --debug, unless load_* or train_* is set."""
    assert plan.actions is not None
    was, now, changes = plan.actions.old, plan.actions.new, plan.actions.words
    is_picked, method = request.method == "auto", plan.method_class
    sensors = (
        _sensor_lines(plan, game_sensors, bool(blueprint.privileged))
        if isinstance(source, Checkpoint) or plan.sent
        else _input_lines(plan, source, game_sensors)
    )
    sections = {
        "from": [_source_line(source)],
        "sensors": sensors,
        "actions": [f"{now}: {f'was {was}' if was != now else 'changed' if changes else 'unchanged'}", *changes],
        "found": [],
        "skill": ["no change was found in what the agent sees or does, so it goes on learning from where it was"],
        "method": [f"{plan.method} ({'picked by auto' if is_picked else 'set in the config'}): {method.summary}"],
        "why": list(_why(plan)) if is_picked else [],
        "parts": _part_lines(plan, blueprint),
        "note": _notes(plan, request, source, blueprint),
    }
    for title, body in more.items():
        sections[title] = [*sections.get(title, ()), *body]
    details = [] if request.load or request.train else ["parts"]
    if is_picked and plan.changes_nothing:
        details += ["method", "why"]
    else:
        del sections["skill"]
    hidden = {title: sections.pop(title) for title in details}
    logger.info(_table(f"Transfer plan for {behavior}", sections))
    logger.debug(_table(f"Details of the plan for {behavior}", hidden))


def _table(heading: str, sections: Mapping[str, Sequence[str]]) -> str:
    return "\n".join([heading, *titled_lines(sections, 9)])


def _why(plan: Plan) -> Sequence[str]:
    if plan.why or plan.method_class.teaches:
        return plan.why
    return [
        "what is left of the old sensors is enough"
        if plan.sent and plan.sent.removed
        else "every old sensor is still there"
    ]


def _source_line(source: Source) -> str:
    if isinstance(source, OnnxSource):
        trainer = f"{source.trainer_type}, " if source.trainer_type else ""
        return f"{source.path} ({trainer}an ONNX file of version {source.version})"
    manifest = source.manifest
    score = "" if manifest.score is None else f", score {manifest.score:.4g} in its own run"
    return f"{source.path} ({manifest.trainer_type}, step {manifest.step}{score})"


def _sensor_lines(plan: Plan, game_sensors: GameSensors, critic_reads_all: bool) -> list[str]:
    changes = plan.sent
    assert changes is not None
    held = "is removed, and held at its mean" if plan.needs_check and not plan.method_class.fits else "is removed"
    words = {}
    for match in changes.matches:
        old, new = changes.old[match.old], changes.new[match.new]
        is_sure = is_picture(new) or (old.is_named and new.is_named)
        words[match.new] = (
            match.change or ("unchanged" if is_sure else "seems unchanged")
        ) + " (a guess)" * match.guessed
    if plan.method_class.fits:
        words = {index: text.replace("held at their mean", "fitted") for index, text in words.items()}
    for index in game_sensors.for_teacher:
        words[index] = (
            f"{words[index]}; {_TEACHERS}"
            if index in words and plan.method_class.teaches
            else f"{'for the critic alone' if critic_reads_all else 'not needed'}, and not in the export"
        )
    lines = [f"{sensor}: {words.get(index, 'new')}" for index, sensor in enumerate(changes.new)]
    fates = {**changes.lost, **dict.fromkeys(changes.removed, held)}
    return lines + [f"{changes.old[index]} {fate}" for index, fate in fates.items()]


def _input_lines(plan: Plan, source: OnnxSource, game_sensors: GameSensors) -> list[str]:
    words = {}
    for wanted, feed in zip(source.spec.sensors, plan.feeds):
        for number, index in enumerate(feed.sensors, start=1):
            share = f"part {number} of " if len(feed.sensors) > 1 else ""
            words[index] = f"{share}the old model's {wanted}" + (
                f"; {_TEACHERS}" if index in game_sensors.for_teacher else ""
            )
    return [f"{sensor}: {words.get(index, 'new')}" for index, sensor in enumerate(game_sensors.sensors)]


def _part_lines(plan: Plan, blueprint: Blueprint) -> list[str]:
    by_fate: dict[str, list[str]] = {}
    for part in blueprint.own_parts:
        if part in plan.loaded:
            fate = "loaded" if part in plan.trainable else "loaded and frozen"
            fate += " and fitted" * (part == "encoder" and plan.method_class.fits)
        else:
            fate = f"new ({plan.unfit[part]})" if part in plan.unfit else "new"
        by_fate.setdefault(fate, []).append(part)
    return [f"{fate}: {', '.join(parts)}" for fate, parts in by_fate.items()]


def _notes(plan: Plan, request: TransferRequest, source: Source, blueprint: Blueprint) -> list[str]:
    notes = []
    if isinstance(source, OnnxSource):
        had_memory = source.memory_size
        shared_credit = source.trainer_type in ("poca", "poca_transfer")
        if plan.sent is None:
            notes.append("no names show what the file's inputs and actions mean, so check that they have not changed")
    else:
        had_memory, transfer = source.manifest.blueprint.sizes.memory_size, source.manifest.transfer
        shared_credit = "group_value" in source.manifest.blueprint.parts
        if (
            request.action_map
            and plan.actions
            and transfer.get("action_map") in (request.action_map, plan.actions.as_map)
        ):
            notes.append("the old model's own run had this action_map. If it is left from then, stop and remove it")
        if transfer.get("stage") == "distillation":
            notes.append("the old model was still being taught. To carry over all of the skill, --resume it first")
    if shared_credit and "group_value" not in blueprint.parts:
        notes.append("each agent now counts group rewards as its own. To go on sharing the credit, use poca_transfer")
    if had_memory and not blueprint.sizes.memory_size:
        notes.append(
            "the old model has memory, and this config has none. If the game needs it, set network_settings: memory"
        )
    return notes
