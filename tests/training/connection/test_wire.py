"""Traffic of Unity's own C# runtime, played back to the trainers. The truth is counted from the messages alone."""

import struct
from collections import defaultdict
from dataclasses import dataclass, field

import pytest
from mlagents_envs.communicator_objects.unity_message_pb2 import UnityMessageProto

from mlagents_transfer.player.schedules import Stop
from mlagents_transfer.player.world import World
from tests.host import tiny, train

AGENTS = {"staggered": 10, "on_demand": 8, "group": 8, "duel": 6}  # of one team


def messages_of(file):
    """Returns the game's own, from its answer to the first reset on."""
    content, at, found = file.read_bytes(), 0, []
    while at < len(content):
        (length,) = struct.unpack_from("<i", content, at)
        found.append(UnityMessageProto.FromString(content[at + 4 : (at := at + 4 + length)]))
    return [each.unity_output for each in found[4::2]]


class Playback:
    def __init__(self, messages):
        self._messages = iter(messages)

    def answer(self, command):
        if (message := next(self._messages, None)) is None:
            raise Stop
        return type(message).FromString(message.SerializeToString())


@dataclass
class Truth:
    own: list = field(default_factory=list)
    with_groups: list = field(default_factory=list)
    lengths: list = field(default_factory=list)


def truth_of(plays, team):
    """The reward that comes with an episode's first decision was earned by no action, so it does not count."""
    truth = Truth()
    for messages in plays:
        running = defaultdict(list)
        for record in (each for message in messages for each in message.rl_output.agentInfos[team].value):
            running[record.id].append(record)
            if record.done and (steps := running.pop(record.id)[1:]):
                truth.own.append(sum(each.reward for each in steps))
                truth.with_groups.append(sum(each.reward + each.group_reward for each in steps))
                truth.lengths.append(len(steps))
    return truth


@pytest.mark.parametrize("restarts", [False, True])
@pytest.mark.parametrize(
    ("name", "trainer"),
    [
        *((name, trainer) for name in AGENTS for trainer in ("ppo_transfer", "sac_transfer", "poca_transfer")),
        ("on_demand", "dqn_transfer"),
    ],
)
def test_the_agents_episodes_and_scores_are_the_true_ones(unity, tmp_path, name, trainer, restarts):
    messages, world = messages_of(unity / "wire" / f"{name}.bin"), World("pole")
    world.game.behavior = "Runner"
    plays = [messages[:2], messages[:131], messages] if restarts else [messages]
    config = tiny(trainer, 10**6, top={"self_play": {"window": 2}} if name == "duel" else {}, probe_steps=0)
    first, *later = map(Playback, plays)
    run = train(tmp_path, "v1", config, world=world, player=first, later_players=later)

    team = run.trainer.league.learning_team if name == "duel" else 0
    truth, optimizer = truth_of(plays, f"Runner?team={team}"), run.trainer.optimizer
    assert run.trainer.run.evaluator.agents == optimizer.algorithm.agents == optimizer.shaping.agents == AGENTS[name]
    assert len(truth.own) > 20 and not run.has_failed and run.curves["Losses/Value Loss"]
    assert sorted(run.curves["Environment/Cumulative Reward"]) == pytest.approx(sorted(truth.own), abs=1e-5)
    play = run.trainer.run.evaluator.play(0)
    assert sorted(play.age[play.ended] + 1) == sorted(truth.lengths)
    if trainer != "poca_transfer":  # Its curve also has the team-mates' own rewards.
        assert sorted(run.curves["Policy/Extrinsic Reward"]) == pytest.approx(sorted(truth.with_groups), abs=1e-5)
