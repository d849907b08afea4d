"""The tables of the benchmark on games that nobody here wrote."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from benchmarks.support.common import mean_and_error, median_and_range
from benchmarks.support.jobs import Case
from benchmarks.support.real_cases import ARMS, TASKS
from benchmarks.support.real_runs import LOOKS

Table = tuple[list[str], list[list[str]]]
LAST_LOOKS = 3  # whose mean is a run's final score
LOWEST_SHARE = 0.8


@dataclass(frozen=True)
class Runs:
    found: dict[Case, dict[str, list[Any]]]

    def with_arm(self, *arms: str) -> Iterator[tuple[str, str, str]]:
        return ((game, trainer, arm) for game, trainer, arm in self.found if arm in arms)

    def scores(self, game: str, trainer: str, arm: str) -> np.ndarray:
        """By seed and look."""
        return np.array(self.found[game, trainer, arm]["scores"])

    def final(self, game: str, trainer: str, arm: str) -> np.ndarray:
        return self.scores(game, trainer, arm)[:, -LAST_LOOKS:].mean(axis=1)

    def source(self, game: str, trainer: str, arm: str = "fresh") -> np.ndarray:
        return np.array(self.found[game, trainer, arm]["source"])

    def shares(self, game: str, trainer: str, arm: str, source: str = "fresh") -> list[np.ndarray]:
        """Of the source's score, whatever its sign. For each seed, one for each look."""
        pairs = zip(self.found[game, trainer, arm]["scores"], self.source(game, trainer, source))
        return [1 + (np.array(scores) - was) / abs(was) for scores, was in pairs]

    def falls(self, game: str, trainer: str, arm: str) -> np.ndarray:
        """For each seed, whether an export was below the lowest share. A student's count from its hand-over."""
        shares = self.shares(game, trainer, arm, ARMS[arm].source or arm)
        counted = self.found[game, trainer, arm]["is_export"]
        return np.array([(each[count] < LOWEST_SHARE).any() for each, count in zip(shares, counted)])

    def arrival(self, game: str, trainer: str, arm: str, share: float) -> tuple[list[int], int]:
        """Each seed's steps until that share, and how many never had it. Those count as their last look."""
        reached = [each >= share for each in self.shares(game, trainer, arm)]
        looks = self.found[game, trainer, arm]["steps"]
        steps = [each[has.argmax() if has.any() else -1] for each, has in zip(looks, reached)]
        return steps, sum(not has.any() for has in reached)


def _mean(values: np.ndarray) -> str:
    return mean_and_error(values.tolist(), ".1f" if np.abs(values).max() < 30 else ".0f")


def useless_edits(runs: Runs) -> Table:
    rows = []
    for game, trainer, resume in runs.with_arm("resume", "resume_64"):
        source, arms = runs.source(game, trainer), [resume.replace("resume", each) for each in ("surgery", "teacher")]
        resumed, fell = runs.final(game, trainer, resume) - source, runs.falls(game, trainer, resume)
        gains = [runs.final(game, trainer, arm) - source for arm in arms]
        rows.append(
            [
                f"{game}{', 64 agents' * (resume != 'resume')}, {trainer.upper()}",
                *map(_mean, (source, runs.final(game, trainer, "fresh"), resumed)),
                *(_mean(each) + f" ({each.mean() / resumed.mean():.0%})" * bool(resumed.mean() > 0) for each in gains),
                " and ".join(str((runs.falls(game, trainer, arm) & ~fell).sum()) for arm in arms),
            ]
        )
    return ["game", "source", "fresh start", "gain: `--resume`", "surgery", "teacher", "seeds that fell"], rows


def needed_edits(runs: Runs) -> Table:
    rows = []
    for game, trainer, arm in runs.with_arm("needed", "sees_less"):
        fresh = "fresh" if arm == "needed" else "fresh_less"
        own, other = (runs.scores(game, trainer, each).mean(axis=0) for each in (arm, fresh))
        rows.append(
            [
                f"{game}{', seeing less' * (arm != 'needed')}, {trainer.upper()}",
                _mean(runs.source(game, trainer, ARMS[arm].source or arm)),
                *(f"{own[look]:.3g} and {other[look]:.3g}" for look in (LOOKS.index(0.2), LOOKS.index(1))),
                *(_mean(runs.final(game, trainer, each)) for each in (arm, fresh)),
                f"{(own < other).sum()} of {len(own)}",
                str(runs.falls(game, trainer, arm).sum()) if arm == "needed" else "",
            ]
        )
    return ["game", "source", "early", "half way", "final", "fresh start", "looks behind", "seeds that fell"], rows


RACES = {
    "teacher_camera": ("teacher, to the camera", "fresh_camera", 0.9),
    "align_shuffled": ("`align`, to shuffled values", "fresh", 0.8),
    "align_poses": ("`align`, to frames of poses", "fresh_poses", 0.8),
    "useless": ("a source from another game", "fresh", 0.9),
}


def races(runs: Runs) -> Table:
    rows = []
    for game, trainer, arm in runs.with_arm(*RACES):
        title, fresh, share = RACES[arm]
        both = [runs.arrival(game, trainer, each, share) for each in (arm, fresh)]
        own, other = (np.median(steps) for steps, _ in both)
        rows.append(
            [
                f"{game}, {trainer.upper()}",
                title,
                f"{share:.0%}",
                *(median_and_range(steps, ",.0f") + f", {missed} never" * bool(missed) for steps, missed in both),
                f"{own / other:.2f}",
                f"{own / TASKS[game].source_steps[trainer]:.2f}",
            ]
        )
    return ["game", "transfer", "goal", "steps", "fresh start", "of the fresh start's", "of the source's"], rows


def reward_factors(runs: Runs) -> Table:
    rows = []
    for game, trainer, arm in runs.with_arm("tripled"):
        claimed = [each for each in runs.found[game, trainer, arm]["factor"] if each]
        unchanged = [each for name in ("surgery", "needed") for each in runs.found[game, trainer, name]["factor"]]
        rows.append(
            [
                f"{game}, {trainer.upper()}",
                str(len(claimed)),
                median_and_range(claimed, ".2f") if claimed else "",
                f"{sum(map(bool, unchanged))} of {len(unchanged)}",
            ]
        )
    return ["game", "seeds that name a factor", "the factor", "unchanged rewards with a message"], rows


TABLES = useless_edits, needed_edits, races, reward_factors
