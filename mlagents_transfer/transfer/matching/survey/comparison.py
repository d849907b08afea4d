"""Compares play in the changed game with the source's random play."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property, partial

import numpy as np

from mlagents_transfer.layout import Rays
from mlagents_transfer.networks.encoder import Encoder
from mlagents_transfer.spec import Sensor
from mlagents_transfer.transfer.matching.actions import ActionChanges
from mlagents_transfer.transfer.matching.map_lines import Origins
from mlagents_transfer.transfer.matching.match import Match
from mlagents_transfer.transfer.matching.rays import alternation, recognise
from mlagents_transfer.transfer.matching.sensors import SensorChanges
from mlagents_transfer.transfer.matching.survey.action_options import action_options, effects
from mlagents_transfer.transfer.matching.survey.column_costs import ColumnCosts
from mlagents_transfer.transfer.matching.survey.column_statistics import (
    FEWEST_STEPS,
    ColumnStatistics,
    correlation_cost,
)
from mlagents_transfer.transfer.matching.survey.motion import moves_otherwise
from mlagents_transfer.transfer.matching.survey.recording import Play, Recording

MOST_COLUMNS_IN_EFFECTS = 100
MOST_CORRELATED_COLUMNS = 300

Factors = Mapping[int, float]  # by column of the new sensor's frame, which is divided by it


class Comparison:
    """`old` and `new` are indices among the source's sensors and all that the game sends."""

    def __init__(
        self,
        source: Encoder,
        old_sensors: Sequence[Sensor],
        probe: Play,
        recent: Play,
        recording: Recording,
        actions: ActionChanges,
    ) -> None:
        self.source, self.old_sensors, self.recording, self.actions = source, old_sensors, recording, actions
        self._statistics: dict[tuple[int, int], tuple[ColumnStatistics, ColumnStatistics]] = {}
        self.after = recording.play()
        self._probe, self._recent = probe, recent

    @cached_property
    def before(self) -> Play:
        """A short look sees only the starts of long episodes, so it is held against those."""
        starts = self._probe.up_to_age(self.after.ages.max(initial=0))
        return starts if len(starts.steps) >= 2 * FEWEST_STEPS else self._probe

    @property
    def has_enough_play(self) -> bool:
        return min(len(self.before.steps), len(self.after.steps)) >= FEWEST_STEPS

    def matters(self, old: int) -> np.ndarray:
        """Which columns of a frame the source has ever seen vary."""
        normaliser = self.source.fronts[old].normaliser
        return ~normaliser.constant.cpu().numpy()[-normaliser.sensor.width :]

    def sensors(self, old: int, new: int) -> tuple[Sensor, Sensor]:
        return self.old_sensors[old], self.recording.spec.sensors[new]

    def costs(self, old: int, new: int, factors: Factors | None = None) -> ColumnCosts:
        """Of one frame."""
        rows = _divided(self.recording.columns(new)[:, -self.recording.spec.sensors[new].width :], factors)
        statistics = self.statistics_of(old, new, factors) if self.has_enough_play else None
        return ColumnCosts(self.source.fronts[old].normaliser, rows, statistics)

    def correlation_cost(self, old: int, new: int, factors: Factors | None = None) -> Callable[[Origins], np.ndarray]:
        if not self.has_enough_play or self.recording.spec.sensors[new].width > MOST_CORRELATED_COLUMNS:
            return lambda origins: np.zeros(len(origins))
        return partial(correlation_cost, *self.statistics_of(old, new, factors))

    def moves_otherwise(self, match: Match) -> bool:
        """Whoever plays."""
        before, after = self._matched_columns([match])
        olds = [(play, each, self._actions_of(play)) for play, each in zip((self._probe, self._recent), before)]
        return moves_otherwise(olds, (self.after, after, self._actions_of(self.after)))

    def statistics_of(
        self, old: int, new: int, factors: Factors | None = None
    ) -> tuple[ColumnStatistics, ColumnStatistics]:
        if (old, new) not in self._statistics:
            self._statistics[old, new] = self.statistics(self.before.values[old], self.after.values[new])
        was, now = self._statistics[old, new]
        if factors:
            now = ColumnStatistics(self.after, _divided(self.after.values[new], factors), self._actions_of(self.after))
        return was, now

    def statistics(self, was: np.ndarray, now: np.ndarray) -> tuple[ColumnStatistics, ColumnStatistics]:
        """For any columns that are made from `before` and from `after`."""
        before, after = self.before, self.after
        return ColumnStatistics(before, was, self._actions_of(before)), ColumnStatistics(
            after, now, self._actions_of(after)
        )

    def _actions_of(self, play: Play) -> np.ndarray:
        """Those that both agents have, in one order."""
        changes = self.actions
        origins = [*changes.continuous, *(None if n is None else changes.old.continuous + n for n in changes.options)]
        if play is not self.after:
            return play.actions[:, [was for was in origins if was is not None]]
        signs = np.append(changes.signs, np.ones(len(changes.options)))
        return (play.actions * signs)[:, [now for now, was in enumerate(origins) if was is not None]]

    def frames(self, old: int, new: int) -> tuple[np.ndarray, np.ndarray]:
        return np.vstack([self._probe.values[old], self._recent.values[old]]), self.after.values[new]

    def rays(self, old: int, new: int) -> tuple[Rays | None, Rays | None]:
        """Each side's, if the game has said that it is a ray sensor, or its data are a ray sensor's."""
        was, now = (
            sensor.rays or (recognise(rows) if sensor.kind == "vector" and not sensor.values else None)
            for sensor, rows in zip(self.sensors(old, new), self.frames(old, new))
        )
        return was, now

    def has_other_rays(self, old: int, new: int) -> bool:
        """Whether their number or their order seems to have changed."""
        was, now = self.rays(old, new)
        assert was is not None and now is not None
        before, after = map(alternation, self.frames(old, new), (was, now))
        return was.period != now.period or (before * after < 0 and max(abs(before), abs(after)) >= 1)

    def action_options(
        self, sensors: SensorChanges, others: Iterable[ActionChanges] = ()
    ) -> dict[ActionChanges, float]:
        """Goes by the columns that are matched. The result has the `others` too."""
        (before, _), after = self._matched_columns(sensors.matches)
        if not (after.size and self.has_enough_play):
            was, now = (np.zeros((each.continuous + each.options, 0)) for each in (self.actions.old, self.actions.new))
        else:
            some = slice(None, None, 1 + after.shape[1] // MOST_COLUMNS_IN_EFFECTS)
            was, now = effects(self._probe, before[:, some]), effects(self.after, after[:, some])
        return action_options(self.actions, was, now, others)

    def _matched_columns(self, matches: Sequence[Match]) -> tuple[list[np.ndarray], np.ndarray]:
        """Returns them from the source's random play and its own, and from today's in the old units."""
        plays = self._probe, self._recent, self.after
        columns = [[np.zeros((len(play), 0))] for play in plays]
        for match in matches:
            old, new = self.sensors(match.old, match.new)
            # Counted from the end, the newest frame's columns are those of a play.
            links = [(was, now) for was, now in match.links(old) if now >= new.columns - new.width]
            for found, play in zip(columns, plays[:2]):
                found.append(play.values[match.old][:, [was - old.columns for was, _ in links]])
            factors = [match.factors.get(now, 1.0) for _, now in links]
            columns[2].append(self.after.values[match.new][:, [now - new.columns for _, now in links]] / factors)
        *before, after = map(np.hstack, columns)
        return before, after


def _divided(rows: np.ndarray, factors: Factors | None) -> np.ndarray:
    return rows / [factors.get(column, 1.0) for column in range(rows.shape[1])] if factors else rows
