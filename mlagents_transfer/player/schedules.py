"""Players that wrap another, and change when its messages are sent."""

from collections import defaultdict, deque

from mlagents_envs.communicator_objects.agent_action_pb2 import AgentActionProto
from mlagents_envs.communicator_objects.brain_parameters_pb2 import BrainParametersProto
from mlagents_envs.communicator_objects.command_pb2 import RESET
from mlagents_envs.communicator_objects.unity_output_pb2 import UnityOutputProto
from mlagents_envs.communicator_objects.unity_rl_input_pb2 import UnityRLInputProto

from mlagents_transfer.player.academy import Player


class Stop(Exception):
    """The game ends the connection, as the Editor does when Play mode is left."""


class StoppedAfter:
    def __init__(self, player: Player, messages: int) -> None:
        self._player, self._left = player, messages

    def answer(self, command: UnityRLInputProto) -> UnityOutputProto:
        self._left -= 1
        if self._left < 0:
            raise Stop
        return self._player.answer(command)


class Staggered:
    """Spreads each round of decisions over `period` messages, as Decision Requesters with different Decision Steps do.

    The game moves once all have been answered. As in Unity, `done` records wait for no agent's turn.
    """

    def __init__(self, player: Player, period: int) -> None:
        self._player, self._period = player, period
        self._unsent, self._sent = deque[UnityOutputProto](), UnityOutputProto()
        self._round = UnityOutputProto()
        self._actions: dict[tuple[str, int], AgentActionProto] = {}
        self._side_channel = b""
        self._unintroduced: dict[str, BrainParametersProto] = {}

    def answer(self, command: UnityRLInputProto) -> UnityOutputProto:
        self._side_channel += command.side_channel
        if command.command != RESET:
            for team in self._sent.rl_output.agentInfos:
                self._actions.update(zip(_asking(self._sent, team), command.agent_actions[team].value))
        if command.command == RESET or not self._unsent:
            self._play_round(UnityRLInputProto(command=command.command, side_channel=self._side_channel))
        self._sent = message = self._unsent.popleft()
        for team in self._unintroduced.keys() & message.rl_output.agentInfos.keys():
            message.rl_initialization_output.brain_parameters.append(self._unintroduced.pop(team))
        return message

    def _play_round(self, command: UnityRLInputProto) -> None:
        for team in () if command.command == RESET else self._round.rl_output.agentInfos:
            command.agent_actions[team].value.extend(self._actions[each] for each in _asking(self._round, team))
        self._round, self._actions, self._side_channel = self._player.answer(command), {}, b""
        self._unintroduced |= {each.brain_name: each for each in self._round.rl_initialization_output.brain_parameters}
        by_step: dict[int, UnityOutputProto] = defaultdict(UnityOutputProto)
        for team, records in self._round.rl_output.agentInfos.items():
            for record in records.value:
                by_step[0 if record.done else record.id % self._period].rl_output.agentInfos[team].value.append(record)
        self._unsent = deque(by_step[step] for step in sorted(by_step))
        self._unsent[0].rl_output.side_channel = self._round.rl_output.side_channel


def _asking(message: UnityOutputProto, team: str) -> list[tuple[str, int]]:
    return [(team, each.id) for each in message.rl_output.agentInfos[team].value if not each.done]
