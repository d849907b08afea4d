"""Tells whether runs were paid differently, so that their scores cannot be held against each other."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from mlagents_transfer.errors import Refusal
from mlagents_transfer.experience.rollout import Rollout
from mlagents_transfer.figures import figure
from mlagents_transfer.scoring.estimate import Answer
from mlagents_transfer.scoring.play import RATE_HORIZON, Play
from mlagents_transfer.storage.behavior_folder import BehaviorFolder
from mlagents_transfer.transfer.guarding.reward_units import prize_factor
from mlagents_transfer.transfer.guarding.source_scores import FEWEST_SAVED_STEPS
from mlagents_transfer.transfer.saved_play import SavedPlay


def reward_warnings(groups: Mapping[str, Sequence[Path]]) -> Iterator[str]:
    """Goes by the random play that each group's first run has saved, since that is the same whatever was learnt."""
    plays = {name: play for name, folders in groups.items() if folders and (play := _random_play(folders[0]))}
    names = list(plays)
    for name in names[1:]:
        first, other = (Play.of_saved(plays[each]) for each in (names[0], name))
        was, now = (play.by_rate(max(first.prize, other.prize)) for play in (first, other))
        if (factor := prize_factor(first.reward, other.reward)) != 1:
            finding = f"those of {name} are {factor:.2g} times as large"
        elif (now - was).against() != Answer.UNKNOWN:
            finding = (
                f"random play earns {figure(was.value)} and {figure(now.value)} in up to {RATE_HORIZON:,} decisions"
            )
        else:
            continue
        yield (
            f"{names[0]} and {name} seem to have different rewards or levels: {finding}. To compare their models in "
            "one game, use `evaluate` with --baseline."
        )


def _random_play(folder: Path) -> Rollout | None:
    with contextlib.suppress(Refusal):
        if (newest := BehaviorFolder(folder).newest()) and (
            play := SavedPlay(newest).probe
        ).steps >= FEWEST_SAVED_STEPS:
            return play
    return None
