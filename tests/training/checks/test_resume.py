import copy
import errno
import shutil
import signal
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch
import yaml
from mlagents.trainers.training_status import GlobalTrainingStatus

from mlagents_transfer.errors import Refusal
from mlagents_transfer.player.academy import Academies
from mlagents_transfer.player.world import World
from mlagents_transfer.storage import checkpoint
from mlagents_transfer.storage.behavior_folder import BehaviorFolder
from mlagents_transfer.storage.onnx.export import export_onnx
from mlagents_transfer.storage.onnx.run import OnnxPolicy
from mlagents_transfer.training.optimizer import TransferOptimizer
from mlagents_transfer.transfer.stages.training import Training
from tests.builders import EVERY_SWITCH, batch_for, changed, same, snapshot
from tests.host import TRAINERS, files_of, reopened, tiny, train

both = pytest.mark.parametrize("trainer", TRAINERS)


@both
@pytest.mark.parametrize("is_transfer", [False, True])
def test_a_resumed_run_makes_the_same_next_update(tmp_path, trainer, is_transfer):
    config = tiny(trainer, 900, **EVERY_SWITCH)
    trained = train(tmp_path, "v1", config)
    if is_transfer:
        trained = train(tmp_path, "v2", config, sensors="state,extra_after", initialize_from="v1")
    controllers = [trained.trainer.controller, reopened(trained, config)]
    runs = [each.run for each in controllers]
    assert controllers[0].manifest(1, None, {}) == controllers[1].manifest(1, None, {})
    saved, restored = (each.parts() for each in controllers)
    assert saved.keys() == restored.keys() and all(same(saved[part], restored[part]) for part in saved)
    for run in runs:
        torch.manual_seed(1)
        run.optimizer.algorithm.step = 100
        run.graph.let_learn(run.plan.trainable)
        run.optimizer.update(batch_for(run.graph))
    first, second = (snapshot(run.graph) for run in runs)
    assert all(same(first[part], second[part]) for part in first)


@both
def test_resuming_goes_on_from_the_step_and_probes_no_more(tmp_path, trainer):
    before = train(tmp_path, "v1", tiny(trainer, 600, probe_steps=100)).folder.newest()
    resumed = train(tmp_path, "v1", tiny(trainer, 1000, probe_steps=100), resume=True)
    after = resumed.folder.newest()
    assert resumed.trainer.policy.decisions < 700 and after.manifest.step > 1000
    assert after.manifest.run_uuid == before.manifest.run_uuid
    assert torch.equal(after.read("probe")["obs_0"], before.read("probe")["obs_0"])


@both
@pytest.mark.parametrize(
    ("sensors", "network", "message"),
    [("more_state", {}, "(?s)sensors changed.*--initialize-from=v1"), ("state", {"hidden_units": 8}, "hidden_units")],
)
def test_a_bad_resume_leaves_the_run_as_it_was(tmp_path, trainer, sensors, network, message):
    train(tmp_path, "v1", tiny(trainer, 100))
    before = files_of(tmp_path)
    with pytest.raises(Refusal, match=message):
        train(tmp_path, "v1", tiny(trainer, network=network), sensors=sensors, resume=True)
    assert files_of(tmp_path) == before


def test_ctrl_c_saves_the_run_wherever_it_strikes(tmp_path, monkeypatch):
    def interrupt(stage, final):
        if stage.run.steps > 300 and not final:
            raise KeyboardInterrupt

    monkeypatch.setattr(Training, "advance", interrupt)
    assert 300 < train(tmp_path, "v1", tiny("ppo_transfer")).folder.newest().manifest.step < 600


def test_resuming_a_copy_prunes_the_copy_alone(tmp_path):
    top = {"checkpoint_interval": 200, "keep_checkpoints": 2}
    train(tmp_path, "v1", tiny("ppo_transfer", top=top))
    shutil.copytree(tmp_path / "v1", tmp_path / "copy")
    before = files_of(tmp_path / "v1")
    kept = train(tmp_path, "copy", tiny("ppo_transfer", 1200, top=top), resume=True).folder.checkpoints()
    assert files_of(tmp_path / "v1") == before and len(kept) == 2 and min(kept) > 900
    assert [each["steps"] for each in GlobalTrainingStatus.saved_state["3DBall"]["checkpoints"]] == list(kept)


def test_force_leaves_none_of_the_earlier_runs_checkpoints(tmp_path):
    train(tmp_path, "v1", tiny("ppo_transfer", top={"checkpoint_interval": 100}))
    folder = train(tmp_path, "v1", tiny("ppo_transfer", 450), force=True).folder
    (step,) = folder.checkpoints()
    assert {path.name for path in folder.path.iterdir()} == {
        f"3DBall-{step}.onnx",
        f"3DBall-{step}.parts",
        "checkpoint.pt",
    }


