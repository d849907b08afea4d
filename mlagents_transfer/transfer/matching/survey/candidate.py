"""One map of the whole agent."""

from dataclasses import dataclass
from typing import Any

from mlagents_transfer.spec import labels
from mlagents_transfer.transfer.matching.actions import ActionChanges
from mlagents_transfer.transfer.matching.map_lines import entry_for, map_line, states_columns
from mlagents_transfer.transfer.matching.sensors import SensorChanges
from mlagents_transfer.transfer.planning.plan import TransferRequest


@dataclass(frozen=True)
class Candidate:
    request: TransferRequest  # the config's, with the maps that were found
    sensors: SensorChanges
    actions: ActionChanges
    cost: float = 0.0
    unlike: tuple[str, ...] = ()  # the sensors in which most values behave unlike those that they are paired with
    leaves_out: str = ""  # the config's map that it does without

    @property
    def key(self) -> tuple[Any, ...]:
        """Is equal for two under which the old model would play alike."""
        matches = self.sensors.matches
        return self.actions, *((each.old, each.new, each.columns, *sorted(each.factors.items())) for each in matches)

    @property
    def lacks_values(self) -> bool:
        """Whether the old model has to do without some that it had."""
        old, matches = self.sensors.old, self.sensors.matches
        kept = {(each.old, was) for each in matches for was, _ in each.links(old[each.old])}
        return len(kept) < sum(sensor.columns for sensor in old)

    @property
    def unstated(self) -> list[tuple[int, int]]:
        """The old and the new index of each sensor that is paired, and whose columns the maps do not state."""
        changes, stated, names = self.sensors, self.request.sensor_map or {}, labels(self.sensors.new)
        return [
            (old, new)
            for old, new in changes.unplaced + [(each.old, each.new) for each in changes.matches]
            if not (states_columns(entry := stated.get(names[new])) or "scaled" in (entry or {}))
            and changes.old[old].size
            and changes.new[new].size
        ]

    def difference(self, other: "Candidate") -> str:
        """Returns the lines of config that would make this one out of the other."""
        own, others = (
            {each.new: (each.old, each.columns, each.factors) for each in side.sensors.matches}
            for side in (self, other)
        )
        names, stated = labels(self.sensors.new), self.request.sensor_map or {}
        changed = [names[new] for new in range(len(names)) if own.get(new) != others.get(new)]
        lines = [map_line({name: stated.get(name, entry_for(name)) for name in changed})] if changed else []
        return " with ".join(lines + [self.actions.map_line] * (self.actions != other.actions))
