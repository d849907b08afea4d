"""Turns a survey into the sensor_map entries that the user left out, or into the likeliest ones to paste."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

import numpy as np

from mlagents_transfer.spec import labels
from mlagents_transfer.transfer.matching.map_lines import Entry, Origins, at_the_end, entry_for, map_line, spans
from mlagents_transfer.transfer.matching.match import is_named_rays, is_picture
from mlagents_transfer.transfer.matching.rays import Rays
from mlagents_transfer.transfer.matching.sensors import SensorChanges
from mlagents_transfer.transfer.matching.survey.alignment import (
    CLEAR,
    Costs,
    align,
    chance_lead,
    cost_of,
    unlike_columns,
)
from mlagents_transfer.transfer.matching.survey.comparison import Comparison
from mlagents_transfer.transfer.matching.survey.ray_reading import read_rays

FOUND = "found from the data"
DECORRELATED = 1.2  # the correlation cost at which a column is not the one that it is paired with
MOST_UNLIKE_SHARE = 1 / 3  # of a sensor's columns, for it to be the same sensor


@dataclass
class Findings:
    found: dict[str, Entry] = field(default_factory=dict)
    likeliest: dict[str, Entry] = field(default_factory=dict)  # for the user to confirm
    doubts: list[str] = field(default_factory=list)  # why
    warnings: list[str] = field(default_factory=list)
    reasons: list[str] = field(default_factory=list)  # for the method, where the data have chosen it
    may_clear_up: bool = False  # with more play

    @property
    def troubles(self) -> int:
        return len(self.doubts) + len(self.warnings)

    def refusal(self, behavior: str, stated: Mapping[str, Entry]) -> str:
        return (
            f"{behavior}'s sensors cannot be matched to the old model's, so it has not been trained:"
            + "".join(f"\n  - {doubt}" for doubt in self.doubts)
            + "\nThis is the likeliest map, with positions counted from 0. Correct it where it is wrong, and put it "
            f"under its hyperparameters (or set `transfer_method: align`, which needs no map):"
            f"\n  {map_line({**stated, **self.likeliest})}"
        )


def pairs_to_place(
    changes: SensorChanges, stated: Mapping[str, Entry], for_teacher: Collection[int]
) -> list[tuple[int, int]]:
    """The old and new index of each sensor whose columns neither the user nor the protocol vouches for."""
    names, pairs = labels(changes.new), list(changes.unplaced)
    for match in changes.matches:
        unsaid = match.guessed or names[match.new] not in stated
        if unsaid and not (match.recoloured or match.resized) and match.new not in for_teacher:
            pairs.append((match.old, match.new))
    return [(old, new) for old, new in pairs if changes.old[old].size and changes.new[new].size]


class Reader:
    """Reads one survey."""

    def __init__(self, comparison: Comparison, changes: SensorChanges) -> None:
        self._comparison, self._changes = comparison, changes
        self._old_names, self._new_names = labels(changes.old), labels(changes.new)
        self.findings = Findings()

    def tell_rivals_apart(self) -> None:
        """An old sensor is a new one if it is like that one alone, and that one like no other."""
        rivals = self._changes.rivals
        costs = {pair: cost for pair in rivals if (cost := self._cost_as_one(*pair)) is not None}
        taken: list[tuple[int, int]] = []
        for old, new in sorted(costs, key=costs.__getitem__):
            if any(old == was or new == now for was, now in taken):
                continue
            taken.append((old, new))
            entry, sensor = entry_for(self._old_names[old]), self._changes.new[new]
            others = [cost for (was, now), cost in costs.items() if (was == old) != (now == new)]
            if self._comparison.has_enough_play and min(others, default=np.inf) - costs[old, new] >= CLEAR:
                self.findings.found[self._new_names[new]] = {**entry, "basis": "told from the others by its data"}
            else:
                self._doubt(
                    new, entry, f"{sensor} may be the old model's {self._changes.old[old]}, but the data leave it open"
                )
        for new in {new for _, new in rivals}.difference(new for _, new in taken):
            self.findings.found[self._new_names[new]] = entry_for(None)

    def _cost_as_one(self, old: int, new: int) -> float | None:
        """None if they are not one sensor."""
        was, now = self._changes.old[old], self._changes.new[new]
        if was.shape != now.shape and not self._comparison.has_enough_play:
            return None
        same_width, rays = was.width == now.width, self._comparison.rays(old, new)
        if not same_width and (any(rays) or is_picture(was)):
            return 0.0 if all(rays) else None
        costs = self._comparison.costs(old, new)
        origins = list(range(now.width)) if same_width else align(costs, self._comparison.matters(old)).origins
        paired = [column for column in origins if column is not None]
        alike = len(paired) - len(unlike_columns(origins, costs))
        if same_width:
            return cost_of(origins, costs) if alike >= (1 - MOST_UNLIKE_SHARE) * now.width else None
        # Among columns of any number, a few are alike by chance.
        return cost_of(origins, costs) if alike == len(paired) >= max(2, max(was.width, now.width) / 2) else None

    def place(self, old: int, new: int, guessed: bool) -> None:
        """Finds the columns of one sensor. `guessed`: not even that it is the same sensor is known."""
        was, now = self._changes.old[old], self._changes.new[new]
        rays = self._comparison.rays(old, new)
        named = is_named_rays(was) and is_named_rays(now)
        if (all(rays) and rays[0] != rays[1]) or (was.width != now.width and (named or any(rays))):
            self._place_rays(old, new, *rays)
            return
        costs, matters = self._comparison.costs(old, new), self._comparison.matters(old)
        decorrelation = self._comparison.correlation_cost(old, new)

        def correlation_cost(origins: Origins) -> float:
            return decorrelation(origins).sum() / 2  # each correlation is counted for both of its columns

        best, usual = align(costs, matters, correlation_cost), at_the_end(was.width, now.width)
        unlike = unlike_columns(best.origins, costs) or decorrelation(best.origins).max() >= DECORRELATED
        entry = entry_for(self._old_names[old], best.origins, was.width)
        inserted = np.array(entry["inserted"], int)
        moved = any((costs[np.array([column]), inserted] < CLEAR).any() for column in entry["removed"])
        margin = CLEAR + chance_lead(best.origins, usual, costs, decorrelation(best.origins))
        stands = now.width >= was.width and cost_of(usual, costs) + correlation_cost(usual) < best.cost + margin
        if stands or (was.width == now.width and (moved or any(rays) or is_picture(was))):
            is_open = now.width > was.width and (best.lead < CLEAR or best.origins != usual)
            self._keep(old, new, costs, decorrelation(usual), guessed, is_open)
        elif best.lead >= CLEAR and not unlike and not moved and len(entry["removed"]) < was.width:
            self.findings.found[self._new_names[new]] = {**entry, "basis": FOUND}
        elif (
            self._comparison.has_enough_play
            and len(entry["removed"]) + len(unlike_columns(best.origins, costs)) > was.width / 2
            and now.width >= was.width
        ):
            self._rewritten(old, new)
        else:
            self._doubt(new, entry, f"{now} was {was}, and the data do not show for sure which values came or went")

    def _keep(self, old: int, new: int, costs: Costs, decorrelation: np.ndarray, guessed: bool, is_open: bool) -> None:
        """Every old column stays where it was."""
        was, now = self._changes.old[old], self._changes.new[new]
        unlike = unlike_columns(at_the_end(was.width, now.width), costs)
        finding = f"{now} does not look like the old model's {was}: its columns {spans(unlike)} behave otherwise"
        if (
            self._comparison.has_enough_play
            and len(unlike) > (MOST_UNLIKE_SHARE if guessed or was.width != now.width else 1) * was.width
        ):
            self._rewritten(old, new)
        elif guessed and len(unlike) > MOST_UNLIKE_SHARE * was.width:
            self._doubt(new, entry_for(None), f"{finding}. If it is that sensor all the same, give its name for null")
        elif unlike:
            self.findings.may_clear_up = True
            self.findings.warnings.append(f"{finding}. If values were reordered or replaced, the agent misreads them.")
        elif decorrelation.max() >= DECORRELATED:
            self.findings.may_clear_up = True
            columns = spans(np.flatnonzero(decorrelation >= DECORRELATED).tolist())
            self.findings.warnings.append(
                f"{now}: its columns {columns} do not move together as the old model's did. "
                "If values were reordered or replaced, the agent misreads them: say so in sensor_map."
            )
        elif is_open:
            self.findings.may_clear_up = True
            self.findings.warnings.append(
                f"{now} is taken to have grown at its end, but its data fit other places as well. If the new values "
                "are elsewhere, stop, and give their positions as `inserted` in sensor_map."
            )

    def _place_rays(self, old: int, new: int, was: Rays | None, now: Rays | None) -> None:
        entry, sensor = entry_for(self._old_names[old]), self._changes.new[new]
        rays, is_sure = read_rays(self._comparison, old, new, was, now)
        if is_sure:
            self.findings.found[self._new_names[new]] = {**entry, "rays": rays, "basis": f"{FOUND}, at the old spread"}
            return
        self._doubt(
            new,
            {**entry, "rays": rays},
            f"{sensor} is a ray sensor, which does not grow at its end, and no data show its Max Ray Degrees. Copy "
            "the old and the new values from the Inspector; list the tags by name, unless only the last ones changed",
            may_clear_up=bool(was and now and was.per_direction == now.per_direction),
        )

    def _rewritten(self, old: int, new: int) -> None:
        # A short look can mislead, and for a sensor that shows no edit, the mistake would throw a whole skill away.
        self.findings.may_clear_up |= self._changes.old[old] == self._changes.new[new]
        self.findings.found[self._new_names[new]] = entry_for(None)
        self.findings.reasons.append(
            f"{self._changes.new[new]} does not behave like the old model's {self._changes.old[old]}"
        )

    def _doubt(self, new: int, likeliest: Entry, why: str, may_clear_up: bool = True) -> None:
        self.findings.likeliest[self._new_names[new]] = likeliest
        self.findings.doubts.append(why)
        self.findings.may_clear_up |= may_clear_up
