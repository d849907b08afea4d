"""The player's games, by the name that --game takes."""

from mlagents_transfer.player.games.ball import Ball, BallTarget
from mlagents_transfer.player.games.collector import Collector, HybridCollector
from mlagents_transfer.player.games.game import Game
from mlagents_transfer.player.games.grid import Grid
from mlagents_transfer.player.games.pole import Pole
from mlagents_transfer.player.games.riddles import Lock, Nim, Recall, ScriptedNim, Vault

GAMES: dict[str, type[Game]] = {
    "3dball": Ball,
    "ball_target": BallTarget,
    "collector": Collector,
    "hybrid_collector": HybridCollector,
    "grid": Grid,
    "pole": Pole,
    "recall": Recall,
    "lock": Lock,
    "vault": Vault,
    "nim": Nim,
    "scripted_nim": ScriptedNim,
}
