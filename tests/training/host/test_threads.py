import threading

import pytest

from mlagents_transfer.player.duels import Duels
from mlagents_transfer.player.world import World
from mlagents_transfer.training.optimizer import TransferOptimizer
from tests.builders import MEMORY, changed, snapshot
from tests.host import TRAINERS, tiny, train

pytestmark = pytest.mark.parametrize("trainer", TRAINERS)
THREADED = {"threaded": True}


def test_the_game_steps_while_the_networks_learn(tmp_path, trainer, monkeypatch):
    update, stepped, overlaps = TransferOptimizer.update, threading.Event(), []

    def wait_for_a_step(optimizer, batch):
        if not any(overlaps) and len(overlaps) < 10:
            stepped.clear()
            overlaps.append(stepped.wait(1))
        return update(optimizer, batch)

    monkeypatch.setattr(TransferOptimizer, "update", wait_for_a_step)
    trained = train(tmp_path, "v1", tiny(trainer, 1500, MEMORY, THREADED), until=lambda _: stepped.set())
    assert any(overlaps)
    assert not changed(snapshot(trained.graph), trained.folder.newest().graph())  # saved with the thread at rest


def test_a_transfer_under_threads(tmp_path, trainer):
    train(tmp_path, "v1", tiny(trainer))
    taught = train(
        tmp_path, "v2", tiny(trainer, 900, top=THREADED), sensors="mixed,teacher/state", initialize_from="v1"
    )
    assert taught.curves["Teacher/Imitation Error"] and taught.folder.newest().manifest.step >= 900


@pytest.mark.parametrize("self_play", [None, {}])
def test_an_error_in_the_thread_ends_the_run(tmp_path, trainer, self_play, monkeypatch):
    monkeypatch.setattr(TransferOptimizer, "update", lambda *_: 1 / 0)
    world = World("nim")
    config = tiny(trainer, 100_000, top={**THREADED, "self_play": self_play}, probe_steps=0)
    with pytest.raises(ZeroDivisionError):
        train(tmp_path, "v1", config, world=world, player=Duels(world, 0))
    assert (tmp_path / "v1" / "Nim.onnx").is_file()
