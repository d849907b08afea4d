"""The player's games, by the name that --game takes."""

from typing import cast

import numpy as np

from mlagents_transfer.errors import Refusal, known_choice
from mlagents_transfer.player.games.ball import Ball, BallTarget
from mlagents_transfer.player.games.collector import Collector, HybridCollector
from mlagents_transfer.player.games.doom import DoomGame
from mlagents_transfer.player.games.game import Game
from mlagents_transfer.player.games.grid import Grid
from mlagents_transfer.player.games.gym import GymGame
from mlagents_transfer.player.games.lists import FewTargets, ManyTargets, Shop, Targets
from mlagents_transfer.player.games.pole import Pole
from mlagents_transfer.player.games.riddles import Lock, Nim, Recall, ScriptedNim, Vault
from mlagents_transfer.player.games.rooms import Rooms
from mlagents_transfer.player.games.teams import Escape, Football, Push, TeamGame
from mlagents_transfer.player.games.yard import Fork, Yard

GAMES: dict[str, type[Game]] = {
    "3dball": Ball,
    "ball_target": BallTarget,
    "collector": Collector,
    "hybrid_collector": HybridCollector,
    "grid": Grid,
    "pole": Pole,
    "rooms": Rooms,
    "yard": Yard,
    "fork": Fork,
    "recall": Recall,
    "lock": Lock,
    "vault": Vault,
    "targets": Targets,
    "few_targets": FewTargets,
    "many_targets": ManyTargets,
    "shop": Shop,
    "nim": Nim,
    "scripted_nim": ScriptedNim,
    "push": Push,
    "escape": Escape,
    "football": Football,
}
ANY_GYM_GAME, ANY_DOOM_GAME = "gym:<id>", "doom:<scenario>"
_FAMILIES: dict[str, type[GymGame] | type[DoomGame]] = {"gym": GymGame, "doom": DoomGame}


def make_game(
    name: str, agents: int | None, rng: np.random.Generator, team_size: int | None = None, is_duel: bool = False
) -> Game:
    family, colon, member = name.partition(":")
    outside = _FAMILIES.get(family.lower()) if colon else None
    kind = outside or GAMES[known_choice(name, [*GAMES, ANY_GYM_GAME, ANY_DOOM_GAME], "game")]
    if is_duel and not kind.has_rival:
        raise Refusal(f"{name} has no opponent. Leave out --duel, or use --game nim or football.")
    if issubclass(kind, TeamGame):
        return kind(agents or kind.agents, rng, team_size, is_duel)
    if team_size is not None:
        raise Refusal(f"{name} has no teams. Leave out --team-size, or use --game push, escape or football.")
    game = outside(member.strip(), agents, rng) if outside else cast(type[Game], kind)(agents or kind.agents, rng)
    game.is_duel = is_duel
    return game
