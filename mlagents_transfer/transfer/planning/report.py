"""The plan, in words."""

from collections.abc import Mapping, Sequence

from mlagents_transfer.networks.blueprint import Blueprint
from mlagents_transfer.storage.checkpoint import Checkpoint
from mlagents_transfer.storage.locate import Source
from mlagents_transfer.storage.onnx_source import OnnxSource
from mlagents_transfer.transfer.matching.teacher_sensors import GameSensors
from mlagents_transfer.transfer.planning.plan import Plan, TransferRequest

_TEACHERS = "for the teacher alone, and not in the export"
_REFITTING = (
    "value, reward and forward are refitted before they may move the policy: rewards, Max Step, the decision period "
    "or the physics may have changed"
)


def describe_transfer(
    behavior: str,
    plan: Plan,
    request: TransferRequest,
    source: Source,
    blueprint: Blueprint,
    game_sensors: GameSensors,
    more: Mapping[str, Sequence[str]] | None = None,
) -> str:
    """`more` adds lines, by their title."""
    assert plan.actions is not None
    was, now, changes = plan.actions.old, plan.actions.new, plan.actions.words
    picked = request.method == "auto"
    sections = {
        "source": [_source_line(source)],
        "sensors": _sensor_lines(plan, game_sensors)
        if isinstance(source, Checkpoint)
        else _input_lines(plan, source, game_sensors),
        "actions": [f"{now}: {f'was {was}' if was != now else 'reordered' if changes else 'unchanged'}", *changes],
        "method": [
            f"{plan.method} ({'picked by auto' if picked else 'set in the config'}): {plan.method_class.summary}"
        ],
        "why": _why(plan) if picked else [],
        "parts": _part_lines(plan, blueprint),
        "first": [_REFITTING] if plan.starts_skilled else [],
        "note": _notes(request, source, blueprint),
    }
    for title, body in (more or {}).items():
        sections[title] = [*sections.get(title, ()), *body]
    lines = [f"  {'' if n else title:<9}{line}" for title, body in sections.items() for n, line in enumerate(body)]
    return "\n".join([f"Transfer plan for {behavior}", *lines])


def _why(plan: Plan) -> Sequence[str]:
    if plan.why or plan.method_class.teaches:
        return plan.why
    return ["the old networks fit" if plan.sent and plan.sent.removed else "every old sensor is still there"]


def _source_line(source: Source) -> str:
    if isinstance(source, OnnxSource):
        trainer = f"{source.trainer_type}, " if source.trainer_type else ""
        return f"{source.path} ({trainer}an ONNX file of version {source.version})"
    manifest = source.manifest
    score = "" if manifest.score is None else f", score {manifest.score:.4g}"
    return f"{source.path} ({manifest.trainer_type}, step {manifest.step}{score})"


def _sensor_lines(plan: Plan, game_sensors: GameSensors) -> list[str]:
    changes = plan.sent
    assert changes is not None
    guess = " (a guess, checked on the first observations)" if plan.is_checked else " (a guess)"
    held = "is removed, and held at its mean" if plan.is_checked and not plan.method_class.fits else "is removed"
    words = {match.new: (match.change or "unchanged") + guess * match.guessed for match in changes.matches}
    if plan.method_class.fits:
        words = {index: text.replace("held at their mean", "fitted") for index, text in words.items()}
    for index in game_sensors.for_teacher:
        words[index] = (
            f"{words[index]}; {_TEACHERS}"
            if index in words and plan.method_class.teaches
            else "not needed, and not in the export"
        )
    lines = [f"{sensor}: {words.get(index, 'new')}" for index, sensor in enumerate(changes.new)]
    fates = {**changes.lost, **dict.fromkeys(changes.removed, held)}
    return lines + [f"{changes.old[index]} {fate}" for index, fate in fates.items()]


def _input_lines(plan: Plan, source: OnnxSource, game_sensors: GameSensors) -> list[str]:
    words = {}
    for wanted, feed in zip(source.spec.sensors, plan.feeds):
        for number, index in enumerate(feed.sensors, start=1):
            share = f"part {number} of " if len(feed.sensors) > 1 else ""
            words[index] = f"{share}the source's {wanted}" + (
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


def _notes(request: TransferRequest, source: Source, blueprint: Blueprint) -> list[str]:
    notes = []
    if isinstance(source, OnnxSource):
        had_memory = source.memory_size
        if source.trainer_type == "poca":
            notes.append("POCA's way with group rewards does not carry over: each agent counts them as its own")
    else:
        had_memory, transfer = source.manifest.blueprint.sizes.memory_size, source.manifest.transfer
        if request.action_map and request.action_map == transfer.get("action_map"):
            notes.append("the source's own run had this action_map. If it is left from then, stop and remove it")
        if transfer["state"].get("teacher"):
            notes.append("the source was still being taught. To carry over all of the skill, --resume it first")
    if had_memory and not blueprint.sizes.memory_size:
        notes.append(
            "the source has memory, and this config has none. If the game needs it, set network_settings: memory"
        )
    return notes
