"""What goes wrong, or used to, between the command and the first checkpoint."""

import json
import shutil

import numpy as np
import pytest
from mlagents_envs import env_utils

from mlagents_transfer.cli.learn import Learn
from mlagents_transfer.cli.main import main
from mlagents_transfer.errors import Refusal
from mlagents_transfer.player.academy import Academies
from mlagents_transfer.player.sensors import SENSOR_SETS, SensorSet
from mlagents_transfer.player.world import World
from mlagents_transfer.scoring import budgets
from mlagents_transfer.storage.behavior_folder import BehaviorFolder, check_name
from mlagents_transfer.storage.onnx.contract import why_unity_refuses
from mlagents_transfer.storage.onnx.source import OnnxSource
from mlagents_transfer.training.host.environment import launchable
from mlagents_transfer.training.host.run_lock import RunLock
from mlagents_transfer.transfer.weights import refit
from tests.builders import same
from tests.host import files_of, tiny, train
from tests.short_stages import shorten_stages
from tests.sources import BALL, GRID, POLE, WIDE

PPO = "ppo_transfer"


def together(results, config, *worlds, **flags):
    return train(results, "v2", config, world=worlds[0], player=Academies(worlds, 0), **flags)


def test_one_launch_reports_every_fault_of_every_behaviour(tmp_path):
    def source(folder, **keys):
        return {"hyperparameters": {"transfer_from": str(folder.path), **keys}}

    config = tiny(PPO, 5000, WIDE)
    config["behaviors"] = {
        "3DBall": {"hyperparameters": {"transfer_from": "nope"}, "summary_freq": 0, "self_play": {"windw": 1}},
        "Grid": {**source(GRID, action_map={"branches": [3]}), "behavioral_cloning": {"demo_path": "gone.demo"}},
        "BallTarget": source(BALL, action_map={"continuous": [0]}),
        "Pole": source(POLE),
    }
    worlds = [
        World("pole"),
        World("3dball"),
        World("grid", "state"),
        World("ball_target", "more_state:keep=3+3+8:name=Ball"),
    ]
    with pytest.raises(Refusal) as refusal:
        together(tmp_path, config, *worlds)
    ball, target, grid = str(refusal.value).split("\n\n")
    assert ball.startswith("3DBall cannot start") and all(each in ball for each in ("'nope'", "summary_freq", "windw"))
    assert target.startswith("BallTarget cannot") and "action_map lists 1" in target
    assert grid.startswith("Grid cannot start") and "gone.demo" in grid and "old position 3" in grid
    assert not (tmp_path / "v2").exists()


class Latecomer:
    """The second behaviour connects after a while."""

    def __init__(self, *worlds):
        self._first, self._both, self._left = Academies(worlds[:1], 0), Academies(worlds, 0), 40
        self._both._each[0] = self._first._each[0]

    def answer(self, command):
        self._left -= 1
        return (self._first if self._left > 0 else self._both).answer(command)


def test_what_another_has_learnt_is_saved_and_the_advice_keeps_it(tmp_path):
    def launch_with(source, **flags):
        config = {**tiny(PPO, 900, WIDE), "behaviors": {"Grid": {"hyperparameters": {"transfer_from": source}}}}
        worlds = World("pole"), World("grid", "state")
        return train(tmp_path, "v2", config, world=worlds[1], player=Latecomer(*worlds), **flags)

    with pytest.raises(Refusal, match="(?s)Grid cannot start.*what Pole had learnt is saved. So add --resume"):
        launch_with("nope")
    assert (tmp_path / "v2" / "Pole.onnx").is_file()
    assert launch_with(str(GRID.path), resume=True).trainer.run.plan.method == "surgery"


@pytest.mark.parametrize("is_late", [False, True])
def test_a_behaviour_that_a_resumed_run_has_never_met_starts_afresh(tmp_path, is_late):
    first = train(tmp_path, "v1", tiny(PPO, 100), "pole").folder.newest().manifest
    worlds = World("pole"), World("grid", "state")
    player = Latecomer(*worlds) if is_late else Academies(worlds, 0)
    grid = train(tmp_path, "v1", tiny(PPO, 900), world=worlds[1], player=player, resume=True)
    pole = BehaviorFolder(tmp_path / "v1" / "Pole").newest().manifest
    assert pole.run_uuid == first.run_uuid and min(pole.step, grid.folder.newest().manifest.step) > 900


def test_what_a_stock_trainer_has_learnt_outlasts_anothers_refusal(tmp_path):
    behaviors = {"Pole": {"trainer_type": "ppo"}, "Grid": {"hyperparameters": {"transfer_from": "nope"}}}
    worlds = World("pole"), World("grid", "state")
    with pytest.raises(Refusal, match="what Pole had learnt is saved. So add --resume"):
        train(tmp_path, "v2", {**tiny(PPO), "behaviors": behaviors}, world=worlds[1], player=Latecomer(*worlds))
    assert BehaviorFolder(tmp_path / "v2" / "Pole").is_stock


@pytest.mark.parametrize("source", [None, "v1"])
def test_a_run_that_stopped_before_its_first_checkpoint_starts_again_from_its_source(tmp_path, caplog, source):
    shutil.copytree(GRID.run, tmp_path / "v1")
    (tmp_path / "v2" / "run_logs").mkdir(parents=True)  # as mlagents-learn does
    game = tmp_path, "v2", tiny(PPO, 100, WIDE), "grid", "state"
    assert train(*game, initialize_from=source, until=lambda _: True).folder.newest() is None
    started = train(*game, resume=True).folder.newest().manifest
    assert "had saved nothing yet, so it starts again" in caplog.text
    assert (started.source or {}).get("run_uuid") == (source and GRID.newest().manifest.run_uuid)


