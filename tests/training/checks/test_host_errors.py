"""Config files as people save them, through the host's own command line."""

import re
import shutil
import sys
from pathlib import Path

import pytest
from mlagents.trainers.cli_utils import DetectDefault, StoreConfigFile
from mlagents.trainers.directory_utils import setup_init_path, validate_existing_directories
from mlagents.trainers.learn import parse_command_line
from mlagents.trainers.settings import TrainerSettings
from mlagents.trainers.training_status import GlobalTrainingStatus

from mlagents_transfer.training.checks.typed_config import read_config
from mlagents_transfer.training.host import launch
from tests.sources import GRID

SHIPPED = (Path(__file__).parents[3] / "config" / "transfer.yaml").read_text(encoding="utf-8")


@pytest.fixture
def start(tmp_path, monkeypatch):
    monkeypatch.setattr(StoreConfigFile, "trainer_config_path", None, raising=False)
    monkeypatch.setattr(DetectDefault, "non_default_args", set())
    monkeypatch.setattr(sys, "excepthook", lambda *_: print("Traceback", file=sys.stderr))

    def start(text, *flags, encoding="utf-8"):
        TrainerSettings.default_override = None
        (file := tmp_path / "config.yaml").write_bytes(text.encode(encoding))
        return parse_command_line([str(file), *flags])

    return start


def report(action, capsys):
    with pytest.raises(Exception) as raised:
        action()
    sys.excepthook(raised.type, raised.value, raised.tb)
    return capsys.readouterr().err


@pytest.mark.parametrize(("ending", "encoding"), [("\r\n", "utf-8-sig"), ("\r", "utf-8")])
def test_line_endings_and_a_bom(start, ending, encoding):
    assert start(SHIPPED.replace("\n", ending), encoding=encoding) == start(SHIPPED)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("  max_steps", "\tmax_steps", "not valid YAML.*line 26.*never a tab"),
        ("transfer_method: auto", 'transfer_from: "results\\demo"', "Write / for each"),
        ("summary_freq: 10000", "summary_freq: 1e4", "`summary_freq: 1e4`. Write the number out"),
        ("max_steps: 500000", "max_steps: 500,000", "`max_steps: 500,000`"),
        ("max_steps", "max_step", "Did you mean 'max_steps'"),
        ("default_settings", "default_setting", "Did you mean 'default_settings'"),
        ("gamma", "gama", "Did you mean 'gamma'"),
        ("extrinsic", "curiousity", "Did you mean 'curiosity'"),
        ("extrinsic", "gail", "lacks `demo_path`"),
        ("num_layers: 2", "vis_encode_type: Resnet", "Did you mean 'resnet'"),
        ("ppo_transfer", "ppo_tranfser", "Did you mean 'ppo_transfer'"),
        ("ppo_transfer", "PPO_transfer", "Did you mean 'ppo_transfer'"),
    ],
)
def test_a_mistake_that_the_host_finds_gets_one_line(start, capsys, old, new, message):
    printed = report(lambda: start(SHIPPED.replace(old, new)), capsys)
    assert re.fullmatch(rf"\[ERROR\] .*{message}.*\n", printed)


def test_utf_16_gets_one_line(start, capsys):
    assert re.fullmatch(r"\[ERROR\] .*UTF-8\n", report(lambda: start(SHIPPED, encoding="utf-16"), capsys))


def test_a_config_without_our_trainers_is_left_to_the_host(start, capsys):
    assert report(lambda: start("default_settings: {trainer_type: ppo, summary_freq: 1e4}"), capsys) == "Traceback\n"


def test_a_misspelt_behaviour(start, capsys):
    options = start("behaviors: {3DBal: {trainer_type: ppo_transfer}}")
    assert "Did you mean '3DBal'" in report(lambda: options.behaviors["3DBall"], capsys)


@pytest.mark.parametrize("content", ["", "{}", '{"metadata": {'])
def test_a_damaged_training_status(start, capsys, tmp_path, content):
    start(SHIPPED)
    (tmp_path / "status.json").write_text(content)
    assert "Delete it" in report(lambda: GlobalTrainingStatus.load_state(str(tmp_path / "status.json")), capsys)


def test_what_the_host_drops_is_read_from_the_file(start):
    options = start(SHIPPED.replace("normalize: true", 'normalize: "false"'), "--deterministic")
    launch.remember(options, read_config())
    launch.connect("Any", settings := options.behaviors["Any"])
    assert settings.network_settings.deterministic and not settings.network_settings.normalize


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("# to do\n", "is empty"),
        ("- ppo_transfer", "is no list of"),
        ("behaviors:\n", "no settings under `behaviors:`"),
        ("behaviors:\n  Pole:\ntrainer_type: ppo_transfer", "no settings under `Pole:`"),
        ("default:\n  trainer: ppo\n", "upgrade_config"),
    ],
)
def test_a_config_with_no_settings_in_it(start, capsys, text, message):
    assert re.fullmatch(rf"\[ERROR\] .*config.yaml .*{message}.*\n", report(lambda: start(text), capsys))


@pytest.mark.parametrize("source", ["old", "old/Grid.onnx"])
def test_a_lone_model_for_named_behaviours_gets_advice_that_applies(start, capsys, tmp_path, source):
    (tmp_path / "old").mkdir()
    shutil.copy(GRID.export, tmp_path / "old")
    options, path = start("behaviors: {Grid: {trainer_type: ppo_transfer}}"), tmp_path / source

    def initialize():
        validate_existing_directories(str(tmp_path / "new"), False, False, str(path))
        setup_init_path(options.behaviors, str(path))

    printed = report(initialize, capsys)
    assert f"`transfer_from: {path.as_posix()}`" in printed and "Check the run id" not in printed
