"""Holds play in the changed game against the source's, one pair of sensors at a time."""

from dataclasses import replace

import numpy as np

from mlagents_transfer.layout import Rays
from mlagents_transfer.networks.encoder import Encoder
from mlagents_transfer.transfer.matching.match import is_picture
from mlagents_transfer.transfer.matching.rays import recognise
from mlagents_transfer.transfer.matching.sensors import SensorChanges
from mlagents_transfer.transfer.matching.survey.dynamics import Dynamics
from mlagents_transfer.transfer.matching.survey.orders import NEXT_IN_LINE
from mlagents_transfer.transfer.matching.survey.ray_readings import ray_readings
from mlagents_transfer.transfer.matching.survey.readings import ColumnReadings, Reading, Readings
from mlagents_transfer.transfer.matching.survey.recording import Play, Recording
from mlagents_transfer.transfer.matching.survey.traits import PairCosts, Traits, Unlikeness

FEWEST_STEPS = 150


class Comparison:
    """`old` and `new` are indices among the source's sensors and all that the game sends."""

    def __init__(self, source: Encoder, saved: tuple[Play, Play], recording: Recording, is_random: bool) -> None:
        """`saved` holds the source's random play and its own. `is_random` says which kind the `recording` has."""
        self.normalisers = [front.normaliser for front in source.fronts]
        self._saved, self._recording, self._today = saved, recording, recording.play()
        # A short look sees only the starts of long episodes, so it is held against those.
        starts = saved[0].up_to_age(self._today.ages.max(initial=0))
        self._probe = starts if len(starts.steps) >= 2 * FEWEST_STEPS else saved[0]
        today, probe = len(self._today.steps), len(self._probe.steps)
        self.has_traits = is_random and min(today, probe) >= FEWEST_STEPS
        has_dynamics = min(today, probe + len(saved[1].steps)) >= FEWEST_STEPS
        self.dynamics = Dynamics(saved, self._today) if has_dynamics else None

    def readings(self, changes: SensorChanges, old: int, new: int) -> Readings:
        was, now = sensors = changes.old[old], changes.new[new]
        if was.kind == "camera" and (was.shape[1:] != now.shape[1:] or (is_picture(was) and was.width != now.width)):
            matched = [Reading.of(each, was, now) for each in changes.matches if (each.old, each.new) == (old, new)]
            return Readings([replace(each, cost=-NEXT_IN_LINE, stated={}) for each in matched])
        values = self._probe.values[old], self._today.values[new]
        frames = np.vstack([each.values[old] for each in self._saved]), values[1]
        before, after = (
            sensor.rays or (recognise(rows) if sensor.kind == "vector" and not sensor.values else None)
            for sensor, rows in zip(sensors, frames)
        )
        if before and after:
            hits = _hits(values[0], before), _hits(values[1], after)
            return Readings(ray_readings(old, (before, after), sensors, frames, self._unlikeness(*hits)))
        source, rows = self.normalisers[old], self._recording.columns(new)[:, -now.width :]
        unlikeness = self._unlikeness(*values, source.statistics.moments()[1][-was.width :])
        return ColumnReadings(old, was, now, PairCosts(source, rows, unlikeness))

    def _unlikeness(self, was: np.ndarray, now: np.ndarray, spread: np.ndarray | float = 0.0) -> Unlikeness | None:
        return Unlikeness(Traits(self._probe, was), Traits(self._today, now), spread) if self.has_traits else None


def _hits(rows: np.ndarray, rays: Rays) -> np.ndarray:
    """A tag is known by how many of the rays hit it."""
    return rows.reshape(len(rows), len(rays.turns), rays.period)[..., :-2].mean(axis=1)
