"""align in the host's loop, with a fit that is cut short: what holds whether or not it finds the skill."""

import functools
import logging
import shutil

import numpy as np
import pytest

from mlagents_transfer.cli.scores import exports
from mlagents_transfer.errors import Refusal
from mlagents_transfer.player.world import World
from mlagents_transfer.storage.onnx.run import OnnxPolicy
from mlagents_transfer.transfer.guarding.guard import Guard, Outcome, Verdict
from tests.builders import EVERY_SWITCH, MEMORY, same
from tests.host import TRAINERS, files_of, has_drawn, seeded, stage_of, tiny, train
from tests.short_stages import shorten_stages

PPO, SAC = TRAINERS


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    @functools.cache
    def trained(game, sensors, trainer, memory):
        config = tiny(trainer, 900, MEMORY if memory else None, probe_steps=700)
        return train(tmp_path_factory.mktemp("source"), "v1", config, game, sensors).folder

    return trained


@pytest.fixture
def aligned(sources, tmp_path, monkeypatch, caplog):
    caplog.set_level(logging.INFO)
    shorten_stages(monkeypatch)

    def run(game="pole", old="state", new="mixed", was=PPO, trainer=PPO, actions="usual", memory=False, **more):
        if not (tmp_path / "v1").exists() and not more.get("flags", {}).get("resume"):
            shutil.copytree(sources(game, old, was, memory).path.parent, tmp_path / "v1")
        flags = more.pop("flags", {"initialize_from": "v1"})
        config = tiny(trainer, more.pop("steps", 2400), more.pop("network", MEMORY if memory else None), **more)
        return train(tmp_path, "v2", config, world=World(game, new, seed=seeded(1), actions=actions), seed=1, **flags)

    return run


def trains_again(trainer):
    return stage_of(trainer) != "alignment" and has_drawn("Losses/Policy Loss")(trainer)


def is_playable(model, game, sensors, actions="usual"):
    world = World(game, sensors, actions=actions)
    return np.isfinite(np.hstack(OnnxPolicy(model)(world.observations, world.allowed()))).all()


@pytest.mark.parametrize(
    "case",
    [
        {"game": "3dball", "was": SAC, "trainer": SAC},
        {"game": "grid", "was": SAC},
        {"game": "hybrid_collector", "trainer": SAC},
        {"game": "grid", "new": "camera:side=20"},
        {"game": "collector", "old": "camera:side=20", "new": "entities"},
        {"game": "collector", "old": "entities", "new": "rays"},
        {"memory": True},
        {"actions": "added_branch"},
        {"network": {"normalize": False, "hidden_units": 24}},
        {**EVERY_SWITCH},
    ],
    ids=str,
)
def test_it_is_picked_fits_and_hands_over_to_training(aligned, tmp_path, caplog, case):
    ended = aligned(**case, steps=6000, flags={"initialize_from": "v1", "until": trains_again})
    manifest = ended.folder.newest().manifest
    assert "align (picked by auto)" in caplog.text and "is being fitted to its new" in caplog.text
    assert stage_of(ended.trainer) == "training" and ended.curves["Losses/Policy Loss"]
    assert all(ended.curves[f"Align/{name}"] for name in ("Model Error", "Misfit", "Share of Source's Gain"))
    assert not any(file.startswith("source") for file in manifest.files)
    for model in exports(ended.folder.path).values():
        assert is_playable(model, case.get("game", "pole"), case.get("new", "mixed"), case.get("actions", "usual"))


def test_the_policy_rests_until_the_fit_is_done_and_the_source_is_only_read(aligned, sources, tmp_path):
    source = sources("pole", "state", PPO, False)
    ended = aligned(flags={"initialize_from": "v1", "until": lambda each: stage_of(each) != "alignment"})
    assert same(ended.graph.policy.state_dict(), source.newest().read("policy"))
    assert files_of(tmp_path / "v1") == files_of(source.path.parent)


def test_a_sensor_that_survived_is_known_to_the_fit(aligned):
    flags = {
        "initialize_from": "v1",
        "until": lambda each: each.controller.stage.is_worth_saving and each.run.method.fits,
    }
    run = aligned("grid", "state,extra_after", "state,mixed", transfer_method="align", flags=flags).trainer
    assert run.controller.stage._fitter._known.tolist() == [True] * 4 + [False] * 2


@pytest.mark.parametrize("steps", [200, 560])
def test_a_run_that_stops_early_warns_and_resumes_without_its_source(aligned, tmp_path, caplog, steps):
    assert stage_of(aligned(steps=steps).trainer) == "alignment"
    assert "was still being fitted" in caplog.text
    shutil.rmtree(tmp_path / "v1")
    ended = aligned(steps=2000, flags={"resume": True})
    assert stage_of(ended.trainer) != "alignment" and ended.curves["Align/Misfit"]


@pytest.mark.parametrize("method", ["auto", "align"])
def test_a_fit_that_finds_no_skill_is_dropped_unless_the_user_asked_for_it(aligned, monkeypatch, caplog, method):
    monkeypatch.setattr(Guard, "_look", lambda _: Verdict(Outcome.LOST, "it has no skill"))
    ended = aligned(transfer_method=method, steps=3200)
    assert ended.folder.newest().manifest.transfer["method"] == (None if method == "auto" else "align")
    assert ("agent starts afresh" if method == "auto" else "the config has `transfer_method: align`") in caplog.text
    assert bool(ended.trainer.run.inherited_steps) == (method == "align")
    assert aligned(steps=3500, transfer_method=method, flags={"resume": True}).curves["Losses/Policy Loss"]


@pytest.mark.parametrize(
    ("case", "words"),
    [
        ({"train_encoder": False}, "leaves `align` nothing to fit"),
        ({"flags": {"initialize_from": "v1", "inference": True}}, "--inference trains nothing"),
    ],
)
def test_what_leaves_no_way_to_fit_is_refused(aligned, case, words):
    with pytest.raises(Refusal, match=words):
        aligned(**case)


@pytest.mark.statistical
def test_a_sensor_that_shows_no_edit_is_given_up_only_after_the_longest_look(tmp_path):
    train(tmp_path, "v1", tiny("ppo_transfer", 1600, probe_steps=1500))
    world = World("3dball", "mixed:keep=0-7:name=VectorSensor_size8", sends_layout=False)
    config = tiny("ppo_transfer", 3000)
    later = train(tmp_path, "v2", config, world=world, initialize_from="v1", until=lambda each: each.run.method.fits)
    assert later.trainer.run.plan.method == "align" and later.trainer.policy.decisions > 2000
