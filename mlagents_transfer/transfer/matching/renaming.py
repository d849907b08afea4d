"""Tells from the game's names whether an agent of the same shapes is still the same."""

from mlagents_transfer.errors import Refusal
from mlagents_transfer.spec import AgentSpec
from mlagents_transfer.transfer.matching.actions import match_actions
from mlagents_transfer.transfer.matching.match import Unfit, match_columns


def rearrangements(old: AgentSpec, new: AgentSpec) -> list[str]:
    """Describes each value or action that is now in another place. One that only has another name is not."""
    found = []
    for index, sensor in enumerate(new.sensors):
        try:
            match = match_columns(old.sensors, new.sensors, index, index, None)
        except Unfit:  # Names were given or taken away, so that the rest cannot be told.
            continue
        if _has_moved(match.columns or ()):
            found.append(f"{sensor}: {match.change}")
    try:
        actions = match_actions(old.actions, new.actions, may_guess=True)
    except Refusal:  # No actuator has kept its name or its actions.
        return found
    return found + actions.words * (_has_moved(actions.continuous) or _has_moved(actions.options))


def _has_moved(origins: tuple[int | None, ...]) -> bool:
    return any(was not in (None, now) for now, was in enumerate(origins))
