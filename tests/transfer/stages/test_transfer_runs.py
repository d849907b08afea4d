"""Transfers in the host's loop, from one source for each trainer."""

import logging
import shutil

import numpy as np
import pytest
import torch

from mlagents_transfer.cli.scores import exports
from mlagents_transfer.errors import Refusal
from mlagents_transfer.networks.blueprint import PARTS, TARGETS
from mlagents_transfer.player.world import World
from mlagents_transfer.storage.checkpoint import Checkpoint
from mlagents_transfer.storage.onnx.run import OnnxPolicy
from tests.builders import EVERY_SWITCH, same
from tests.host import TRAINERS, files_of, has_drawn, seeded, tiny, train


@pytest.fixture(scope="module", params=TRAINERS)
def trainer(request):
    return request.param


@pytest.fixture(scope="module")
def source(trainer, tmp_path_factory):
    return train(tmp_path_factory.mktemp("source"), "v1", tiny(trainer, 1200, probe_steps=800, **EVERY_SWITCH)).folder


@pytest.fixture
def transfer(trainer, source, tmp_path, caplog):
    shutil.copytree(source.path.parent, tmp_path / "v1")
    caplog.set_level(logging.INFO)

    def run(
        sensors="more_state", steps=1300, run_id="v2", initialize_from="v1", flags=None, names=True, **hyperparameters
    ):
        config = tiny(trainer, steps, **{**EVERY_SWITCH, **hyperparameters})
        world = World("3dball", sensors, seed=seeded(1), sends_layout=names)
        return train(tmp_path, run_id, config, world=world, seed=1, initialize_from=initialize_from, **flags or {})

    return run


def actions_of(model, sensors):
    world = World("3dball", sensors, agents=50)
    for _ in range(6):
        world.step(world.everyone, np.full((50, 2), 0.1), None)
    return OnnxPolicy(model, deterministic=True)(world.observations, None)[0]


@pytest.mark.parametrize("sensors", ["state", "state,extra_before,extra_after", "more_state,camera:side=20,entities"])
def test_the_first_export_acts_as_the_source_and_training_goes_on(transfer, source, tmp_path, sensors):
    before = files_of(tmp_path / "v1")

    def has_learnt(running):
        return has_drawn("Losses/Policy Loss")(running) and running.get_step > running.model_saver.saved_step

    carried = transfer(sensors, flags={"until": has_learnt})
    first, last = exports(carried.folder.path).values()
    expected = actions_of(source.export, "state")
    np.testing.assert_allclose(actions_of(first, sensors), expected, atol=1e-5)
    assert np.abs(actions_of(last, sensors) - expected).max() > 1e-4
    assert carried.graph.encoder.skip.weight.any(dim=0).float().mean() > 0.5
    assert carried.folder.newest().manifest.source["run_uuid"] == source.newest().manifest.run_uuid
    assert files_of(tmp_path / "v1") == before


def test_new_inputs_are_learnt_and_the_result_is_a_source_in_turn(transfer):
    second = transfer()
    assert second.graph.encoder.skip.weight[:, 8:].all()
    assert len(second.folder.newest().read("probe")["latent"]) >= 1300 // 20
    third = transfer("more_state,rays", 50, "v3", "v2")
    expected = actions_of(second.folder.export, "more_state")
    np.testing.assert_allclose(actions_of(third.folder.export, "more_state,rays"), expected, atol=1e-5)


@pytest.mark.parametrize("group", ["encoder", "action", "model", "policy", "value"])
def test_a_frozen_part_is_bit_identical_after_training(transfer, source, group):
    carried = transfer("state", 1100, **{f"train_{group}": False})
    for part in carried.graph.parts:
        untouched = same(carried.folder.newest().read(part), source.newest().read(TARGETS.get(part, part)))
        assert untouched == (PARTS[part].group == group), part


def test_the_papers_method_keeps_its_model_frozen_also_after_resuming(transfer, source, tmp_path):
    plan = transfer("rays", transfer_method="model").trainer.run.plan
    assert plan.loaded - plan.trainable >= {"action_encoder", "forward", "reward", "inverse"}
    shutil.rmtree(tmp_path / "v1")
    resumed = transfer("rays", 1700, initialize_from=None, flags={"resume": True}, transfer_from="v1")
    assert resumed.trainer.optimizer.attaches_model and resumed.curves["Losses/Forward Loss"]
    for part in ("action_encoder", "forward", "reward", "inverse"):
        assert same(resumed.folder.newest().read(part), source.newest().read(part))


def test_the_plan_is_printed(transfer, caplog):
    transfer("more_state,rays", 50)
    for line in [
        "Transfer plan for 3DBall",
        "RayPerceptionSensor [55]: new",
        "VectorSensor_size10 [10]: was VectorSensor_size8 [8]; `distance` and `speed` are new",
        "surgery (picked by auto)",
    ]:
        assert line in caplog.text
    assert "encoder" not in caplog.text