def test_nothing_of_an_overwritten_run_outlasts_the_new_ones_first_step(tmp_path, caplog):
    worlds = [World("grid"), World("pole")]
    old = train(tmp_path, "v1", tiny("ppo_transfer", 200), world=worlds[0], player=Academies(worlds, 0)).folder
    (own := old.run / "My copy.onnx").write_bytes(old.export.read_bytes())
    old_uuid = old.newest().manifest.run_uuid

    def kill(trainer):
        if trainer.get_step:
            shutil.copytree(old.run, tmp_path / "killed")
            return True

    train(tmp_path, "v1", tiny("ppo_transfer", 5000), "grid", force=True, until=kill)
    assert set(files_of(tmp_path / "killed")) == {Path(own.name)}
    resumed = train(tmp_path, "killed", tiny("ppo_transfer", 100), "grid", resume=True)
    assert "Grid had saved nothing yet" in caplog.text and resumed.trainer.run.run_uuid != old_uuid


def test_a_refused_run_overwrites_nothing(tmp_path):
    train(tmp_path, "v1", tiny("ppo_transfer", 200))
    before = files_of(tmp_path)
    with pytest.raises(Refusal, match="does not exist"):
        train(tmp_path, "v1", tiny("ppo_transfer", transfer_from="typo"), force=True)
    assert files_of(tmp_path) == before


def with_lessons(config):
    criteria = [{"measure": "progress", "behavior": "3DBall", "threshold": at} for at in (0.2, 0.8)]
    lessons = [{"name": str(n), "value": n + 1.0, "completion_criteria": each} for n, each in enumerate(criteria)]
    return {
        **config,
        "environment_parameters": {"reward_scale": {"curriculum": [*lessons, {"name": "2", "value": 3.0}]}},
    }


def test_the_lesson_is_that_of_the_checkpoint_that_resumes(tmp_path, caplog):
    config = with_lessons(tiny("ppo_transfer", 1000, top={"checkpoint_interval": 600}))
    newest = train(tmp_path, "v1", config).folder.newest()
    assert newest.manifest.lesson == {"reward_scale": 2}
    (newest.path / "optimizer.safetensors").write_bytes(b"")
    world = World("3dball")
    resumed = train(tmp_path, "v1", config, world=world, resume=True, until=lambda _: True)
    assert world.rules.reward_scale == 2 and 580 < resumed.trainer.get_step < 600
    assert "optimizer.safetensors is damaged" in caplog.text


@both
def test_a_signal_in_an_update_waits_for_its_end(tmp_path, trainer, monkeypatch, capfd):
    signal.signal(signal.SIGINT, signal.default_int_handler)
    update, finished = TransferOptimizer.update, []

    def interrupted(optimizer, batch):
        signal.raise_signal(signal.SIGTERM)
        signal.raise_signal(signal.SIGINT)
        finished.append(update(optimizer, batch))
        return finished[-1]

    monkeypatch.setattr(TransferOptimizer, "update", interrupted)
    trained = train(tmp_path, "v1", tiny(trainer, 5000))
    assert len(finished) == 1 and not changed(snapshot(trained.graph), trained.folder.newest().graph())
    assert "being saved" in capfd.readouterr().err


