"""Two teams that take turns in each arena, for self-play."""

import numpy as np
from mlagents_envs.communicator_objects.command_pb2 import RESET
from mlagents_envs.communicator_objects.unity_output_pb2 import UnityOutputProto
from mlagents_envs.communicator_objects.unity_rl_input_pb2 import UnityRLInputProto

from mlagents_transfer.player.messages import RecordWriter, brain_parameters
from mlagents_transfer.player.world import World


class Duels:
    def __init__(self, world: World, seed: int, rival: str | None = None) -> None:
        """`rival` gives the second team its own behaviour name, so that the game is trained as an asymmetric one."""
        world.game.is_duel = True
        self._world = world
        self._teams = [f"{world.game.behavior}?team=0", f"{rival or world.game.behavior}?team=1"]
        self._rng = np.random.default_rng([seed, 1])
        self._writer = RecordWriter(world.spec.sensors, world.uncompressed)
        self._turn = np.zeros(world.game.agents, int)
        self._introduced = False

    def answer(self, command: UnityRLInputProto) -> UnityOutputProto:
        world, output = self._world, UnityOutputProto()
        finished = world.everyone if command.command == RESET else self._play(command, output)
        world.reset(finished)
        self._turn[finished] = self._rng.integers(2, size=len(finished))
        if not self._introduced:
            self._turn = world.everyone % 2  # so that both teams appear in the first message
            brains = (brain_parameters(team, world.spec.actions) for team in self._teams)
            output.rl_initialization_output.brain_parameters.extend(brains)
            self._introduced = True
        for arena, team in enumerate(self._turn):
            self._report(output, arena, team, 0.0, done=False)
        return output

    def _play(self, command: UnityRLInputProto, output: UnityOutputProto) -> np.ndarray:
        """Plays one move in each arena, and returns the arenas whose game has ended."""
        arenas = np.argsort(self._turn, kind="stable")
        actions = [action for team in self._teams for action in command.agent_actions[team].value]
        continuous = np.array([action.continuous_actions[:] for action in actions], float)
        discrete = np.array([action.discrete_actions[:] for action in actions], int)
        rewards, over, timed_out = self._world.step(arenas, continuous, discrete)
        for arena, reward, is_late in zip(arenas[over], rewards[over], timed_out[over].tolist()):
            self._report(output, arena, self._turn[arena], reward, True, is_late)
            self._report(output, arena, 1 - self._turn[arena], -reward, True, is_late)
        self._turn = 1 - self._turn
        return arenas[over]

    def _report(
        self, output: UnityOutputProto, arena: int, team: int, reward: float, done: bool, timed_out: bool = False
    ) -> None:
        observations = [observation[arena] for observation in self._world.observations]
        record = self._writer.record(2 * arena + team, observations, reward, None, done, timed_out)
        output.rl_output.agentInfos[self._teams[team]].value.append(record)