def test_but_never_over_a_model(tmp_path):
    (tmp_path / "v1").mkdir()
    shutil.copy(GRID.export, tmp_path / "v1")
    for game, words in [("grid", "holds no checkpoint of ours"), ("pole", "no behaviour 'Pole', only Grid")]:
        with pytest.raises(Refusal, match=words):
            train(tmp_path, "v1", tiny(PPO), game, resume=True)


def test_a_live_run_is_left_alone(tmp_path):
    shutil.copytree(GRID.run, tmp_path / "v1")
    before, lock = files_of(tmp_path / "v1"), RunLock()
    lock.take(tmp_path / "other" / ".." / "v1")
    with Learn(tmp_path, "v1", tiny(PPO), "grid", "state", flags=["--force"]).start() as learn:
        printed = learn.stdout.read()
    lock.release()
    assert learn.returncode == 1 and printed.count("[ERROR]") == 1 and "is still training the run" in printed
    assert files_of(tmp_path / "v1") == before and "Traceback" not in printed


@pytest.mark.parametrize("name", ["Enemies/Orc", "a/b/Orc v1.2 [é]"])
def test_a_behaviour_with_a_slash_is_found_again(tmp_path, capsys, name):
    def orc(run_id, steps, sensors="state", **flags):
        world = World("pole", sensors)
        world.game.behavior = name
        return train(tmp_path, run_id, tiny(PPO, steps), world=world, **flags).folder.newest()

    orc("v1", 100)
    first = orc("v1", 200, resume=True)
    assert same(orc("v2", 10, initialize_from="v1").read("policy"), first.read("policy"))
    with pytest.raises(Refusal, match="(?s)The run v1 cannot be resumed.*--initialize-from=v1"):
        orc("v1", 300, "rays", resume=True)
    with pytest.raises(Refusal, match="its own source"):
        orc("v1", 300, initialize_from="v1", force=True)
    capsys.readouterr()
    main(["inspect", str(tmp_path / "v1"), "--json"])
    (facts,) = json.loads(capsys.readouterr().out)["behaviors"]
    assert (facts["behavior"], facts["unity"]["loads"]) == (name, True)


@pytest.mark.parametrize(
    ("name", "elsewhere"),
    [("../Orc", True), ("/Orc", True), ("", True), ("C:Orc", False), ("a|b", False), ("Orc.", False), ("CON", False)],
)
def test_a_name_that_no_folder_can_have(name, elsewhere):
    for windows in (True, False) if elsewhere else (True,):
        with pytest.raises(Refusal, match="Behavior Name"):
            check_name(name, windows)
    check_name("Enemies/Orc v1.2", windows=True)


@pytest.fixture
def empty_sensor(monkeypatch):
    monkeypatch.setitem(SENSOR_SETS, "empty", SensorSet("Empty", lambda game, who: np.zeros((len(who), 0))))


@pytest.fixture(scope="module")
def with_an_empty_sensor(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(SENSOR_SETS, "empty", SensorSet("Empty", lambda game, who: np.zeros((len(who), 0))))
        config = tiny(PPO, 800, top={"reward_signals": {"curiosity": {}}}, probe_steps=600)
        return train(tmp_path_factory.mktemp("empty"), "v1", config, "grid", "empty:goal=true,state").folder


@pytest.mark.parametrize(
    ("sensors", "kind"),
    [
        ("empty:goal=true,state", "surgery"),
        ("state", "surgery"),
        ("empty:stack=2,empty:name=Other,state", "surgery"),
        ("extra_after:name=Empty,state", "surgery"),
        ("empty,mixed,teacher/state", "teacher"),
        ("empty,mixed", "align"),
        ("empty,state", "onnx"),
    ],
)
def test_a_sensor_of_size_zero(with_an_empty_sensor, empty_sensor, tmp_path, monkeypatch, sensors, kind):
    shorten_stages(monkeypatch)
    for limit in ("LEAST_UPDATES", "MOST_UPDATES"):
        monkeypatch.setattr(refit, limit, 20)
    monkeypatch.setattr(budgets, "COLUMN_CHECK", budgets.Budget(0, 200))
    monkeypatch.setattr(budgets, "SURVEY_LOOKS", [budgets.Budget(0, 200)])
    source = shutil.copy(with_an_empty_sensor.export, tmp_path) if kind == "onnx" else with_an_empty_sensor.path
    asked = {"transfer_method": kind} if kind == "align" else {}  # An untrained source needs none of its sensors.
    config = tiny(PPO, 100 if kind in ("teacher", "onnx") else 2500, transfer_from=str(source), **asked)
    ended = train(tmp_path, "v2", config, "grid", sensors, until=lambda each: each.controller.stage.is_worth_saving)
    assert ended.trainer.run.plan.method == kind.replace("onnx", "teacher") and not ended.has_failed
    assert why_unity_refuses(OnnxSource(ended.folder.export), ended.graph.blueprint.spec) == []


@pytest.mark.parametrize("name", ["Game.EXE", "john.appleseed/Game.exe", "My Game [2]/Game.Exe", "a.exes/Game"])
def test_a_build_is_found_under_any_name_that_windows_gives_it(tmp_path, monkeypatch, name):
    monkeypatch.setattr(env_utils, "get_platform", lambda: "win32")
    (build := (tmp_path / name).with_suffix(".exe")).parent.mkdir(exist_ok=True)
    build.touch()
    assert env_utils.validate_environment_path(launchable(str(tmp_path / name))) == str(build)
