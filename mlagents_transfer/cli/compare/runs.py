"""Compares runs by their TensorBoard curves, and returns the figures as data."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from mlagents_transfer.cli.compare.comparison import Comparison, compare_curves
from mlagents_transfer.cli.compare.curves import SCORE, Curve, read_curves
from mlagents_transfer.cli.compare.groups import behaviors_of, find_groups
from mlagents_transfer.cli.compare.rewards import reward_warnings
from mlagents_transfer.errors import Refusal, did_you_mean

NO_EPISODE = " No episode that its policy played alone had ended by its last summary; `evaluate` scores its export."
Groups = Mapping[str, Sequence[Path]]


@dataclass(frozen=True)
class Comparisons:
    behaviors: dict[str, Comparison]
    notes: list[str]  # on runs that are left out, or that had different rewards


def compare(
    *runs: str | Path,
    baseline: str | None = None,
    score: float | None = None,
    tag: str = SCORE,
    behavior: str | None = None,
    results_dir: str | Path = "results",
) -> Comparisons:
    """Each argument is the command's of the same name. Nothing is written."""
    if not runs:
        raise Refusal("Name at least one run to compare.")
    if score is not None and not math.isfinite(score):
        raise Refusal(f"--score is {score}. Give a number.")
    groups = _baseline_first(find_groups(list(map(str, runs)), Path(results_dir)), baseline)
    found = Comparisons({}, [])
    for name, folders in _folders_by_behavior(groups, behavior).items():
        if curves := _curves(folders, tag, found.notes):
            found.behaviors[name] = compare_curves(name, tag, curves, score)
            found.notes.extend(reward_warnings(folders) if tag == SCORE else ())
    if not found.behaviors:
        advice = "No other run has it either. Train for longer than summary_freq, or choose a --tag."
        raise Refusal(f"{found.notes[0]} {advice}")
    return found


def _baseline_first(groups: Groups, baseline: str | None) -> Groups:
    if baseline is not None and baseline not in groups:
        raise Refusal(
            f"--baseline '{baseline}' is no group.{did_you_mean(baseline, groups)} Choose from: {', '.join(groups)}."
        )
    return groups if baseline is None else {baseline: groups[baseline], **groups}


def _folders_by_behavior(groups: Groups, wanted: str | None) -> dict[str, Groups]:
    own = {run: behaviors_of(run) for runs in groups.values() for run in runs}
    names = sorted(set().union(*own.values()))
    if wanted is not None and wanted not in names:
        raise Refusal(
            f"No run has a behaviour '{wanted}'.{did_you_mean(wanted, names)} Choose from: {', '.join(names)}."
        )
    return {
        name: {group: [run / name for run in runs if name in own[run]] for group, runs in groups.items()}
        for name in ([wanted] if wanted else names)
    }


def _curves(folders: Groups, tag: str, notes: list[str]) -> dict[str, list[Curve]]:
    found: dict[str, list[Curve]] = {}
    for group, each in folders.items():
        for folder in each:
            if tag in (curves := read_curves(folder)):
                found.setdefault(group, []).append(curves[tag])
            else:
                advice = NO_EPISODE if tag == SCORE else did_you_mean(tag, curves)
                notes.append(f"{folder.parent.name} has no curve '{tag}' for {folder.name}, and is left out.{advice}")
    return found
