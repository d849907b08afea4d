"""What the player puts on the wire, read by the host's own code and held against Unity's recordings."""

import subprocess
import sys
from collections import Counter

import numpy as np
import pytest
from mlagents.trainers.demo_loader import load_demonstration
from mlagents_envs.base_env import ActionTuple
from mlagents_envs.communicator_objects.command_pb2 import RESET
from mlagents_envs.communicator_objects.unity_rl_input_pb2 import UnityRLInputProto
from mlagents_envs.rpc_utils import behavior_spec_from_proto

from mlagents_transfer.player import main as player
from mlagents_transfer.player.academy import Academy
from mlagents_transfer.player.games import GAMES
from mlagents_transfer.player.messages import RecordWriter, brain_parameters
from mlagents_transfer.player.players import player_for
from mlagents_transfer.player.schedules import Staggered
from mlagents_transfer.player.sensors import SENSOR_SETS
from mlagents_transfer.player.world import Rules, World
from mlagents_transfer.spec import AgentSpec
from tests.host import connect


def recording(unity, name):
    behavior, pairs, _ = load_demonstration(str(unity / "demos" / f"Expert{name}.demo"))
    return behavior, [pair.agent_info for pair in pairs]


@pytest.mark.parametrize("name", ["3DBall", "3DBallHard", "Basic", "Hallway"])
def test_our_records_are_unitys_byte_for_byte(unity, name):
    behavior, records = recording(unity, name)
    spec = AgentSpec.from_host(behavior)
    writer = RecordWriter(spec.sensors)
    for real in records[:300]:
        observations = [np.array(each.float_data.data) for each in real.observations]
        allowed = ~np.array(real.action_mask) if real.action_mask else None
        ours = writer.record(real.id, observations, real.reward, allowed, real.done, real.max_step_reached)
        for observation in ours.observations:
            observation.ClearField("dimension_properties")  # newer than the recordings
        assert ours.SerializeToString() == real.SerializeToString()
    assert behavior_spec_from_proto(brain_parameters(name, spec.actions), records[0]) == behavior


@pytest.mark.parametrize(("name", "sensors"), [("3DBall", "state"), ("3DBallHard", "poses")])
def test_our_ball_opens_an_episode_as_unitys_does(unity, name, sensors):
    behavior, (real, *_) = recording(unity, name)
    output = Academy(World("3dball", sensors), 0).answer(UnityRLInputProto(command=RESET))
    (brain,) = output.rl_initialization_output.brain_parameters
    records = output.rl_output.agentInfos["3DBall?team=0"].value
    assert len(records) == 12 and behavior_spec_from_proto(brain, records[0]).action_spec == behavior.action_spec
    ours, theirs = (np.array(each.observations[0].float_data.data) for each in (records[0], real))
    assert records[0].reward == real.reward
    np.testing.assert_array_equal(ours == 0, theirs == 0)  # no velocity yet, or zeros in the older frames
    np.testing.assert_array_equal(ours == 4, theirs == 4)  # the ball's height


@pytest.mark.parametrize("game", GAMES)
def test_the_host_reads_every_sensor_and_mask_as_the_game_has_it(game):
    world = World(game, ",".join(each for each in SENSOR_SETS if each != "screen"))  # Gymnasium's alone
    academy = Academy(world, 0)
    environment = connect(academy)
    environment.reset()
    decisions, _ = environment.get_steps(academy.teams[0])
    assert AgentSpec.from_host(environment.behavior_specs[academy.teams[0]]) == world.spec
    for received, sent in zip(decisions.obs, world.observations, strict=True):
        np.testing.assert_allclose(received, sent, atol=1e-7)
    if game == "grid":
        np.testing.assert_array_equal(~decisions.action_mask[0], world.game.allowed(world.everyone))


