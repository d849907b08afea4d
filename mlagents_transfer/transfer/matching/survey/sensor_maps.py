"""Puts the options for single sensors together, so that no sensor is paired twice."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

from mlagents_transfer.spec import labels
from mlagents_transfer.transfer.matching.map_lines import Entry, entry_for
from mlagents_transfer.transfer.matching.match import is_picture, plain_name
from mlagents_transfer.transfer.matching.sensors import SensorChanges, are_apart, may_be
from mlagents_transfer.transfer.matching.survey.candidate import Candidate
from mlagents_transfer.transfer.matching.survey.column_options import ColumnOptions, Option
from mlagents_transfer.transfer.matching.survey.comparison import Comparison
from mlagents_transfer.transfer.matching.survey.orders import NEXT_IN_LINE, PLAUSIBLE, REFUTED
from mlagents_transfer.transfer.matching.survey.ray_options import ray_options

BEAM = 48


@dataclass(frozen=True)
class SensorMap:
    entries: Mapping[str, Entry]
    cost: float = 0.0
    unlike: tuple[str, ...] = ()  # as in a Candidate


def sensor_maps(usual: Candidate, comparison: Comparison, for_teacher: Collection[int]) -> list[SensorMap]:
    """A beam search, one old sensor at a time. Returns the cheapest first.

    An old sensor that is not `sure` of its partner may be any new one that is free, or be gone.
    """
    changes, stated, names = usual.sensors, usual.request.sensor_map or {}, labels(usual.sensors.new)
    pairs = [(old, new) for old, new in usual.unstated if new not in for_teacher]
    sure = {each.old: each.new for each in changes.matches if not each.guessed or each.new in for_teacher}
    sure |= {
        old: new
        for old, new in pairs
        if names[new] in stated or plain_name(changes.old[old]) == plain_name(changes.new[new])
    }
    free = [new for new, name in enumerate(names) if new not in (*for_teacher, *sure.values()) and name not in stated]
    rivals = [
        (old, new)
        for old, was in enumerate(changes.old)
        for new in free
        if old not in sure and may_be(was, changes.new[new])
    ]
    pairs = [pair for pair in pairs if pair[0] in sure] + rivals
    beam = [SensorMap({names[new]: entry_for(None) for _, new in rivals})]
    for old in sorted({old for old, _ in pairs}):
        longer = [] if old in sure else list(beam)
        for new in (new for was, new in pairs if was == old):
            options, is_alike = _options(comparison, changes, old, new, old in sure)
            unlike = (names[new],) * (not is_alike)
            longer += [
                SensorMap({**each.entries, names[new]: option.entry}, each.cost + option.cost, each.unlike + unlike)
                for option in options
                for each in beam
                if each.entries.get(names[new], {}).get("from") is None
            ]
        beam = sorted(longer, key=lambda each: each.cost)[:BEAM]
    return beam


def _options(
    comparison: Comparison, changes: SensorChanges, old: int, new: int, is_sure: bool
) -> tuple[list[Option], bool]:
    """Also returns whether most values behave as they did."""
    was, now = comparison.sensors(old, new)
    if was.kind == "camera" and (was.shape[1:] != now.shape[1:] or (is_picture(was) and was.width != now.width)):
        is_matched = any((each.old, each.new) == (old, new) for each in changes.matches)
        return [Option(entry_for(labels(changes.old)[old]), -NEXT_IN_LINE, now.width, now.width)] * is_matched, True
    options = _worth_trying(comparison, old, new)
    if is_sure:
        is_alike = options[0].alike >= min(was.width, now.width) / 2
        return options if is_alike else options[:1], is_alike
    if not comparison.has_enough_play and was.shape != now.shape:
        return [], True
    extra = NEXT_IN_LINE - options[0].cost if are_apart(was, now) else 0.0
    least = max(was.width, now.width) / 2  # Among columns of any number, a few are alike by chance.
    return [replace(each, cost=each.cost + extra) for each in options if each.alike >= least], True


def _worth_trying(comparison: Comparison, old: int, new: int) -> list[Option]:
    was, now = comparison.rays(old, new)
    options = ray_options(comparison, old, new, was, now) if was and now else ColumnOptions(comparison, old, new).find()
    best, *others = sorted(options, key=lambda each: each.cost)
    # Doing without more of the old values cannot bring a lost score back, so that needs the data's support.
    return [
        best,
        *(each for each in others if each.cost <= best.cost + (PLAUSIBLE if each.pairs < best.pairs else REFUTED)),
    ]
