"""Many edits at once, on every kind of sensor, and on a card or its stand-in."""

import functools

import numpy as np
import pytest

from mlagents_transfer.cli.scores import exports
from mlagents_transfer.player.world import Rules, World
from mlagents_transfer.storage.onnx.run import OnnxPolicy
from mlagents_transfer.transfer.weights import refit
from tests.builders import EVERY_SWITCH, MEMORY
from tests.card import a_card
from tests.host import TRAINERS, has_drawn, tiny, train
from tests.short_stages import shorten_stages

GAME, SENSORS = "hybrid_collector", "state,rays,painted_camera:side=20,entities"
EDITS = {
    "exact": ("state:stack=2,rays,painted_camera:side=20,entities,cells", "added_option", None),
    "refitted": ("more_state,painted_camera:grey=true:side=20", "usual", None),
    "taught": ("state,rays,painted_camera:side=24,entities", "usual", MEMORY),
}


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    @functools.cache
    def trained(trainer):
        config = tiny(trainer, 1150, probe_steps=1000, **EVERY_SWITCH)
        with a_card():
            return train(tmp_path_factory.mktemp("source"), "v1", config, GAME, SENSORS)

    return trained


@pytest.mark.parametrize(("edit", "trainer"), list(zip(EDITS, TRAINERS * 2)))
def test_train_transfer_and_resume(sources, tmp_path, monkeypatch, trainer, edit):
    shorten_stages(monkeypatch)
    for limit in ("LEAST_UPDATES", "MOST_UPDATES"):
        monkeypatch.setattr(refit, limit, 20)
    source = sources(trainer)
    switches = {**EVERY_SWITCH, "transfer_method": "surgery" if edit == "refitted" else "auto"}  # not align
    sensors, actions, network = EDITS[edit]
    curve = "Teacher/Imitation Error" if edit == "taught" else "Losses/Value Loss"
    for flags in ({}, {"resume": True}):
        world = World(GAME, sensors, actions=actions, rules=Rules(reward_scale=50))
        config = tiny(trainer, 10_000, network, transfer_from=str(source.folder.path), **switches)

        def is_done(running):
            return has_drawn(curve)(running) and running.get_step > running.model_saver.saved_step

        with a_card():
            run = train(tmp_path, "v2", config, world=world, until=is_done, **flags)
    assert run.curves[curve] and run.folder.newest().manifest.step > run.trainer._resumed.manifest.step
    weights = [each for part in run.graph.parts.values() for each in part.parameters()]
    assert all(each.isfinite().all() for each in weights)
    assert run.trainer.run.plan.method == ("teacher" if edit == "taught" else "surgery")
    if edit == "exact":
        first = next(iter(exports(run.folder.path).values()))
        was, now = (
            OnnxPolicy(model, deterministic=True)(world.observations, None)[0]
            for model, world in [
                (source.folder.export, World(GAME, SENSORS)),
                (first, World(GAME, sensors, actions=actions)),
            ]
        )
        np.testing.assert_allclose(now, was, atol=1e-4)
