"""A skilled source in a game that has changed and says nothing of it, and the names of one that does."""

import logging
import re
from dataclasses import replace

import numpy as np
import pytest
from mlagents_envs.communicator_objects.command_pb2 import RESET
from mlagents_envs.communicator_objects.unity_rl_input_pb2 import UnityRLInputProto
from mlagents_envs.side_channel import IncomingMessage

from mlagents_transfer.cli.learn import shipped_config
from mlagents_transfer.errors import Refusal
from mlagents_transfer.experience.chunk import Actor
from mlagents_transfer.player import sensors as player_sensors
from mlagents_transfer.player.players import player_for
from mlagents_transfer.player.schedules import StoppedAfter
from mlagents_transfer.player.sensors import SENSOR_SETS, SensorSet
from mlagents_transfer.player.world import World
from mlagents_transfer.storage.onnx.export import export_onnx
from mlagents_transfer.storage.onnx.run import OnnxPolicy
from mlagents_transfer.storage.onnx.source import OnnxSource
from mlagents_transfer.training.connection.layouts import LayoutChannel
from mlagents_transfer.training.shipped.model import load_model
from mlagents_transfer.training.shipped.model_player import ModelPlayer
from mlagents_transfer.transfer.matching.map_lines import entry_for
from mlagents_transfer.transfer.matching.survey.matcher import Matcher
from tests import sources
from tests.host import TRAINERS, seeded, tiny, train
from tests.race import run_until

PPO, SAC = TRAINERS
UNITS = np.array([1, 57.3, 1, 1, 1, 1, 1, 1])
MOVED = "state:keep=5-7+0-4"


@pytest.fixture(autouse=True)
def other_units(monkeypatch, caplog):
    caplog.set_level(logging.INFO)
    for name, units in {"degrees": UNITS, "shrunk": 1 / UNITS}.items():

        def read(game, who, units=units):
            return game.state(who) * units[: game.state(who).shape[1]]

        monkeypatch.setitem(SENSOR_SETS, name, SensorSet("VectorSensor_size{size}", read))


def decisions(model, world):
    """In states that are the same for every edit of a game."""
    return np.hstack(OnnxPolicy(model, deterministic=True)(world.observations, None))


def searched(source, world, **hyperparameters):
    def has_settled(trainer):
        return trainer.run.is_checked and trainer.run.guard is None

    return run_until(has_settled, PPO, world, seeded(1), str(source.path), {"hyperparameters": hyperparameters}).run


@pytest.mark.parametrize(
    ("sensors", "actions", "config", "line"),
    [
        ("state:keep=1+0+3+2", "usual", {}, "the values at 0-3 have changed places"),
        ("state", "inverted", {}, "option 0 was 1, 1 was 0"),
        ("degrees", "usual", {}, r"value 1 is [456]\d times what it was"),
        ("more_state:keep=0-1+4+2-3", "usual", {}, "new values at 2"),
        ("state", "usual", {"action_map": {"branches": [{"from": 0, "options": [1, 0]}]}}, "plays better without"),
    ],
)
@pytest.mark.statistical
def test_play_finds_the_map_under_which_the_old_model_has_its_score(caplog, sensors, actions, config, line):
    run = searched(sources.POLE, World("pole", sensors, None, seeded(1), actions, sends_layout=False), **config)
    assert re.search(line, caplog.text) and "of its old score under this map" in caplog.text
    assert run.plan.method == "surgery" and "not confirmed" not in caplog.text and "dropped" not in caplog.text


@pytest.mark.parametrize(("origins", "cost"), [([0, 1, None, None, None], 1.0), ([2, 3, 0, 1, None], 4.0)])
def test_a_low_score_rules_out_no_map_that_lacks_values_or_fits_far_better(caplog, monkeypatch, origins, cost):
    found = Matcher.candidates

    def with_another_favourite(matcher, recording):
        right = found(matcher, recording)[0]
        sensor_map = {"VectorSensor_size5": entry_for("VectorSensor_size4", origins, 4)}
        return [matcher.candidate(replace(right.request, sensor_map=sensor_map)), replace(right, cost=cost)]

    monkeypatch.setattr(Matcher, "candidates", with_another_favourite)
    searched(sources.POLE, World("pole", "more_state:keep=0-4", None, seeded(1), sends_layout=False))
    assert "other maps fit as well" in caplog.text and "new values at 4" in caplog.text


def test_a_map_that_works_stays_beside_one_that_is_no_better(caplog, monkeypatch):
    def with_a_twin_in_front(matcher, recording):
        name, request = "VectorSensor_size4", matcher._request
        twin = replace(request, sensor_map={name: entry_for(name) | {"scaled": {"0": 1.01}}})
        return [matcher.candidate(twin), replace(matcher.candidate(request), cost=0.5)]

    monkeypatch.setattr(Matcher, "suspicion", lambda *_: "it seems odd")
    monkeypatch.setattr(Matcher, "candidates", with_a_twin_in_front)
    searched(sources.POLE, World("pole", "state", None, seeded(1), sends_layout=False))
    assert "stay matched as they were" in caplog.text


