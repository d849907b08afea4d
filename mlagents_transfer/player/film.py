"""Draws the first agent's play into a GIF."""

from pathlib import Path

import numpy as np
from mlagents_envs.communicator_objects.command_pb2 import RESET
from mlagents_envs.communicator_objects.unity_output_pb2 import UnityOutputProto
from mlagents_envs.communicator_objects.unity_rl_input_pb2 import UnityRLInputProto
from PIL import Image

from mlagents_transfer.errors import Refusal
from mlagents_transfer.player.academy import Player
from mlagents_transfer.player.games.perception import paint, shrink
from mlagents_transfer.player.world import World

MOST_FRAMES, SIDE, MILLISECONDS = 300, 192, 80


class Film:
    """Wraps a player. It starts again at each reset, since what came before was not the model's play."""

    def __init__(self, player: Player, world: World, path: Path) -> None:
        self._player, self._world, self._path = player, world, path
        self._frames: list[Image.Image] = []

    def answer(self, command: UnityRLInputProto) -> UnityOutputProto:
        output = self._player.answer(command)
        if command.command == RESET:
            self._frames.clear()
        if len(self._frames) < MOST_FRAMES:
            colours = self._picture()[0].transpose(1, 2, 0)
            self._frames.append(Image.fromarray(np.rint(255 * colours).astype(np.uint8)))
        return output

    def _picture(self) -> np.ndarray:
        game, who = self._world.game, self._world.everyone[:1]
        try:
            return shrink(game.screens(who), SIDE)
        except Refusal:  # It draws no screen of its own, or not on this machine.
            return paint(game.scene(who), SIDE)

    def close(self) -> None:
        if self._frames:
            self._frames[0].save(
                self._path, "GIF", save_all=True, append_images=self._frames[1:], duration=MILLISECONDS, loop=0
            )
