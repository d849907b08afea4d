"""The player's games, by the name that --game takes."""

import numpy as np

from mlagents_transfer.errors import known_choice
from mlagents_transfer.player.games.ball import Ball, BallTarget
from mlagents_transfer.player.games.collector import Collector, HybridCollector
from mlagents_transfer.player.games.doom import DoomGame
from mlagents_transfer.player.games.game import Game
from mlagents_transfer.player.games.grid import Grid
from mlagents_transfer.player.games.gym import GymGame
from mlagents_transfer.player.games.pole import Pole
from mlagents_transfer.player.games.riddles import Lock, Nim, Recall, ScriptedNim, Vault
from mlagents_transfer.player.games.rooms import Rooms

GAMES: dict[str, type[Game]] = {
    "3dball": Ball,
    "ball_target": BallTarget,
    "collector": Collector,
    "hybrid_collector": HybridCollector,
    "grid": Grid,
    "pole": Pole,
    "rooms": Rooms,
    "recall": Recall,
    "lock": Lock,
    "vault": Vault,
    "nim": Nim,
    "scripted_nim": ScriptedNim,
}
ANY_GYM_GAME, ANY_DOOM_GAME = "gym:<id>", "doom:<scenario>"
_FAMILIES: dict[str, type[GymGame] | type[DoomGame]] = {"gym": GymGame, "doom": DoomGame}


def make_game(name: str, agents: int | None, rng: np.random.Generator) -> Game:
    family, colon, member = name.partition(":")
    if colon and family.lower() in _FAMILIES:
        return _FAMILIES[family.lower()](member.strip(), agents, rng)
    kind = GAMES[known_choice(name, [*GAMES, ANY_GYM_GAME, ANY_DOOM_GAME], "game")]
    return kind(agents or kind.agents, rng)