def test_a_full_disk_loses_no_checkpoint_and_fails_the_run(tmp_path, monkeypatch, caplog):
    def no_room(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    def fill_the_disk(trainer):
        if trainer.get_step > 300:
            monkeypatch.setattr(checkpoint.atomic, "new_folder", no_room)

    top = {"checkpoint_interval": 250, "keep_checkpoints": 1}
    trained = train(tmp_path, "v1", tiny("ppo_transfer", 900, top=top), until=fill_the_disk)
    assert trained.has_failed and trained.trainer.get_step > 900 and "Training goes on" in caplog.text
    assert trained.folder.newest().manifest.step < 250 and len(list(trained.folder.path.iterdir())) == 3


@pytest.mark.parametrize("room_until", [0, 300])
def test_a_model_that_fits_is_left_and_named_where_its_checkpoint_does_not(tmp_path, monkeypatch, caplog, room_until):
    def no_room(*_):
        raise OSError(errno.EFBIG, "File too large")

    def fill_the_disk(trainer):
        if trainer.get_step >= room_until:
            monkeypatch.setattr(checkpoint.atomic, "new_folder", no_room)

    caplog.set_level("INFO")
    trained = train(tmp_path, "v1", tiny("ppo_transfer", 900, top={"checkpoint_interval": 250}), until=fill_the_disk)
    assert (
        trained.has_failed
        and onnx.load(trained.folder.export).graph == onnx.load_from_string(export_onnx(trained.graph)).graph
    )
    assert f"The model for your game is {trained.folder.export}" in caplog.text


def test_a_finished_run_gets_back_the_export_that_a_kill_cut_off(tmp_path):
    folder = train(tmp_path, "v1", tiny("ppo_transfer", 200)).folder
    before = files_of(tmp_path)
    folder.export.unlink(), (folder.path / "checkpoint.pt").unlink()
    train(tmp_path, "v1", tiny("ppo_transfer", 200), resume=True)
    assert files_of(tmp_path) == before


def test_a_behaviour_that_had_saved_nothing_holds_no_other_up(tmp_path, caplog):
    first = train(tmp_path, "v1", tiny("ppo_transfer", 200), "grid").folder.newest().manifest
    (tmp_path / "v1" / "Pole").mkdir()
    worlds = [World("grid"), World("pole")]
    resumed = train(
        tmp_path, "v1", tiny("ppo_transfer", 400), world=worlds[0], player=Academies(worlds, 0), resume=True
    )
    assert resumed.folder.newest().manifest.run_uuid == first.run_uuid and "Pole had saved nothing" in caplog.text


@pytest.mark.parametrize(
    ("run_id", "flags", "config"),
    [
        ("v1", {"resume": True}, {"default_settings": {"trainer_type": "ppo"}}),
        ("v1", {"resume": True, "inference": True}, {"behaviors": {"3DBall": {"trainer_type": "sac"}}}),
        ("v1", {"resume": True}, {**tiny("ppo_transfer"), "behaviors": {"3DBall": {"trainer_type": "poca"}}}),
        ("v2", {"initialize_from": "v1"}, {"behaviors": {"3DBall": {"trainer_type": "ppo"}}}),
    ],
)
def test_a_stock_trainer_is_kept_from_our_run(tmp_path, run_id, flags, config):
    train(tmp_path, "v1", tiny("ppo_transfer", 200))
    before = files_of(tmp_path)
    with pytest.raises(Refusal, match="cannot read that.*`trainer_type: ppo_transfer`"):
        train(tmp_path, run_id, config, **flags)
    assert files_of(tmp_path) == before


def test_a_run_that_a_stock_trainer_spoilt_under_an_earlier_release_gets_its_export_back(tmp_path):
    first = train(tmp_path, "v1", tiny("ppo_transfer", 200)).folder
    export = first.export.read_bytes()
    for name in ("checkpoint.pt", "3DBall-0.pt"):
        torch.save({}, first.path / name)
    first.export.write_bytes(b"untrained")
    assert train(tmp_path, "v1", tiny("ppo_transfer", 200), resume=True).folder.export.read_bytes() == export


@pytest.mark.parametrize("named", ["v1", "v1/3DBall", "v1/3DBall.onnx", "v1/../v1/"])
@pytest.mark.parametrize("behavior", ["3DBall", "Renamed"])
def test_a_run_is_never_its_own_source(tmp_path, named, behavior):
    train(tmp_path, "v1", tiny("ppo_transfer", 20))
    before, world = files_of(tmp_path), World("3dball")
    world.game.behavior = behavior
    with pytest.raises(Refusal, match="its own source"):
        train(tmp_path, "v1", tiny("ppo_transfer", transfer_from=named), world=world, force=True)
    assert files_of(tmp_path) == before


@pytest.mark.parametrize(
    ("trainer", "game"), [*((each, "hybrid_collector") for each in TRAINERS), ("dqn_transfer", "collector")]
)
def test_format_1_resumes_and_transfers_for_good(tmp_path, trainer, game):
    """These runs were saved by the first release. Never make them again: add those of a later format beside them."""
    shutil.copytree(Path(__file__).parents[2] / "fixtures" / "format_1" / trainer, tmp_path / "moved")
    config = yaml.safe_load((tmp_path / "moved" / "config.yaml").read_bytes())
    world = World(game, "state")
    saved = BehaviorFolder(tmp_path / "moved" / world.game.behavior)
    first = saved.newest()
    then = OnnxPolicy(saved.export).run(world.observations)

    def acts_as_then(run, sensors):
        now = OnnxPolicy(run.folder.export).run(World(game, sensors).observations)
        return all(np.allclose(now[name], then[name], atol=1e-5) for name in then if name.startswith(("det", "rec")))

    as_it_is = copy.deepcopy(config)
    as_it_is["default_settings"]["hyperparameters"]["transfer_method"] = "surgery"  # or SAC's would teach new networks
    moved = train(tmp_path, "v2", as_it_is, game, "more_state", initialize_from="moved", until=lambda t: t.get_step)
    assert moved.trainer.run.plan.method == "surgery" and acts_as_then(moved, "more_state")
    resumed = train(tmp_path, "moved", config, game, "state", resume=True)
    restored = resumed.trainer.controller.parts()
    for name in first.manifest.files:
        part = name.removesuffix(".safetensors")
        for key, tensor in first.read(part).items():
            torch.testing.assert_close(restored[part][key], tensor, msg=f"{part}/{key}")
    assert acts_as_then(resumed, "state")
    config["default_settings"]["max_steps"] *= 2
    assert train(tmp_path, "moved", config, game, "state", resume=True).curves["Losses/Value Loss"]
