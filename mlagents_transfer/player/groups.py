"""Answers the trainer for a team game, as Unity does for agents that are registered in a SimpleMultiAgentGroup."""

import itertools

import numpy as np
from mlagents_envs.communicator_objects.command_pb2 import RESET
from mlagents_envs.communicator_objects.unity_rl_input_pb2 import UnityRLInputProto

from mlagents_transfer.player.academy import Messenger
from mlagents_transfer.player.games.teams import TeamGame
from mlagents_transfer.player.world import World

LATEST_SPAWN = 5  # decisions into an episode


class Groups(Messenger):
    def __init__(self, world: World, seed: int, irregular: bool = False, rival: str | None = None) -> None:
        """With `irregular`, each team's last agent is spawned late, and every episode has new agents."""
        assert isinstance(game := world.game, TeamGame)
        super().__init__(world, seed, rival, teams=1 + game.is_duel)
        self._game, self._irregular = game, irregular
        self._arena, seat = game.seats(world.everyone)
        self._team, self._may_be_late = seat // game.team_size, (seat % game.team_size == max(game.team_size - 1, 1))
        self._ids, self._new_ids = world.everyone.copy(), itertools.count(game.agents)
        self._rewards = np.zeros((2, game.agents))  # each agent's own and its group's, since its last record
        self._delay, self._has_ended = np.zeros(game.agents, int), np.zeros(game.agents, bool)
        self._is_off = np.zeros(game.agents, bool)  # One that dies is switched off, and comes back with a new id.
        self._asked = world.everyone[:0]

    def _respond(self, command: UnityRLInputProto) -> None:
        if command.command == RESET:
            self._begin(self._world.everyone)
        elif len(self._asked):
            self._play(command)
        self._asked = np.flatnonzero(~self._has_ended & (self._delay <= 0) & (not self._sends_endings_alone()))
        allowed = self._world.allowed()
        for agent in self._asked:
            self._report(agent, allowed, None)

    def _begin(self, who: np.ndarray) -> None:
        self._world.reset(who)
        returning = who if self._irregular else who[self._is_off[who]]
        self._ids[returning] = [next(self._new_ids) for _ in returning]
        self._rewards[:, who] = self._has_ended[who] = self._is_off[who] = 0
        if self._irregular:
            self._delay[who] = self._may_be_late[who] * self._rng.integers(LATEST_SPAWN + 1, size=len(who))

    def _play(self, command: UnityRLInputProto) -> None:
        who = self._asked[np.argsort(self._team[self._asked], kind="stable")]
        reward, over, timed_out = self._step(who, command)
        own = self._world.rules.reward_scale * self._game.own_reward[who]
        self._rewards[:, who] = own, reward - own
        self._is_off[who] = ~self._game.is_alive[self._game.seats(who)]
        # As at GroupEpisodeInterrupted, all that are alive time out together, also those that were spawned late.
        timed_out = np.isin(self._arena[who], self._arena[who[timed_out]]) & (timed_out | ~over)
        over |= timed_out
        for agent, is_late in zip(who[over], timed_out[over]):
            self._report(agent, None, is_late)
        self._has_ended[who[over]] = True
        self._delay -= 1
        self._begin(np.flatnonzero(~np.isin(self._arena, self._arena[who[~over]])))

    def _report(self, agent: int, allowed: np.ndarray | None, timed_out: bool | None) -> None:
        own, shared = self._rewards[:, agent]
        record = self._send(self._team[agent], self._ids[agent], agent, own, allowed, timed_out)
        record.group_id, record.group_reward = 1 + agent // self._game.team_size, shared
        self._rewards[:, agent] = 0
