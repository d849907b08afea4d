"""Lessons and stop_at_score that go by the score, the ELO, or a statistic of the game."""

import logging

import cattr
import pytest
from mlagents.trainers.settings import RunOptions
from mlagents.trainers.stats import StatsReporter

from mlagents_transfer.errors import Refusal
from mlagents_transfer.player.world import Rules, World
from tests.host import parse, tiny, train

PPO, POCA = "ppo_transfer", "poca_transfer"
RIVALRY = {"self_play": {"save_steps": 200, "swap_steps": 20, "team_change": 1000}}


def with_lessons(config, measure, threshold, behavior="Recall", least=5):
    criteria = {"measure": measure, "behavior": behavior, "threshold": threshold, "min_lesson_length": least}
    lessons = [{"name": name, "value": 1.0, "completion_criteria": criteria} for name in ("first", "second")]
    return config | {"environment_parameters": {"size": {"curriculum": [*lessons, {"name": "last", "value": 2.0}]}}}


def paid_as_a_group():
    """Each episode earns 3, and all of it is the group's."""
    return World("recall", rules=Rules(reward_scale=0, group_reward=0.5))


def records_coins(running):
    """As ML-Agents passes on what a game has given StatsRecorder.Add."""
    StatsReporter("Recall").add_stat("Level/Coins", running.policy.decisions / 100)


def lessons_of(trained):
    return trained.curves["Environment/Lesson Number/size"]


@pytest.mark.parametrize("trainer", [PPO, POCA])
def test_a_team_with_only_a_group_reward_moves_on_by_its_score(tmp_path, caplog, trainer):
    trained = train(tmp_path, "run", with_lessons(tiny(trainer), "score", 2), world=paid_as_a_group())
    assert lessons_of(trained)[-1] == 2 and "cannot end" not in caplog.text
    assert lessons_of(trained).count(1) >= 3  # The second lesson waits for episodes of its own.


def test_a_lesson_waits_for_its_statistic(tmp_path):
    config = with_lessons(tiny(PPO), "stat: Level/Coins", 4)
    lessons = lessons_of(train(tmp_path, "run", config, "recall", until=records_coins))
    assert 400 < 8 * lessons.count(0) < 500 and lessons[-1] == 2


@pytest.mark.parametrize(("threshold", "lesson"), [(1000, 2), (1400, 0)])
def test_a_lesson_goes_by_the_elo(tmp_path, threshold, lesson):
    config = with_lessons(tiny(PPO, top=RIVALRY), "ELO", threshold, "Nim")
    assert lessons_of(train(tmp_path, "run", config, world=World("nim", is_duel=True)))[-1] == lesson


@pytest.mark.parametrize(
    ("measure", "behavior", "fix"),
    [
        ("reward", "Recall", "Write `measure: score`"),
        ("elo", "Recall", "That needs `self_play`"),
        ("stat:Level/Coin", "Recall", "Did you mean 'Level/Coins'"),
        ("progress", "Recal", "Did you mean 'Recall'"),
    ],
)
def test_a_lesson_that_can_never_end_gets_one_warning_with_the_fix(tmp_path, caplog, measure, behavior, fix):
    config = with_lessons(tiny(POCA), measure, 0.5, behavior)
    assert lessons_of(train(tmp_path, "run", config, world=paid_as_a_group(), until=records_coins))[-1] == 0
    assert caplog.text.count("The lesson 'first' of size cannot end") == 1 and fix in caplog.text


@pytest.mark.parametrize("measure", ["reward", "score", "stat:Level/Coins"])
def test_a_lesson_that_is_only_hard_gets_none(tmp_path, caplog, measure):
    train(tmp_path, "run", with_lessons(tiny(POCA), measure, 99), "recall", until=records_coins)
    assert "cannot end" not in caplog.text


def test_the_saved_config_reads_back_the_same():
    options = parse(with_lessons(tiny(PPO), "stat:Coins", 4))
    again = RunOptions.from_dict({"environment_parameters": cattr.unstructure(options)["environment_parameters"]})
    assert again.environment_parameters == options.environment_parameters


@pytest.mark.parametrize("measure", ["scroe", "stat:", "Coins"])
def test_an_unknown_measure_is_refused(measure):
    with pytest.raises(Refusal, match="as in stat:Coins"):
        parse(with_lessons(tiny(PPO), measure, 1))


@pytest.mark.parametrize(("goal", "stops"), [(30, True), (900, False)])
def test_stop_at_score_goes_by_its_measure(tmp_path, caplog, goal, stops):
    caplog.set_level(logging.INFO)
    config = tiny(PPO, 10_000, stop_at_score=goal, stop_measure="stat:Level/Coins", buffer_size=4000)
    train(tmp_path, "run", config, "recall", until=records_coins)
    assert (f"its stop_measure has reached stop_at_score ({goal})" in caplog.text) == stops


@pytest.mark.parametrize(
    ("keys", "message"),
    [({"stop_measure": "elo", "stop_at_score": 1300}, "is for self-play"), ({"stop_measure": "score"}, "is not set")],
)
def test_a_stop_measure_that_cannot_work_is_refused(tmp_path, keys, message):
    with pytest.raises(Refusal, match=message):
        train(tmp_path, "run", tiny(PPO, **keys))