def test_an_unchanged_agent_hears_of_no_method_and_debug_gives_the_detail(transfer, caplog):
    caplog.set_level(logging.DEBUG, "mlagents_transfer.transfer.planning.report")
    transfer("state", 50)
    plan, details = (each for each in caplog.records if "plan for 3DBall" in each.message)
    assert "no change was found" in plan.message and "surgery" not in plan.message
    assert details.levelname == "DEBUG" and "surgery (picked by auto)" in details.message
    assert "loaded: encoder, action_encoder, forward, reward, inverse, policy" in details.message


def test_inserted_values_are_found_and_the_survey_counts_towards_the_probe(transfer, source, caplog):
    carried = transfer("shifted_state", 1100, names=False, probe_steps=600)
    assert "new values at 0-1" in caplog.text and "going by random play" in caplog.text
    first = next(iter(exports(carried.folder.path).values()))
    np.testing.assert_allclose(actions_of(first, "shifted_state"), actions_of(source.export, "state"), atol=1e-5)
    assert carried.trainer.run.probe.experience.steps > 450


def test_a_guess_is_not_used_in_silence_where_the_run_ends_first(transfer, caplog):
    assert transfer("state:keep=0-3+5-7", 100, names=False).folder.export.exists()
    assert "ended before play had confirmed how the sensors and actions are matched" in caplog.text


def test_a_sensor_that_only_shares_its_shape_is_not_taken_for_the_old_one(transfer, caplog):
    flags = {"until": lambda each: each.run.method.fits}
    run = transfer("more_state:keep=3+3+3+3+8+8+9+9:name=Other", 2500, names=False, flags=flags)
    assert run.trainer.run.plan.method == "align" and "no new sensor behaves like" in caplog.text


def test_sensor_map_settles_it(transfer, source):
    carried = transfer(
        "shifted_state", 50, sensor_map={"VectorSensor_size10": {"from": "VectorSensor_size8", "inserted": "0-1"}}
    )
    expected = actions_of(source.export, "state")
    np.testing.assert_allclose(actions_of(carried.folder.export, "shifted_state"), expected, atol=1e-5)


def test_a_mismatch_that_the_user_stated_is_reported_and_used(transfer, caplog):
    stated = {"VectorSensor_size10": {"from": "VectorSensor_size8", "inserted": [8, 9]}}
    assert transfer("shifted_state", 600, sensor_map=stated).folder.export.exists()
    assert "does not look like the old model's" in caplog.text


def test_an_uncovered_change_is_no_silent_fresh_start(transfer, tmp_path):
    with pytest.raises(Refusal, match="No transfer method covers"):
        transfer("rays", train_encoder=False)
    assert not files_of(tmp_path / "v2")


def test_a_run_cannot_be_its_own_source(transfer, tmp_path):
    before = files_of(tmp_path / "v1")
    with pytest.raises(Refusal, match="its own source"):
        transfer(run_id="v1", flags={"force": True})
    assert files_of(tmp_path / "v1") == before


@pytest.mark.parametrize("way", ["transfer_from", "init_path", "named behaviour"])
def test_every_way_to_name_a_source_leads_to_it(trainer, source, tmp_path, way):
    config, flags = tiny(trainer, 50, **EVERY_SWITCH), {}
    if way == "transfer_from":
        config["default_settings"]["hyperparameters"]["transfer_from"] = str(source.path.parent)
    elif way == "init_path":
        config["default_settings"]["init_path"] = str(source.path / "checkpoint.pt")
    else:
        config["behaviors"], flags = {"3DBall": {"summary_freq": 10}}, {"initialize_from": str(source.path.parent)}
    (saved,) = train(tmp_path, "v2", config, **flags).folder.checkpoints().values()
    assert same(Checkpoint(saved).read("policy"), source.newest().read("policy"))


def test_hundreds_of_agents_are_watched_for_more_than_one_step(trainer, source, tmp_path):
    config = tiny(trainer, 100_000, transfer_from=str(source.path), **EVERY_SWITCH)
    world = World("3dball", "state", agents=260, actions="swapped", sends_layout=False)
    run = train(tmp_path, "v2", config, world=world, until=lambda trainer: trainer.run.is_checked).trainer.run
    assert run.action_map["continuous"] == [1, 0]


@pytest.mark.parametrize(("sensors", "is_handed_on"), [("state", True), ("state,noise", False)])
def test_a_short_run_hands_its_sources_random_play_on_while_that_still_fits(tmp_path, sensors, is_handed_on):
    first = train(tmp_path, "v1", tiny(TRAINERS[0], 700, probe_steps=500), "3dball", "state").folder.newest()
    second = train(tmp_path, "v2", tiny(TRAINERS[0], 700), "3dball", sensors, initialize_from="v1").folder.newest()
    assert torch.equal(second.read("probe")["reward"], first.read("probe")["reward"]) == is_handed_on
