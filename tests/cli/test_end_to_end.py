"""The real mlagents-learn, real gRPC, and the player in a process of its own."""

import subprocess

import pytest

from mlagents_transfer.cli.learn import PLAYER, Learn, free_port, program
from mlagents_transfer.errors import Refusal
from mlagents_transfer.storage.behavior_folder import BehaviorFolder
from mlagents_transfer.storage.onnx.run import OnnxPolicy
from tests.host import files_of, tiny, train


def run(*command, folder=None):
    return subprocess.run([program(command[0]), *map(str, command[1:])], cwd=folder, capture_output=True, text=True)


def test_train_add_sensors_carry_on_and_resume(tmp_path):
    results, trainer = tmp_path / "mes résultats", "sac_transfer"  # the manual's commands do the same under PPO
    game = {"game": "hybrid_collector", "player_flags": ["--irregular"]}
    train(results, "v1", tiny(trainer, 600), game["game"], "state", irregular=True)
    printed = Learn(
        results, "v2", tiny(trainer, 600), sensors="more_state,camera:side=20", flags=["--initialize-from=v1"], **game
    ).run()
    assert "`extra` is new" in printed and "random play" not in printed  # The layout has come through gRPC.
    assert "CameraSensor [3x20x20]: new" in printed and "fit the old model's sensors" in printed
    flags = ["--resume", "--num-envs=2"]
    printed = Learn(results, "v2", tiny(trainer, 2700), sensors="more_state,camera:side=20", flags=flags, **game).run()
    folder = BehaviorFolder(results / "v2" / "HybridCollector")
    assert "resumes from" in printed and "WARNING" not in printed
    assert folder.newest().manifest.step > 2700 and folder.export.is_file()
    events = b"".join(path.read_bytes() for path in folder.path.glob("events.*"))
    assert b"Losses/Forward Loss" in events and b"Losses/Policy Loss" in events


def test_a_stock_poca_run_moves_in_and_then_swaps_its_sensor_and_gains_an_action(tmp_path, caplog):
    stock = {"behaviors": {"Grid": {"trainer_type": "poca", "max_steps": 200, "network_settings": {"hidden_units": 8}}}}
    Learn(tmp_path, "v1", stock, "grid", "state").run()
    caplog.set_level("INFO")
    train(tmp_path, "v2", tiny("sac_transfer", 300), "grid", "state", initialize_from="v1")
    assert "(poca, an ONNX file of version 3)" in caplog.text and "counts group rewards as its own" in caplog.text
    config = tiny("ppo_transfer", 600, teacher_sensors="VectorSensor_size4")
    flags = {
        "flags": ["--initialize-from=v2", "--num-envs=2"],
        "player_flags": ["--actions", "added_option", "--irregular"],
    }
    printed = Learn(tmp_path, "v3", config, "grid", "state,camera", **flags).run()
    assert "teacher (picked by auto)" in printed and "branch `branch 0`: option `option 5` is new" in printed
    folder = BehaviorFolder(tmp_path / "v3" / "Grid")
    assert OnnxPolicy(folder.export).inputs == {"obs_0": (3, 32, 32), "action_masks": (6,)}
    events = b"".join(path.read_bytes() for path in folder.path.glob("events.*"))
    assert b"Teacher/Cumulative Reward" in events and b"Teacher/Share of Steps" in events


@pytest.mark.parametrize(
    ("hyperparameters", "flags", "message"),
    [
        ({}, ["--initialize-from=nope"], "Check the run id after --initialize-from"),
        ({"feature_sise": 8}, [], "no hyperparameter 'feature_sise'. Did you mean 'feature_size'?"),
        ({"teacher_sensors": ["VectorSensor_size9"]}, [], "no sensor of the agent. Did you mean 'VectorSensor_size8'"),
        ({"encoder_tau": 7}, [], "`encoder_tau: 7`. Write a number above 0, and at most 1."),
    ],
)
def test_a_mistake_gets_one_message_before_any_training(tmp_path, hyperparameters, flags, message):
    with Learn(
        tmp_path, "v1", tiny("ppo_transfer", **hyperparameters), "3dball", "state", flags=flags
    ).start() as learn:
        printed = learn.stdout.read()
    assert learn.returncode == 1 and printed.count("[ERROR]") == 1 and message in printed
    assert "Traceback" not in printed and "Step:" not in printed and not (tmp_path / "v1").exists()


@pytest.mark.parametrize(
    ("source", "message"),
    [("results/nope", "The old run 'results/nope' does not exist"), (__file__, "no ML-Agents model")],
)
def test_so_does_a_source_that_is_none(tmp_path, source, message):
    with pytest.raises(Refusal, match=message):
        train(tmp_path, "v1", tiny("ppo_transfer", transfer_from=source))
    assert not files_of(tmp_path / "v1")


def test_the_player_says_what_is_wrong_also_in_its_log(tmp_path):
    lonely = run(PLAYER, "--mlagents-port", free_port(), "--wait", 0.2)
    assert lonely.returncode == 1 and "Start mlagents-learn first" in lonely.stderr
    misspelt = run(PLAYER, "-nographics", "-batchmode", "-logFile", tmp_path / "log", "--game", "gird")
    assert misspelt.returncode == 1 and "Did you mean 'grid'" in (tmp_path / "log").read_text()