@pytest.mark.parametrize("irregular", [False, True])
def test_endings_are_reported_once_and_sometimes_alone(irregular):
    world = World("3dball")
    world.game.max_decisions = 20
    academy = Academy(world, 0, irregular)
    environment = connect(academy)
    environment.reset()
    alone = together = 0
    scores, steps, ids, sizes = {}, {}, set(), set()
    for _ in range(400):
        decisions, endings = environment.get_steps(academy.teams[0])
        alone += bool(len(endings) and not len(decisions))
        together += bool(len(endings) and len(decisions))
        for agent, reward, timed_out in zip(endings.agent_id, endings.reward, endings.interrupted):
            length = steps.pop(agent)
            assert scores.pop(agent) + reward == pytest.approx(2.0 if timed_out else 0.1 * (length - 1) - 1, abs=1e-5)
        for agent, reward in zip(decisions.agent_id, decisions.reward):
            scores[agent], steps[agent] = scores.get(agent, 0) + reward, steps.get(agent, 0) + 1
        ids.update(decisions.agent_id)
        sizes.add(len(decisions))
        if len(decisions):
            environment.set_actions(academy.teams[0], ActionTuple(np.zeros((len(decisions), 2))))
        environment.step()
    assert alone and together
    assert (len(ids) > 50 and len(sizes) > 5) if irregular else (len(ids) == 12 and sizes == {0, 12})


def test_the_player_imports_no_torch():
    code = "import sys, mlagents_transfer.player.main, mlagents_transfer.player.scoring; print('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout.strip() == "False"


def test_the_cost_of_a_step_is_given_in_milliseconds(monkeypatch):
    costs = []
    monkeypatch.setattr(player, "play", lambda port, wait, make_academy, seconds: costs.append(seconds))
    monkeypatch.setattr(sys, "argv", ["player", "--game=3dball", "--step-ms=10"])
    player.main()
    assert costs == [0.01]


def traffic(player, messages, branches=2):
    """Returns the records of each message, when every agent takes the action that its id stands for."""
    command, found = UnityRLInputProto(command=RESET), []
    for _ in range(messages):
        teams, command = player.answer(command).rl_output.agentInfos, UnityRLInputProto()
        found.append([record for team in sorted(teams) for record in teams[team].value])
        for team, records in teams.items():
            for record in (each for each in records.value if not each.done):
                command.agent_actions[team].value.add(discrete_actions=[record.id % 3] * branches)
    return found


@pytest.mark.parametrize(("game", "is_duel"), [("collector", False), ("football", True)])
def test_staggered_agents_decide_in_turn_and_play_the_same_game(game, is_duel):
    def player():
        return player_for([World(game, "state", 12, rules=Rules(max_step=7), is_duel=is_duel)], 0)

    def of(agent, messages):
        return [record for message in messages for record in message if record.id == agent][:20]

    together, in_turn = traffic(player(), 40), traffic(Staggered(player(), 4), 160)
    assert all(len({each.id % 4 for each in message if not each.done}) <= 1 for message in in_turn)
    assert all(of(agent, in_turn) == of(agent, together) and len(of(agent, together)) == 20 for agent in range(12))


def test_a_member_that_died_comes_back_with_a_new_id_and_a_group_is_interrupted_as_a_whole():
    world = World("escape", rules=Rules(max_step=6))
    step = world.game._play

    def kill_one(arenas, moves):
        found = step(arenas, 0 * moves)
        world.game.is_alive[arenas, 0] &= world.game.age[arenas] != 2
        return found

    world.game._play = kill_one
    dead, interrupted, seen = set(), 0, set()
    for message in traffic(player_for([world], 0), 60, 1):
        assert dead.isdisjoint(each.id for each in message)
        ended = [each for each in message if each.done]
        dead |= {each.id for each in ended if not each.max_step_reached}
        sizes = Counter(each.group_id for each in ended if each.max_step_reached)
        interrupted += len(sizes)
        assert set(sizes.values()) <= {2}
        seen |= {each.id for each in message}
    assert interrupted > 10 and len(seen) > world.game.agents + 10
