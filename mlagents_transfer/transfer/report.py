"""The plan, in words."""

from mlagents_transfer.networks.blueprint import Blueprint
from mlagents_transfer.storage.checkpoint import Checkpoint
from mlagents_transfer.transfer.matching import SensorChanges
from mlagents_transfer.transfer.plan import Plan, Wishes


def describe_transfer(behavior: str, plan: Plan, wishes: Wishes, source: Checkpoint, blueprint: Blueprint) -> str:
    assert plan.sensors is not None
    manifest = source.manifest
    score = "" if manifest.score is None else f", score {manifest.score:.4g}"
    was, now = manifest.blueprint.spec.actions, blueprint.spec.actions
    why = "picked by auto" if wishes.method == "auto" else "set in the config"
    sections = {
        "source": [f"{source.path} ({manifest.trainer_type}, step {manifest.step}{score})"],
        "sensors": _sensor_lines(plan.sensors, checked="encoder" in plan.loaded),
        "actions": [f"{now}: {'unchanged' if was == now else f'was {was}'}"],
        "method": [f"{plan.method} ({why}): {plan.method_class.summary}"],
        "parts": _part_lines(plan, blueprint),
    }
    lines = [f"  {'' if n else title:<9}{line}" for title, body in sections.items() for n, line in enumerate(body)]
    return "\n".join([f"Transfer plan for {behavior}", *lines])


def _sensor_lines(changes: SensorChanges, checked: bool) -> list[str]:
    guess = " (a guess, checked on the first observations)" if checked else " (a guess)"
    words = {match.new: (match.change or "unchanged") + guess * match.guessed for match in changes.matches}
    lines = [f"{sensor}: {words.get(index, 'new')}" for index, sensor in enumerate(changes.new)]
    return lines + [f"{changes.old[index]} {why}" for index, why in changes.lost.items()]


def _part_lines(plan: Plan, blueprint: Blueprint) -> list[str]:
    by_fate: dict[str, list[str]] = {}
    for part in blueprint.own_parts:
        if part in plan.loaded:
            fate = "loaded" if part in plan.trainable else "loaded and frozen"
        else:
            fate = f"new ({plan.unfit[part]})" if part in plan.unfit else "new"
        by_fate.setdefault(fate, []).append(part)
    return [f"{fate}: {', '.join(parts)}" for fate, parts in by_fate.items()]
