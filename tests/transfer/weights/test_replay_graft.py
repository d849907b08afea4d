import numpy as np
import pytest

from mlagents_transfer.experience.columns import NO_ROW
from mlagents_transfer.experience.priorities import PrioritizedReplay
from mlagents_transfer.experience.replay import Replay
from mlagents_transfer.player.sensors import SENSOR_SETS, SensorSet
from mlagents_transfer.player.world import World
from tests.builders import chunk_for, graph_for
from tests.host import tiny, train
from tests.short_stages import shorten_stages

SAC = "sac_transfer"


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return train(tmp_path_factory.mktemp("source"), "v1", tiny(SAC, 1000))


def grafted(source, results, sensors, **world):
    def has_tried(trainer):
        return trainer.run.is_checked and trainer.run.old_replay is None

    config = tiny(SAC, 5000, transfer_from=str(source.folder.path))
    return train(
        results, "v2", config, world=World("3dball", sensors, **world), until=has_tried
    ).trainer.optimizer.algorithm


def test_old_values_move_and_new_ones_follow_from_them_or_are_noise(source, tmp_path, monkeypatch):
    monkeypatch.setitem(SENSOR_SETS, "double", SensorSet("Double", lambda game, who: 2 * game.state(who)[:, :2]))
    old = source.trainer.optimizer.algorithm.replay.state()["obs_0"].numpy()
    algorithm = grafted(source, tmp_path, "double,noise,state:keep=5-7+0-4")
    double, noise, moved = (algorithm.replay.data[f"obs_{index}"][: len(old)] for index in range(3))
    np.testing.assert_array_equal(moved, old[:, [5, 6, 7, 0, 1, 2, 3, 4]])
    np.testing.assert_allclose(double, 2 * old[:, :2], atol=0.02)
    assert 0.8 < noise[:, 4:].std() < 1.3 and not algorithm.lacks_experience


@pytest.mark.parametrize(
    ("sensors", "actions", "is_grafted"),
    [
        ("shuffled_state,teacher/state", "usual", True),
        ("noise,teacher/state", "usual", False),
        ("state,camera:side=20", "usual", False),
        ("state", "added_continuous", False),
    ],
)
def test_it_stays_behind_where_it_cannot_be_filled_in(source, tmp_path, monkeypatch, sensors, actions, is_grafted):
    shorten_stages(monkeypatch)
    assert (grafted(source, tmp_path, sensors, actions=actions).replay.steps > 1000) == is_grafted


@pytest.mark.parametrize("kind", [Replay, PrioritizedReplay])
def test_each_new_step_replaces_an_inherited_one_and_none_is_saved(kind):
    spec, rng = graph_for().blueprint.spec, np.random.default_rng(0)
    old, replay = Replay(spec, 0, 100), kind(spec, 0, 200)
    old.add(chunk_for(spec, 40, reward=np.arange(40)))
    replay.add(chunk_for(spec, 10, reward=np.full(10, -1)))
    replay.inherit(old.state())

    def rewards():
        draw = replay.weighted_sample(rng, 2000, 1, 1.0) if kind is PrioritizedReplay else replay.sample(rng, 2000)
        return set(draw.reward.tolist())

    assert rewards() == {-1, *range(40)}
    replay.add(chunk_for(spec, 11, reward=np.full(11, -1)))
    assert rewards() == {-1, *range(30)} and replay.steps == 51
    saved = replay.state()
    assert saved["reward"][saved["next"] != NO_ROW].tolist() == [-1] * 21
    replay.forget_inherited()
    assert rewards() == {-1}
