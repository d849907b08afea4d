"""The figures by which groups of runs are compared."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from mlagents_transfer.cli.compare.curves import Curve
from mlagents_transfer.cli.statistics import Estimate, estimate, interquartile_mean

GOOD_SHARE = 0.9  # the default goal, as a share of the way from the lowest first score to the best final one
MOST_POINTS = 200


@dataclass(frozen=True)
class Band:
    """A group's learning curve, with its confidence interval."""

    steps: np.ndarray
    seconds: np.ndarray
    scores: list[Estimate]


@dataclass(frozen=True)
class Standing:
    name: str
    runs: int
    steps: int
    final: Estimate
    head_start: Estimate | None  # over the baseline, at the first step for which both have a score
    reached: int  # runs that reached the goal. The others count in full, which makes the next two lower bounds.
    steps_to_goal: Estimate
    seconds_to_goal: Estimate


@dataclass(frozen=True)
class Comparison:
    behavior: str
    tag: str
    goal: float
    standings: list[Standing]  # the baseline's comes first
    bands: list[Band]


def compare_curves(behavior: str, tag: str, groups: Mapping[str, Sequence[Curve]], goal: float | None) -> Comparison:
    baseline = next(iter(groups.values()))
    finals = {name: estimate(np.array([curve.final for curve in curves])) for name, curves in groups.items()}
    if goal is None:
        lowest = min(float(interquartile_mean(np.array([run.values[0] for run in each]))) for each in groups.values())
        best = max(each.value for each in finals.values())
        goal = best - (1 - GOOD_SHARE) * max(best - lowest, 0)
    standings = []
    for name, curves in groups.items():
        reached, steps, seconds = map(np.array, zip(*(_arrival(curve, goal) for curve in curves)))
        standings.append(
            Standing(
                name=name,
                runs=len(curves),
                steps=int(interquartile_mean(np.array([curve.steps[-1] for curve in curves]))),
                final=finals[name],
                head_start=None if curves is baseline else _head_start(curves, baseline),
                reached=int(reached.sum()),
                steps_to_goal=estimate(steps),
                seconds_to_goal=estimate(seconds),
            )
        )
    return Comparison(behavior, tag, goal, standings, [_band(curves) for curves in groups.values()])


def _arrival(curve: Curve, goal: float) -> tuple[bool, float, float]:
    good = np.flatnonzero(curve.values >= np.float32(goal))  # TensorBoard stores float32
    index = good[0] if len(good) else -1
    return bool(len(good)), curve.steps[index], curve.seconds[index]


def _head_start(curves: Sequence[Curve], baseline: Sequence[Curve]) -> Estimate | None:
    step = max(curve.steps[0] for curve in (*curves, *baseline))
    if any(curve.steps[-1] < step for curve in (*curves, *baseline)):
        return None
    own, theirs = (np.array([curve.at(step) for curve in group]) for group in (curves, baseline))
    return estimate(own, minus=theirs)


def _band(curves: Sequence[Curve]) -> Band:
    """Aggregates the curves at each step, over the runs that have a score there."""
    steps = np.unique(np.concatenate([curve.steps for curve in curves]))
    steps = steps[np.unique(np.linspace(0, len(steps) - 1, MOST_POINTS).round().astype(int))]
    scores, seconds = [], []
    for step in steps:
        present = [curve for curve in curves if curve.steps[0] <= step <= curve.steps[-1]]
        scores.append(estimate(np.array([curve.at(step) for curve in present])))
        seconds.append(interquartile_mean(np.array([np.interp(step, each.steps, each.seconds) for each in present])))
    return Band(steps, np.maximum.accumulate(seconds), scores)