def test_under_self_play_a_score_like_that_of_random_play_starts_a_search(caplog, tmp_path, monkeypatch):
    monkeypatch.setattr(Matcher, "suspicion", lambda *_: None)  # The first observations would show it too.

    def config(steps, **more):
        settings = shipped_config(PPO)
        settings["default_settings"].update(max_steps=steps, self_play={"save_steps": 2000, "team_change": 4000})
        settings["default_settings"]["hyperparameters"].update(more)
        return settings

    source = train(tmp_path, "v1", config(6000), world=World("nim", sends_layout=False)).folder
    world = World("nim", actions="inverted", sends_layout=False)
    train(tmp_path, "v2", config(3500, transfer_from=str(source.path)), world=world)
    assert "has lost much of its score" in caplog.text and "option 0 was 2, 2 was 0" in caplog.text


def test_a_run_that_is_stopped_in_its_trial_says_so_and_claims_no_score(caplog, tmp_path):
    def is_in_trial(trainer):
        return Actor.CANDIDATE in trainer.controller.shares

    config = tiny(PPO, 10**5, transfer_from=str(sources.POLE.path))
    train(tmp_path, "v2", config, world=World("pole", actions="inverted", sends_layout=False), until=is_in_trial)
    assert "ended before play had confirmed" in caplog.text and "option 0 was 1" in caplog.text
    assert "the old model scored" not in caplog.text


@pytest.fixture(scope="module")
def named(tmp_path_factory):
    return train(tmp_path_factory.mktemp("named"), "v1", tiny(SAC, 1000, probe_steps=600)).folder


def test_a_stated_sign_and_stated_units_are_grafted_exactly(named, tmp_path):
    maps = {"sensor_map": {"VectorSensor_size8": {"scaled": {1: 57.3}}}, "action_map": {"inverted": 0}}
    config = tiny(SAC, 50, transfer_from=str(named.path), **maps)
    graph = train(tmp_path, "v2", config, world=World("3dball", "degrees", actions="inverted")).graph
    expected = decisions(named.export, World("3dball")) * [-1, 1]
    np.testing.assert_allclose(decisions(export_onnx(graph), World("3dball", "degrees")), expected, atol=1e-5)


def test_names_need_no_random_play_and_the_plan_speaks_them(named, tmp_path, caplog):
    config = tiny(SAC, 700, transfer_from=str(named.path), probe_steps=0, train_encoder=False)
    later = train(tmp_path, "v2", config, sensors="more_state:keep=5-7+0-2+4+9")
    assert "`speed` is new; `velocity` has moved; `offset.y` is gone" in caplog.text
    assert later.trainer.run.evaluator.steps.keys() == {Actor.POLICY}
    assert OnnxSource(later.folder.export).metadata.sensors[0].values[-1] == "speed"


@pytest.mark.parametrize("sensors", ["degrees", "shrunk"])
def test_other_units_are_noticed_from_the_range(named, tmp_path, caplog, monkeypatch, sensors):
    monkeypatch.setitem(player_sensors._NAMES, sensors, lambda game: game.state_names)
    train(tmp_path, "v2", tiny(SAC, 700, transfer_from=str(named.path)), sensors=sensors)
    assert "`tilt.x` is far from the old range" in caplog.text


def test_an_export_teaches_by_its_names(named, tmp_path):
    copy = tmp_path / "Ball.onnx"
    copy.write_bytes(named.export.read_bytes())
    config, world = (
        tiny(PPO, 100, transfer_from=str(copy)),
        World("3dball", "more_state:keep=9+5-7+0-4", actions="swapped"),
    )
    teacher, moved = (
        train(tmp_path, "v2", config, world=world).trainer.run.teacher,
        World("3dball", "more_state:keep=9+5-7+0-4"),
    )
    labels = teacher.label(list(map(str, moved.everyone)), moved.observations, np.zeros((len(moved.everyone), 0)))
    np.testing.assert_allclose(labels[:, :2], decisions(named.export, World("3dball"))[:, ::-1], atol=1e-5)


def test_a_model_that_would_misread_moved_values_is_told_of(named):
    def warnings(sensors):
        return ModelPlayer(load_model(named.export), World("3dball", sensors).spec, True).warnings

    assert not warnings("state") and "`velocity` has moved" in warnings(MOVED)[0]


def test_a_resume_takes_up_names_and_refuses_values_that_have_moved(tmp_path):
    train(tmp_path, "v1", tiny(PPO, 200), world=World("3dball", sends_layout=False))
    folder = train(tmp_path, "v1", tiny(PPO, 400), resume=True).folder
    assert folder.newest().manifest.blueprint.spec.sensors[0].is_named
    with pytest.raises(Refusal, match="cannot be resumed(.|\n)*`velocity` has moved"):
        train(tmp_path, "v1", tiny(PPO, 600), sensors=MOVED, resume=True)


def test_values_that_move_between_two_plays_end_the_run(tmp_path):
    first, second = (player_for([World("3dball", sensors)], 0) for sensors in ("state", MOVED))
    with pytest.raises(Refusal, match="came back with a changed(.|\n)*`velocity` has moved"):
        train(tmp_path, "v1", tiny(PPO, 2000), player=StoppedAfter(first, 30), later_players=[second])


def test_a_trainer_that_does_not_ask_gets_no_layout():
    answer = player_for([World("3dball")], 0).answer(UnityRLInputProto(command=RESET))
    assert answer.rl_output.agentInfos and not answer.rl_output.side_channel


@pytest.mark.parametrize("damage", [b"{", b'{"behavior": "3DBall?team=0", "sensors": [], "actuators": []}'])
def test_a_layout_that_does_not_fit_is_left_out(caplog, damage):
    (channel := LayoutChannel()).on_message_received(IncomingMessage(damage))
    assert channel.layout_of("3DBall?team=0", World("3dball").spec.to_host()) is None and "do not fit" in caplog.text
