"""Each observation gets the action that was chosen on it, whoever wrote the file."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mlagents.trainers.demo_loader import load_demonstration

from mlagents_transfer.errors import Refusal
from mlagents_transfer.player.messages import RecordWriter
from mlagents_transfer.spec import Actions, Sensor
from mlagents_transfer.storage.demo_file import DemoFolder
from mlagents_transfer.training.recordings.take import read_takes
from mlagents_transfer.transfer.matching.teacher_sensors import GameSensors
from tests.takes import (
    as_it_stands,
    as_unity_does,
    as_unity_does_and_then_moved,
    in_their_own_step,
    without_last_actions,
)

WRITERS = [as_unity_does, in_their_own_step, without_last_actions, as_unity_does_and_then_moved]
SENSOR, STICK, BUTTONS = Sensor("Sign and last action", (2,)), Actions(1), Actions(0, (3,))


def read(path):
    header = (folder := DemoFolder([path], "it")).files[0].header
    (take,) = read_takes(folder, GameSensors(header.sensors), header.actions)
    return take


def played(actions, lengths, seed=0, shows_last_action=True, first_sign=None):
    rng = np.random.default_rng(seed)
    signs = [
        rng.uniform(0.1, 1, each + 1) if actions.continuous else rng.integers(3, size=each + 1) for each in lengths
    ]
    for each in signs:
        each[0] = each[0] if first_sign is None else first_sign
    return episodes_of(actions, signs, shows_last_action)


def episodes_of(actions, episodes, shows_last_action):
    """The expert copies a sign. The agent may also sense its last action, which is what a late record holds."""
    writer, steps = RecordWriter((SENSOR,)), []
    for signs in episodes:
        for age, (sign, last) in enumerate(zip(signs, [0, *signs])):
            record = writer.record(
                0, [np.array([sign, last * shows_last_action])], age, None, done=age == len(signs) - 1
            )
            steps.append((record, np.full(actions.continuous, sign), np.full(len(actions.branches), int(sign))))
    return steps


def assert_paired(take, count):
    chosen = np.hstack([take.steps["continuous"], take.steps["discrete"]])
    assert take.is_known.sum() == count
    np.testing.assert_allclose(chosen[take.is_known, 0], take.frames[0][take.is_known, 0], rtol=1e-6)


@pytest.mark.parametrize("write", WRITERS)
@given(st.lists(st.integers(3, 9), min_size=2, max_size=5), st.integers(0, 99))
def test_a_stick_is_paired_though_the_agent_senses_its_last_action(tmp_path_factory, write, lengths, seed):
    write(file := tmp_path_factory.mktemp("takes") / "a.demo", STICK, played(STICK, lengths, seed))
    lacks_last = write in (without_last_actions, as_unity_does_and_then_moved)
    assert_paired(read(file), sum(lengths) - lacks_last * len(lengths))


@pytest.mark.parametrize("write", WRITERS)
@pytest.mark.parametrize("first_sign", [None, 0])
def test_buttons_are_paired_also_where_each_episode_opens_with_option_0(tmp_path, write, first_sign):
    write(
        tmp_path / "a.demo",
        BUTTONS,
        played(BUTTONS, [10] * 12, 0, write in (as_unity_does, without_last_actions), first_sign),
    )
    assert_paired(read(tmp_path / "a.demo"), 120 - 12 * (write in (without_last_actions, as_unity_does_and_then_moved)))


@pytest.mark.parametrize("records", [slice(3, None), slice(3, 15), slice(3, 21), slice(0, 15), slice(20, None)])
def test_unitys_recording_may_begin_and_end_anywhere(tmp_path, records):
    as_unity_does(file := tmp_path / "a.demo", STICK, played(STICK, [20, 20]))
    pairs = load_demonstration(str(file))[1][records]
    steps = [(each.agent_info, np.array(each.action_info.continuous_actions), np.zeros(0, int)) for each in pairs]
    as_it_stands(file, STICK, steps)
    assert_paired(take := read(file), take.is_known.sum())
    assert take.is_known.sum() > 10


def test_a_step_gets_the_reward_and_the_ending_of_the_next_record(tmp_path):
    as_unity_does(tmp_path / "a.demo", STICK, played(STICK, [3, 2]))
    take = read(tmp_path / "a.demo")
    assert [take.steps["reward"][each].tolist() for each in take.episodes] == [[1, 2, 3], [1, 2]]
    assert np.flatnonzero(take.steps["terminal"]).tolist() == [2, 5]


def test_episodes_of_one_decision(tmp_path):
    as_unity_does(tmp_path / "a.demo", STICK, played(STICK, [1] * 30))
    assert_paired(read(tmp_path / "a.demo"), 30)
    without_last_actions(tmp_path / "a.demo", STICK, played(STICK, [1] * 30))
    with pytest.raises(Refusal, match="does not hold an episode's last action"):
        read(tmp_path / "a.demo")


@pytest.mark.parametrize("shows_last_action", [True, False])
def test_a_person_who_waits_and_then_holds_each_key_for_a_while(tmp_path, shows_last_action):
    rng = np.random.default_rng(0)
    steps = episodes_of(
        BUTTONS, [[0] * 4 + [*rng.integers(3, size=6).repeat(7), 1, 0] for _ in range(8)], shows_last_action
    )
    as_unity_does(tmp_path / "a.demo", BUTTONS, steps)
    assert_paired(take := read(tmp_path / "a.demo"), take.is_known.sum())
    assert take.is_known.sum() >= 8 * 46


@pytest.mark.parametrize(
    ("name", "is_late"),
    [("RunnerPackage3", True), ("ExpertHallway", True), ("ExpertBasic", False), ("Expert3DBall", False)],
)
def test_unitys_own_files(unity, name, is_late):
    assert ("one record late" in read(unity / "demos" / f"{name}.demo").notes[0]) == is_late


def test_the_runner_of_package_3_heads_for_its_goal_from_its_first_step(unity):
    take = read(unity / "demos" / "RunnerPackage3.demo")
    way, chosen = take.frames[0][take.is_known, :2], take.steps["continuous"][take.is_known]
    np.testing.assert_allclose(chosen, way / np.linalg.norm(way, axis=1, keepdims=True), atol=0.02)


def test_our_recorder_writes_the_actions_of_package_3(unity, tmp_path):
    take, real = read(file := unity / "demos" / "RunnerPackage3.demo"), load_demonstration(str(file))[1]
    steps = list(zip((each.agent_info for each in real), take.steps["continuous"], take.steps["discrete"]))
    as_unity_does(tmp_path / "a.demo", take.file.header.actions, steps[2:])  # from its first whole episode
    assert load_demonstration(str(tmp_path / "a.demo"))[1] == real[2:]
