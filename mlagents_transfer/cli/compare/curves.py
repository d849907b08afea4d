"""Reads the curves in a behaviour's TensorBoard files."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader

EVENT_FILES = "events.out.tfevents.*"


@dataclass(frozen=True)
class Curve:
    steps: np.ndarray
    values: np.ndarray
    seconds: np.ndarray  # of training, since the game connected

    def at(self, steps: np.ndarray | float) -> np.ndarray:
        return np.asarray(np.interp(steps, self.steps, self.values))


def read_curves(behavior_folder: Path) -> dict[str, Curve]:
    """Returns the curves by tag. Each resume writes a new file, and the time between two files is not counted."""
    files = [list(LegacyEventFileLoader(str(path)).Load()) for path in behavior_folder.glob(EVENT_FILES)]
    points: dict[str, list[tuple[int, float, float]]] = {}
    earlier = 0.0
    for events in sorted(filter(None, files), key=lambda events: events[0].wall_time):
        for event in events:
            for value in event.summary.value:
                if value.HasField("simple_value") and math.isfinite(value.simple_value):
                    curve = points.setdefault(value.tag, [])
                    while curve and curve[-1][0] >= event.step:  # a killed run goes back to its last checkpoint
                        curve.pop()
                    curve.append((event.step, value.simple_value, earlier + event.wall_time - events[0].wall_time))
        earlier += events[-1].wall_time - events[0].wall_time
    return {tag: Curve(*map(np.array, zip(*curve))) for tag, curve in points.items()}
