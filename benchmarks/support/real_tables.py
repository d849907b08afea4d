"""The tables of the benchmark on games that nobody here wrote."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from benchmarks.support.common import mean_and_error, median_and_range
from benchmarks.support.jobs import Case
from benchmarks.support.real_cases import ARMS, TASKS

Table = tuple[list[str], list[list[str]]]
Pair = tuple[str, str]  # a game and a trainer
LAST_LOOKS = 2  # whose mean is a run's last score
RESAMPLES = 2000


@dataclass(frozen=True)
class Runs:
    found: dict[Case, dict[str, list[Any]]]

    def with_arm(self, arm: str) -> list[Pair]:
        return [(game, trainer) for game, trainer, each in self.found if each == arm]

    def figure(self, pair: Pair, arm: str, name: str) -> np.ndarray:
        """By seed, and by look if it has several."""
        return np.array(self.found[pair[0], pair[1], arm][name])

    def scaled(self, pair: Pair, scores: np.ndarray) -> np.ndarray:
        """Random play has 0, and the mean of the usual sources 1."""
        random, source = (self.figure(pair, "fresh", name).mean() for name in ("random", "source"))
        return (scores - random) / (source - random)

    def area(self, pair: Pair, arm: str) -> np.ndarray:
        return self.scaled(pair, self.figure(pair, arm, "scores").mean(axis=1))

    def last(self, pair: Pair, arm: str) -> np.ndarray:
        return self.scaled(pair, self.figure(pair, arm, "scores")[:, -LAST_LOOKS:].mean(axis=1))

    def gain(self, pair: Pair, arm: str) -> np.ndarray:
        return self.last(pair, arm) - self.scaled(pair, self.figure(pair, "fresh", "source"))

    def arrival(self, pair: Pair, arm: str) -> tuple[list[int], int]:
        """Each seed's steps until its goal, and how many never had it. Those count in full."""
        own = self.found[pair[0], pair[1], arm]
        return [each[-1] for each in own["steps"]], own["has_arrived"].count(False)


def interquartile_mean(values: np.ndarray) -> np.ndarray:
    """Over the last axis."""
    cut = values.shape[-1] // 4
    return np.sort(values)[..., cut : values.shape[-1] - cut].mean(axis=-1)


def pooled_share(own: Sequence[np.ndarray], other: Sequence[np.ndarray]) -> tuple[float, float, float]:
    """Returns the ratio of the interquartile means over all games and seeds, with its 95% interval.

    Each game's seeds are resampled apart, and the arms together, since they share a source (Agarwal et al., 2021).
    """
    rng = np.random.default_rng(0)
    draws = [np.vstack([np.arange(len(each)), rng.integers(len(each), size=(RESAMPLES, len(each)))]) for each in own]
    above, below = (interquartile_mean(np.hstack([each[at] for each, at in zip(arm, draws)])) for arm in (own, other))
    low, high = np.percentile((above / below)[1:], [2.5, 97.5])
    return float(above[0] / below[0]), float(low), float(high)


def _pooled(measure: Callable[[Pair, str], np.ndarray], pairs: list[Pair], arm: str, baseline: str) -> str:
    arms = ([measure(pair, each) for pair in pairs] for each in (arm, baseline))
    return "{:.0%} ({:.0%} to {:.0%})".format(*pooled_share(*arms))


def _name(pair: Pair) -> str:
    return f"{pair[0]}, {pair[1].upper()}"


def _mean(values: np.ndarray) -> str:
    return mean_and_error(values.tolist(), ".1f" if np.abs(values).max() < 30 else ",.0f")


def last_scores(runs: Runs) -> Table:
    arms, rows = ["fresh", "resume", "added", "swapped", "needed", "rewarded", "useless", "inverted"], []
    for pair in runs.with_arm("fresh"):
        cells = [
            _mean(runs.figure(pair, arm, "scores")[:, -LAST_LOOKS:].mean(axis=1)) if pair in runs.with_arm(arm) else ""
            for arm in arms
        ]
        rows.append([_name(pair), *(_mean(runs.figure(pair, "fresh", each)) for each in ("random", "source")), *cells])
    return ["game", "random play", "source", *arms], rows


KEEPING = {"added": "an added sensor", "swapped": "a swapped sensor"}


def useless_edits(runs: Runs) -> Table:
    pairs, rows = runs.with_arm("resume"), []
    for arm, title in KEEPING.items():
        shipped, old = (
            np.hstack([runs.scaled(pair, runs.figure(pair, *which)) for pair in pairs])
            for which in [(arm, "shipped"), ("fresh", "source")]
        )
        kept = f"{(shipped >= 0.9 * old).sum()} of {len(old)}", f"{(shipped / old).min():.0%}"
        rows.append([title, _pooled(runs.gain, pairs, arm, "resume"), *kept])
    worst = "runs whose worst model to ship has 90% of the old model's gain"
    return ["edit", "share of a resume's gain", worst, "lowest"], rows


EDITS = {
    "needed": "a needed sensor",
    "rewarded": "the opposite reward",
    "inverted": "an inverted action",
    "useless": "a useless source",
}


def beside_a_fresh_start(runs: Runs) -> Table:
    rows = [
        [title, *(_pooled(measure, pairs, arm, "fresh") for measure in (runs.area, runs.last))]
        for arm, title in EDITS.items()
        if (pairs := runs.with_arm(arm))
    ]
    return ["edit", "share of a fresh start's mean score", "of its last score"], rows


RACES = {
    "teacher_camera": "a teacher, to the camera",
    "fresh_camera": "a fresh start with the camera",
    "align_shuffled": "`align`, to shuffled values",
    "align_poses": "`align`, to frames of poses",
}


def races(runs: Runs) -> Table:
    rows = []
    for arm, title in RACES.items():
        for pair in runs.with_arm(arm):
            steps, missed = runs.arrival(pair, arm)
            arrival = median_and_range(steps, ",.0f") + f", {missed} never" * bool(missed)
            rows.append(
                [_name(pair), title, f"{ARMS[arm].goal:.0%}", arrival, f"{TASKS[pair[0]].source_steps[pair[1]]:,}"]
            )
    return ["game", "run", "goal", "steps", "the source's steps"], rows


TABLES = last_scores, useless_edits, beside_a_fresh_start, races
