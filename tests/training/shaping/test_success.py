from dataclasses import replace

import numpy as np
import pytest
import torch
from mlagents.trainers.demo_loader import load_demonstration

from mlagents_transfer.errors import Refusal
from mlagents_transfer.player.world import World
from mlagents_transfer.spec import Actions, AgentSpec
from mlagents_transfer.training.signals.demonstrations import last_frames
from mlagents_transfer.transfer.matching.teacher_sensors import split_sensors
from tests.builders import batch_for, changed, snapshot
from tests.shapers import examples_of, shaped

LAST_PLACE = [0.5, -0.3]  # after five steps up and to the right


def sensors_of(sensors):
    return split_sensors(World("yard", sensors).spec.sensors, None)


@pytest.mark.parametrize("recorded", ["state", "state,cost", "cost,state,teacher/mixed"])
def test_each_episode_gives_its_last_frame_with_or_without_what_only_training_has(tmp_path, recorded):
    for name in ("a", "b"):
        examples_of(tmp_path / f"{name}.demo", sensors=recorded)
    (frames,) = last_frames(str(tmp_path), sensors_of("state,cost,teacher/mixed"))
    np.testing.assert_allclose(frames, [LAST_PLACE] * 6, atol=1e-6)


def test_pictures_come_back_as_the_agent_sees_them_and_the_actions_may_differ(tmp_path):
    world = World("fork", "camera")
    for _ in range(5):
        world.step(world.everyone, np.zeros((8, 0)), np.zeros((8, 1), int))
    (frames,) = last_frames(examples_of(tmp_path / "a.demo", "fork", "camera"), sensors_of("camera"))
    np.testing.assert_allclose(frames, world.observations[0][:3], atol=1e-6)


def test_examples_with_other_sensors_get_one_message(tmp_path):
    with pytest.raises(Refusal) as refusal:
        last_frames(examples_of(tmp_path / "a.demo", sensors="more_state"), sensors_of("state"))
    words = [
        "`success_examples:",
        "recorded: VectorSensor_size4 [4]\n",
        "now: VectorSensor_size2 [2]\n",
        "Record it again",
    ]
    assert [each for each in words if each not in str(refusal.value)] == []


def test_unitys_own_recordings_give_a_frame_for_each_ending_or_else_their_last(unity):
    counts = []
    for file in (unity / "demos" / f"Expert{name}.demo" for name in ("3DBall", "Basic")):
        spec, records, _ = load_demonstration(str(file))
        counts.append(sum(each.agent_info.done for each in records))
        frames = last_frames(str(file), split_sensors(AgentSpec.from_host(spec).sensors, None))
        assert [each.shape for each in frames] == [(counts[-1] or 1, *each.shape) for each in spec.observation_specs]
    assert min(counts) == 0 < max(counts)


def test_the_reward_is_highest_at_the_examples_and_an_ending_counts_as_staying(tmp_path):
    sensors, examples = World("yard").spec.sensors, examples_of(tmp_path / "a.demo")
    optimizer, shaper = shaped("ppo_transfer", sensors=sensors, actions=Actions(2), success_examples=examples)
    (classifier,), before = shaper.signals, snapshot(optimizer.graph)
    batch = batch_for(optimizer.graph, 30)
    for _ in range(200):
        classifier.learn(batch)
    there = replace(batch, observations=[torch.tensor([LAST_PLACE] * 60)])
    reward = classifier.rewards(there)[0]
    assert 1 > reward > classifier.rewards(batch).median() > 0 and not changed(before, optimizer.graph)
    assert classifier.rewards(replace(there, terminal=torch.ones(30)))[0] == pytest.approx(reward / (1 - 0.99))
