"""Two teams that take turns in each arena, for self-play."""

import numpy as np
from mlagents_envs.communicator_objects.command_pb2 import RESET
from mlagents_envs.communicator_objects.unity_rl_input_pb2 import UnityRLInputProto

from mlagents_transfer.player.academy import Messenger
from mlagents_transfer.player.world import World


class Duels(Messenger):
    def __init__(self, world: World, seed: int, rival: str | None = None) -> None:
        super().__init__(world, seed, rival, teams=2)
        world.game.is_duel, self._turn = True, np.zeros(world.game.agents, int)

    def _respond(self, command: UnityRLInputProto) -> None:
        finished = self._world.everyone if command.command == RESET else self._play(command)
        self._world.reset(finished)
        self._turn[finished] = self._rng.integers(2, size=len(finished))
        if not self._is_introduced:
            self._turn = self._world.everyone % 2  # so that both teams appear in the first message
        for arena, team in enumerate(self._turn):
            self._report(arena, team, 0.0, None)

    def _play(self, command: UnityRLInputProto) -> np.ndarray:
        """Plays one move in each arena, and returns the arenas whose game has ended."""
        rewards, over, timed_out = self._step(arenas := np.argsort(self._turn, kind="stable"), command)
        for arena, reward, is_late in zip(arenas[over], rewards[over], timed_out[over]):
            self._report(arena, self._turn[arena], reward, is_late)
            self._report(arena, 1 - self._turn[arena], -reward, is_late)
        self._turn = 1 - self._turn
        return arenas[over]

    def _report(self, arena: int, team: int, reward: float, timed_out: bool | None) -> None:
        self._send(team, 2 * arena + team, arena, reward, None, timed_out)
