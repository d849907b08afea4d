"""Folders of takes as people record them."""

import re

import numpy as np
import pytest
from mlagents.trainers.buffer import BufferKey
from mlagents.trainers.demo_loader import demo_to_buffer, load_demonstration, write_demo
from mlagents.trainers.trajectory import ObsUtil
from mlagents_envs.communicator_objects.demonstration_meta_pb2 import DemonstrationMetaProto

from mlagents_transfer.errors import Refusal
from mlagents_transfer.player.games.riddles import Lock
from mlagents_transfer.player.messages import brain_parameters
from mlagents_transfer.player.recorder import record_demo
from mlagents_transfer.player.world import World
from mlagents_transfer.spec import Actions
from mlagents_transfer.training.checks.memory_limits import Limit
from mlagents_transfer.training.signals import demonstrations
from mlagents_transfer.training.signals.demonstrations import Demonstrations
from mlagents_transfer.transfer.matching.teacher_sensors import GameSensors
from tests.host import tiny, train

LOCK = World("lock").spec


def take(file, edit=lambda records: records, game="lock", sensors=None):
    world = World(game, sensors)
    record_demo(file, world, 3)
    records = edit(load_demonstration(str(file))[1])
    summary = DemonstrationMetaProto(api_version=1, number_steps=len(records))
    write_demo(str(file), summary, brain_parameters("Any", world.spec.actions), records)
    return records


def found(path, spec=LOCK, channels_last=True):
    return Demonstrations.find(str(path), GameSensors(spec.sensors, (), channels_last), spec.actions).steps()


def each_fifth(change):
    def edit(records):
        for record in records[4:-1:5]:
            change(record)
        return records

    return edit


def choosing(option):
    return each_fifth(lambda record: record.action_info.discrete_actions.__setitem__(0, option))


def cut_off(file):
    take(file)
    file.write_bytes(file.read_bytes()[:-7])


SPOILT = {
    "is empty": lambda file: take(file, lambda records: []),
    "is empty: it holds no whole step": lambda file: take(file, lambda records: records[:1]),
    "is empty, or cannot be read": lambda file: file.write_bytes(b""),
    "is empty, or cannot be read: its recording may have been cut off": cut_off,
    "was recorded with another agent": lambda file: take(file, game="recall"),
    "has no sound step": lambda file: take(file, lambda records: choosing(9)(records)[4:-1:5]),
}


@pytest.mark.parametrize("words", SPOILT)
def test_a_spoilt_take_is_named_and_skipped_and_is_refused_alone(tmp_path, caplog, words):
    SPOILT[words](spoilt := tmp_path / "A_spoilt.demo")
    (tmp_path / "._Take.demo").write_bytes(b"\0\5\26\7")
    take(tmp_path / "Take.demo")
    assert found(tmp_path).num_experiences == 3 * 9  # Unity does not record the last of an episode's ten actions.
    assert f"{spoilt} {words}" in caplog.text and "._Take" not in caplog.text
    with pytest.raises(Refusal) as refusal:
        found(spoilt)
    assert f"{spoilt} {words}" in str(refusal.value)


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        (choosing(3), "the value 3 in branch 0, whose size is 3"),
        (choosing(-1), "the value -1 in branch 0, whose size is 3"),
        (each_fifth(lambda record: record.action_info.discrete_actions.append(0)), "another number of actions"),
        (each_fifth(lambda record: record.agent_info.observations[0].float_data.data.__setitem__(0, np.nan)), "an obs"),
    ],
)
def test_unsound_steps_are_counted_and_left_out(tmp_path, caplog, edit, words):
    take(file := tmp_path / "Take.demo", edit)
    steps, left_out = found(file), re.search(rf"Take.demo: (\d) of 30 steps have {words}", caplog.text)
    rooms = np.argmax(steps[ObsUtil.get_name_at(0)], axis=1)
    assert int(left_out[1]) > 3 and steps.num_experiences == 3 * 9 - int(left_out[1])
    assert np.ravel(steps[BufferKey.DISCRETE_ACTION]).tolist() == Lock.doors[rooms].tolist()


def test_gail_sees_episodes_end_and_cloning_gets_no_guessed_action(tmp_path):
    take(file := tmp_path / "Take.demo")
    takes = Demonstrations.find(str(file), GameSensors(LOCK.sensors), LOCK.actions)
    assert [sum(takes.steps(with_guesses=each)[BufferKey.DONE]) for each in (True, False)] == [3, 0]


def test_recordings_that_cannot_fit_are_refused_before_they_are_read(tmp_path, monkeypatch):
    take(file := tmp_path / "Take.demo", game="vault", sensors="camera:side=84")
    monkeypatch.setattr(demonstrations, "tightest_limit", lambda: Limit("It has", 10**6, 10**6, 10**6))
    monkeypatch.setattr(demonstrations, "read_takes", None)
    with pytest.raises(Refusal, match="(?s)needs about .* for its 63 recorded steps.*Move some"):
        found(file, World("vault", "camera:side=84").spec)


def test_gail_and_cloning_train_on_the_rest_after_one_warning(tmp_path, caplog):
    take(tmp_path / "Take.demo", choosing(3))
    take(tmp_path / "Take_1.demo", lambda records: [])
    gail = {"demo_path": str(tmp_path), "use_actions": True}
    top = {"reward_signals": {"gail": gail}, "behavioral_cloning": {"demo_path": str(tmp_path)}}
    curves = train(tmp_path, "v1", tiny("ppo_transfer", 300, top=top), "lock").curves
    assert np.isfinite([curves["Losses/GAIL Loss"][-1], curves["Losses/Pretraining Loss"][-1]]).all()
    assert caplog.text.count("in branch 0") == caplog.text.count("Take_1.demo is empty") == 1


@pytest.mark.parametrize("sensors", ["cells:compressed=false", "cells:tags=0"])
def test_a_recorded_picture_is_put_right_as_a_live_one_is(tmp_path, monkeypatch, sensors):
    world = World("grid", sensors)
    monkeypatch.setattr(world.game, "expert", lambda who: np.zeros((len(who), 1), int))
    record_demo(file := tmp_path / "Take.demo", world, 1)  # standing still, so each picture is the last
    np.testing.assert_array_equal(found(file, world.spec)[ObsUtil.get_name_at(0)][0], world.observations[0][0])


def test_unitys_own_take_loses_no_step(unity, caplog):
    spec, records, _ = load_demonstration(str(file := unity / "demos" / "Expert3DBall.demo"))
    steps = found(file, World("3dball").spec)
    assert Actions.from_host(spec.action_spec) == Actions(2)
    assert steps.num_experiences == demo_to_buffer(str(file), 1)[1].num_experiences > 0.99 * len(records)
    assert not caplog.text
