"""Reads the curves in a behaviour's TensorBoard files."""

import contextlib
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader

from mlagents_transfer.errors import Refusal
from mlagents_transfer.storage.behavior_folder import BehaviorFolder
from mlagents_transfer.storage.lineage import shipped_by
from mlagents_transfer.training.host.curves import NAMES

EVENT_FILES = "events.out.tfevents.*"
SCORE, ELO = "Environment/Cumulative Reward", "Self-play/ELO"
FINAL_SHARE = 0.1  # A final value is the mean over this last share of a run's steps.
FINAL_EPISODES = 10  # A final score reaches further back, if that share holds fewer.


@dataclass(frozen=True)
class Curve:
    steps: np.ndarray
    values: np.ndarray
    seconds: np.ndarray  # of training, since the game connected
    episodes: np.ndarray | None = None  # behind each value, where that is known
    current: "Curve | None" = None  # our trainers' score, in which running episodes count too
    shipped: float | None = None  # the score of the model to ship, where the run names one

    def at(self, steps: np.ndarray | float) -> np.ndarray:
        return np.asarray(np.interp(steps, self.steps, self.values))

    @property
    def final(self) -> float:
        if self.shipped is not None:
            return self.shipped
        if self.current is not None and self.current.steps[-1] >= self.steps[-1]:
            return self.current.final
        is_late = self.steps >= (1 - FINAL_SHARE) * self.steps[-1]
        if self.episodes is None:
            return float(self.values[is_late].mean())
        later = self.episodes.sum() - np.cumsum(self.episodes)
        weights = np.where(is_late, self.episodes, (FINAL_EPISODES - later).clip(0, self.episodes))
        return float(np.average(self.values, weights=weights))


def _curve(steps: Sequence[int], values: Sequence[float], seconds: Sequence[float]) -> Curve:
    return Curve(np.array(steps), np.array(values), np.array(seconds))


def read_curves(behavior_folder: Path) -> dict[str, Curve]:
    """Returns the curves by tag. Each resume writes a new file, and the time between two files is not counted."""
    files = [list(LegacyEventFileLoader(str(path)).Load()) for path in behavior_folder.glob(EVENT_FILES)]
    points: dict[str, list[tuple[int, float, float]]] = {}
    episodes: dict[int, float] = {}
    earlier = 0.0
    for events in sorted(filter(None, files), key=lambda events: events[0].wall_time):
        for event in events:
            for value in event.summary.value:
                if value.tag == f"{SCORE}_hist":
                    episodes[event.step] = value.histo.num
                elif value.HasField("simple_value") and math.isfinite(value.simple_value):
                    curve = points.setdefault(value.tag, [])
                    while curve and curve[-1][0] >= event.step:  # a killed run goes back to its last checkpoint
                        curve.pop()
                    curve.append((event.step, value.simple_value, earlier + event.wall_time - events[0].wall_time))
        earlier += events[-1].wall_time - events[0].wall_time
    curves = {tag: _curve(*zip(*each)) for tag, each in points.items()}
    current = None if ELO in curves else curves.get(NAMES["score"])  # Under self-play, that curve is the ELO.
    if score := curves.get(SCORE, current):
        counts = np.array([episodes.get(step, 1.0) for step in score.steps.tolist()]) if episodes else None
        curves[SCORE] = replace(score, episodes=counts, current=current, shipped=_shipped_score(behavior_folder))
    return curves


def _shipped_score(behavior_folder: Path) -> float | None:
    with contextlib.suppress(Refusal):
        if newest := BehaviorFolder(behavior_folder).newest():
            return shipped_by(newest).manifest.score
    return None
