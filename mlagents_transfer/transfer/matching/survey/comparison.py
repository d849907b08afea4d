"""Compares play in the changed game with the source's random play."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from mlagents_transfer import converters
from mlagents_transfer.networks.encoder import Encoder
from mlagents_transfer.transfer.matching.actions import ActionChanges
from mlagents_transfer.transfer.matching.map_lines import Origins
from mlagents_transfer.transfer.matching.match import Match
from mlagents_transfer.transfer.matching.rays import Rays, alternation, recognise
from mlagents_transfer.transfer.matching.sensors import SensorChanges
from mlagents_transfer.transfer.matching.survey.action_order import effects, find_order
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
ORDER_HINT = 0.3


class Comparison:
    """`old` and `new` are indices among the source's sensors and all that the game sends."""

    def __init__(
        self, source: Encoder, probe: Play, recent: Play, recording: Recording, actions: ActionChanges
    ) -> None:
        self.source, self.recording, self.actions = source, recording, actions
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

    def costs(self, old: int, new: int) -> ColumnCosts:
        """Of one frame."""
        rows = self.recording.columns(new)[:, -self.recording.spec.sensors[new].width :]
        statistics = self.statistics(self.before.values[old], self.after.values[new]) if self.has_enough_play else None
        return ColumnCosts(self.source.fronts[old].normaliser, rows, statistics)

    def correlation_cost(self, old: int, new: int) -> Callable[[Origins], np.ndarray]:
        if not self.has_enough_play or self.recording.spec.sensors[new].width > MOST_CORRELATED_COLUMNS:
            return lambda origins: np.zeros(len(origins))
        return partial(correlation_cost, *self.statistics(self.before.values[old], self.after.values[new]))

    def moves_otherwise(self, match: Match) -> bool:
        """Whoever plays. Only for a sensor that kept its width."""
        plays = [(play, play.values[match.old], self._actions_of(play)) for play in (self._probe, self._recent)]
        return moves_otherwise(plays, (self.after, self.after.values[match.new], self._actions_of(self.after)))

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
        places = [now if play is self.after else was for now, was in enumerate(origins) if was is not None]
        return play.actions[:, places]

    def rays(self, old: int, new: int) -> tuple[Rays | None, Rays | None]:
        """Each side's, if its data are a ray sensor's. An order that they do not show is taken to be the other's."""
        if self.recording.spec.sensors[new].kind != "vector":
            return None, None
        frames = np.vstack([self._probe.values[old], self._recent.values[old]]), self.after.values[new]
        layouts = [recognise(rows) for rows in frames]
        signs = [0.0 if rays is None else alternation(rows, rays) for rows, rays in zip(frames, layouts)]
        surest = max(signs, key=abs)
        # Where one side's order is sure, these rays are close enough to show it, and a hint on the other side counts.
        orders = [True if abs(surest) < 1 else (sign if abs(sign) > ORDER_HINT else surest) > 0 for sign in signs]
        was, now = (None if rays is None else replace(rays, alternating=order) for rays, order in zip(layouts, orders))
        return was, now

    def action_map(self, sensors: SensorChanges, lead: float) -> dict[str, Any] | None:
        """If the actions seem to be in another order, going by the columns that are matched."""
        pairs = []
        for match in sensors.matches:
            old, new = sensors.old[match.old], sensors.new[match.new]
            # Counted from the end, the newest frame's columns are those of a play.
            links = [(was - old.columns, now - new.columns) for was, now in match.links(old)]
            before, after = self._probe.values[match.old], self.after.values[match.new]
            pairs += [(before[:, was], after[:, now]) for was, now in links if now >= -new.width]
        if not (pairs and self.has_enough_play):
            return None
        before, after = (np.column_stack(side[:: 1 + len(side) // MOST_COLUMNS_IN_EFFECTS]) for side in zip(*pairs))
        changes = self.actions
        usual = {"continuous": list(changes.continuous), "branches": [branch.old for branch in changes.branches]}
        found = find_order(
            changes.old, changes.new, effects(self._probe, before), effects(self.after, after), usual, lead
        )
        return None if found is None else converters.action_map(found)
