"""Chooses who answers the trainer for a game."""

from collections.abc import Sequence

from mlagents_transfer.errors import Refusal
from mlagents_transfer.player.academy import Academies, Player
from mlagents_transfer.player.channels.layouts import WithLayouts
from mlagents_transfer.player.duels import Duels
from mlagents_transfer.player.games.teams import TeamGame
from mlagents_transfer.player.groups import Groups
from mlagents_transfer.player.world import World


def player_for(worlds: Sequence[World], seed: int, irregular: bool = False, rival: str | None = None) -> Player:
    """Each world is a behaviour. `rival` is another name for the behaviour of a duel's second team."""
    return WithLayouts(_player_for(worlds, seed, irregular, rival), worlds)


def _player_for(worlds: Sequence[World], seed: int, irregular: bool, rival: str | None) -> Player:
    world = worlds[0]
    if any(isinstance(each.game, TeamGame) for each in worlds):
        if len(worlds) > 1 or world.rules.endless or world.rules.pays_at_end or world.rules.group_reward:
            raise Refusal("A team game takes none of --second, --endless, --pay-at-end and --group-reward.")
        return Groups(world, seed, irregular, rival)
    if not world.game.is_duel:
        return Academies(worlds, seed, irregular)
    if len(worlds) > 1 or irregular:
        raise Refusal("--duel goes with neither --second nor --irregular. Leave one out.")
    return Duels(world, seed, rival)
